//! `claw init`.

mod ask;
mod catalog;
mod files;
mod plan;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use claw_gateway::{
    config::{Config, Secrets, process_env},
    personas::PERSONAS,
};

use self::{ask::Asker, catalog::LANGUAGES, plan::Plan};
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
    /// The template of the agent's persona [default: assistant]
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
        files::create_if_missing(&agent.workspace.join("persona/base.md"), plan.persona, context)?;
    }
    files::create(path, &yaml, context)?;
    super::check::warn_of_config(&config, context);
    if let Some(guide) = plan.platform.setup.guide {
        output::print(
            context.translate(format_args!("The steps on the platform's side are in {guide}.")),
        )?;
    }
    output::print(
        context.translate("Next: `claw doctor` tries it all, and `claw gateway` runs it."),
    )?;
    Ok(ExitCode::SUCCESS)
}
