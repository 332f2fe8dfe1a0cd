//! `claw init`.

mod ask;
mod catalog;
mod files;
mod kind;
mod plan;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use claw_gateway::{
    config::{Config, Secrets, process_env},
    personas::PERSONAS,
};

use self::{ask::Asker, catalog::LANGUAGES, kind::Kind, plan::Plan};
use crate::{Context, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Who runs the model [default: the first whose key is set, else starter]
    #[arg(long, value_parser = PossibleValuesParser::new(catalog::providers().map(|provider| provider.name)))]
    provider: Option<String>,
    /// What the provider calls the model [default: one that suits the provider]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Where the provider's API is, if not in its usual place
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The chat platform. Its keys are asked for, or read from the environment [default: none]
    #[arg(long)]
    platform: Option<String>,
    /// The user id, on that platform, of someone who runs the bot. Repeat it, or use commas
    #[arg(long = "admin", value_name = "ID", value_delimiter = ',')]
    admins: Vec<String>,
    /// What to set up [default: assistant]
    #[arg(long, value_enum)]
    kind: Option<Kind>,
    /// What people call the agent
    #[arg(long)]
    name: Option<String>,
    /// The template of the agent's persona [default: one that suits the kind]
    #[arg(long, value_parser = PossibleValuesParser::new(PERSONAS.iter().map(|persona| persona.name)))]
    persona: Option<String>,
    /// The language of the persona and of the gateway's notices [default: by the locale]
    #[arg(long, value_parser = LANGUAGES)]
    language: Option<String>,
    /// Ask nothing, even on a terminal, and take the defaults
    #[arg(short, long)]
    yes: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Context { source, platforms, .. } = context;
    let path = source.path();
    ensure!(
        path.symlink_metadata().is_err(),
        "{} exists, and is left as it is; edit it, or name a new file with --config",
        path.display()
    );
    let asker = Asker::new(context, args.yes);
    let stored = Secrets::read(source)?;
    let plan = Plan::gather(args, context, &asker, &stored).await?;

    // Nothing is written unless the whole would pass `claw check`.
    let yaml = plan.yaml(context);
    let env = |name: &str| plan.secrets.get(name).cloned().or_else(|| process_env(name));
    let config = Config::parse(source, yaml.as_bytes(), platforms, &env)?;

    files::add_secrets(&source.secrets(), &plan.secrets, context)?;
    for agent in &config.agents {
        for (name, text) in plan.persona_files() {
            files::create_if_missing(&agent.workspace.join("persona").join(name), text, context)?;
        }
    }
    files::create(path, &yaml, context)?;
    super::check::warn_of_config(&config, context);

    output::print(context.translate("Next:"))?;
    for (number, step) in (1..).zip(next_steps(&plan, &config, context)) {
        output::print(format_args!("  {number}. {}", context.translate(step)))?;
    }
    output::print(
        context.translate("If something does not work, `claw doctor` says what to mend."),
    )?;
    Ok(ExitCode::SUCCESS)
}

/// Returns all that is left to do until the bot answers, with the values to enter on the platform's side.
fn next_steps(plan: &Plan, config: &Config, context: &Context) -> Vec<String> {
    let mut steps = Vec::new();
    if plan.kind == Kind::Companion {
        steps.push(
            "Run `claw world init`, which has the model draw the place in persona/world.md.".into(),
        );
    }
    let setup = &plan.platform.setup;
    let platform = context.platforms.iter().find(|platform| platform.name() == plan.platform.name);
    let Some((platform, account)) = platform.zip(config.accounts.first()) else {
        steps.push("Run `claw chat` to talk here, or `claw gateway` for the console.".into());
        return steps;
    };
    steps.push("Run `claw gateway`, and leave it running.".into());
    if let Some(address) = platform.address(&account.settings) {
        steps.push(format!("Note the address: {address}"));
    }
    for question in setup.questions.iter().filter(|question| question.is_made_up) {
        let secrets = context.source.secrets();
        steps.push(format!(
            "Note the token: it is {} in {}",
            question.variable,
            secrets.path().display()
        ));
    }
    steps.extend(setup.later_steps.iter().map(ToString::to_string));
    if let Some(guide) =
        setup.guide.filter(|_| setup.steps.is_empty() && setup.later_steps.is_empty())
    {
        steps.push(format!("The steps on the platform's side are in {guide}."));
    }
    if plan.admins.is_empty() {
        steps.push(
            "To become its admin, open the link that the gateway prints, and go to Set-up.".into(),
        );
    }
    steps
}
