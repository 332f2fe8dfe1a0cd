//! `claw check`. Its mistakes and warnings are translated. Its standard output is not, since scripts read it.

use std::process::ExitCode;

use anyhow::Result;
use claw_gateway::{Extensions, config::Config, doctor};

use crate::{Context, Program, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the config as JSON, with inheritance and defaults worked out and secrets masked
    #[arg(long)]
    print: bool,
    /// Check only keys and types, which needs no environment and accepts a part of a config
    #[arg(long, conflicts_with = "print")]
    keys_only: bool,
}

pub(super) fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let context = &program.context;
    let Context { source, platforms, .. } = context;
    let path = source.path().display();
    if args.keys_only {
        Config::check_keys(source, &source.read()?, platforms)?;
        output::print(format_args!("{path}: the keys are valid"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let config = program.config()?;
    warn_of_config(&config, context);
    warn_of_models(&config, context);
    let problems = doctor::inspect(&config);
    for problem in &problems {
        let line = output::one_line(format_args!("{}: {}", problem.subject, problem.detail));
        output::warn(context.translate(format_args!("warning: {line}")));
    }
    if args.print {
        output::print_json(&config.to_json())?;
    } else if source.path().exists() {
        let agents = output::list(config.agents.iter().map(|agent| &agent.id));
        let accounts = output::list(config.accounts.iter().map(|account| account.settings.id()));
        let caveat = if problems.is_empty() { "" } else { ", but see the warnings" };
        output::print(format_args!(
            "{path} is valid{caveat}\nagents: {agents}\naccounts: {accounts}"
        ))?;
        print_additions(&program.extensions)?;
        print_abilities(&config)?;
    } else {
        output::print(format_args!("{path} does not exist, so the defaults apply"))?;
        print_additions(&program.extensions)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints each agent's tools by scene, and what keeps the agents from doing more.
fn print_abilities(config: &Config) -> std::io::Result<()> {
    for finding in doctor::abilities(config) {
        let label = if finding.is_warning { "note: " } else { "" };
        output::print(output::one_line(format_args!(
            "{label}{}: {}",
            finding.subject, finding.detail
        )))?;
    }
    Ok(())
}

/// Names the tools, hooks and models that the program has added, if there are any.
fn print_additions(Extensions { tools, hooks, models, .. }: &Extensions) -> std::io::Result<()> {
    let tools = tools.iter().map(|tool| format!("tool {}", tool.spec().name));
    let hooks = hooks.iter().map(|hook| format!("hook {}", hook.name()));
    let models = models.iter().map(|model| format!("model {}", model.name()));
    let added: Vec<_> = tools.chain(hooks).chain(models).collect();
    if added.is_empty() {
        return Ok(());
    }
    output::print(format_args!("this program brings: {}", added.join(", ")))
}

/// Prints the likely mistakes that do not stop a start.
pub(super) fn warn_of_config(config: &Config, context: &Context) {
    for warning in config.warnings() {
        output::warn(context.translate(format_args!("warning: {warning}")));
    }
}

/// Warns of agents without a model, and says which model was chosen by default.
pub(super) fn warn_of_models(config: &Config, context: &Context) {
    for agent in config.agents.iter().filter(|agent| agent.settings.model.is_none()) {
        let id = &agent.id;
        output::warn(
            context.translate(format_args!(
                "warning: `{id}` cannot answer; set agents.defaults.model"
            )),
        );
    }
    if config.uses_starter() {
        output::warn(
            context.translate(format_args!("warning: {}", claw_gateway::starter::WARNING)),
        );
    } else if let Some(model) = &config.default_model {
        output::warn(context.translate(format_args!(
            "agents without a `model` use {}, since {}",
            model.name, model.reason
        )));
    }
}
