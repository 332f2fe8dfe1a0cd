//! `claw service`.

mod launchd;
mod plan;
mod supervisor;
mod systemd;
mod windows;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result, ensure};
use claw_gateway::config::{Config, Secrets, process_env};

use self::plan::{Plan, Service};
use crate::{Context, context::Presence, output};

/// The variables of this shell that the service gets too. None of them is a secret.
const PASSED_VARIABLES: [&str; 4] = ["CLAW_CACHE", "CLAW_HOME", "HF_ENDPOINT", "PATH"];
const PROXY_VARIABLES: [&str; 6] =
    ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "all_proxy", "https_proxy", "http_proxy"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    /// Only print the file that would be written and the commands that would be run
    #[arg(long, global = true)]
    print: bool,
    /// The service manager [default: that of this system]
    #[arg(long, global = true, value_enum)]
    manager: Option<Manager>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start the gateway now, at every boot, and after a crash
    Install,
    /// Stop the service and remove it. The config and the data stay
    Uninstall,
    /// Show what the system knows of the service, and exit 1 unless a gateway is running
    Status,
    /// Run the gateway, keep its log, and restart it. The service runs this on Windows and macOS
    #[command(hide = true)]
    Run(supervisor::Args),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Manager {
    Systemd,
    Launchd,
    Windows,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if let Action::Run(args) = args.action {
        return supervisor::run(&args, context).await;
    }
    let service = describe(context)?;
    let plan = match args.manager.unwrap_or_else(Manager::of_this_system) {
        Manager::Systemd => systemd::plan(&service)?,
        Manager::Launchd => launchd::plan(&service)?,
        Manager::Windows => windows::plan(&service)?,
    };
    match args.action {
        Action::Install if args.print => plan.print_install()?,
        Action::Uninstall if args.print => plan.print_uninstall()?,
        _ if args.print => output::print(&plan.status)?,
        Action::Install => install(&plan, context).await?,
        Action::Uninstall => {
            plan.uninstall()?;
            output::print(
                context.translate("The service is removed. The config and the data are kept."),
            )?;
        }
        _ => return status(&plan, context).await,
    }
    Ok(ExitCode::SUCCESS)
}

impl Manager {
    fn of_this_system() -> Self {
        match env::consts::OS {
            "windows" => Self::Windows,
            "macos" => Self::Launchd,
            _ => Self::Systemd,
        }
    }
}

fn describe(context: &Context) -> Result<Service> {
    let text = |path: PathBuf| {
        let path = std::path::absolute(path)?;
        path.to_str()
            .map(str::to_owned)
            .with_context(|| format!("{} is not valid UTF-8", path.display()))
    };
    let mut variables = Vec::new();
    for name in PASSED_VARIABLES {
        let Some(value) = process_env(name).filter(|value| !value.is_empty()) else { continue };
        // The service starts in another folder.
        let is_relative = name.starts_with("CLAW_") && !value.starts_with('~');
        variables.push((name, if is_relative { text(value.into())? } else { value }));
    }
    Ok(Service {
        program: text(env::current_exe()?)?,
        config: text(context.source.path().into())?,
        data: text(context.data_dir()?.path().into())?,
        variables,
        home: env::home_dir().context("there is no home folder")?,
    })
}

async fn install(plan: &Plan, context: &Context) -> Result<()> {
    check_config(context)?;
    let folder = context.data_dir()?;
    ensure!(
        plan.is_installed() || folder.endpoint()?.is_none(),
        "a gateway is running already; stop it, and the service takes its place"
    );
    // The log may go to this folder, so it must exist before the gateway starts.
    folder.create_store().await?;
    plan.install()?;
    output::print(
        context.translate(format_args!("The service is installed. Its log: {}", plan.log)),
    )?;
    output::print(context.translate(
        "`claw service status` says whether it runs, and `claw console` prints the console's link.",
    ))?;
    Ok(())
}

/// Checks the config as the service will see it, which is without this shell's keys.
fn check_config(context: &Context) -> Result<()> {
    let source = &context.source;
    ensure!(
        source.path().exists(),
        "{} does not exist; run `claw init` first",
        source.path().display()
    );
    let stored = Secrets::read(source)?;
    let keys = claw_llm::suggestions().flat_map(|provider| provider.key_variables.iter().copied());
    for name in
        keys.filter(|name| process_env(name).is_some() && stored.after(&|_| None, name).is_none())
    {
        output::warn(context.translate(format_args!(
            "warning: the service will not see {name}; put it in secrets.env"
        )));
    }
    if let Some(name) = PROXY_VARIABLES.into_iter().find(|name| process_env(name).is_some()) {
        output::warn(context.translate(format_args!(
            "warning: the service will not see {name}; set `proxy` in the config"
        )));
    }
    let is_seen =
        |name: &str| PASSED_VARIABLES.contains(&name) || ["HOME", "USERPROFILE"].contains(&name);
    let env = |name: &str| process_env(name).filter(|_| is_seen(name));
    Config::parse(source, &source.read()?, &context.platforms, &env).inspect_err(|_| {
        output::warn(
            context.translate(
                "A service gets its keys only from secrets.env, and not from this shell.",
            ),
        );
    })?;
    Ok(())
}

async fn status(plan: &Plan, context: &Context) -> Result<ExitCode> {
    ensure!(plan.is_installed(), "the service is not installed; `claw service install` does that");
    let is_known = plan.status.succeeds()?;
    let presence = Presence::of(&context.data_dir()?).await?;
    output::print(context.translate(presence))?;
    Ok(if is_known && presence == Presence::Gateway {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
