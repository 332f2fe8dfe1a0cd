//! `claw world`.

mod init;
mod log;
mod status;

use std::{fmt::Display, process::ExitCode};

use anyhow::{Context as _, Result, ensure};
use claw_agent::AgentConfig;
use claw_gateway::{DataDir, config::Config};
use claw_store::SqlStore;
use claw_world::WorldSettings;
use jiff::{Timestamp, tz::TimeZone};

use crate::{
    Program,
    context::{self, Presence},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Whose world [default: the default agent]
    #[arg(long, global = true, value_name = "ID")]
    agent: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Have the agent's model draw a world from persona/world.md. It never overwrites one
    Init,
    /// Show the window, the clock, the budget that is left, and what the agent is doing
    Status(status::Args),
    /// Show the latest beats, each with its outcome and its cost
    Log(log::Args),
    /// Stop the beats, in a window too, until `unpause` or `resume`
    Pause,
    /// End a pause, so that the world follows its windows again
    Unpause,
    /// Start the beats now, outside a window too, until the current or next window closes
    Resume,
}

/// The world that the command line names.
struct Target<'a> {
    config: &'a Config,
    folder: DataDir,
    agent: &'a AgentConfig,
    settings: &'a WorldSettings,
    zone: TimeZone,
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let config = program.config()?;
    let agent = context::agent(&config, args.agent.as_deref())?;
    let target = Target {
        config: &config,
        folder: config.data_dir(),
        agent,
        settings: config.worlds.get(&agent.id).context("the agent has no world settings")?,
        zone: TimeZone::get(&agent.settings.timezone)?,
    };
    match args.command {
        Command::Init => init::run(&target).await?,
        Command::Status(args) => status::run(args, &target).await?,
        Command::Log(args) => log::run(args, &target).await?,
        Command::Pause => pause(&target).await?,
        Command::Unpause => unpause(&target).await?,
        Command::Resume => resume(&target).await?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Target<'_> {
    /// Opens the store for reading. If there is none, nothing has happened yet, so an empty store stands in for it.
    async fn store(&self) -> Result<SqlStore> {
        Ok(self.folder.store().await?.map_or_else(SqlStore::in_memory, Ok)?)
    }

    /// Formats a time in the agent's zone, which is the zone of its windows.
    fn local(&self, time: Timestamp) -> impl Display {
        self.zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S")
    }
}

async fn pause(Target { folder, agent, .. }: &Target<'_>) -> Result<()> {
    claw_world::pause(&folder.create_store().await?, &agent.id).await?;
    Ok(output::print(format_args!("{}: paused until `claw world resume`", agent.id))?)
}

async fn unpause(Target { folder, agent, .. }: &Target<'_>) -> Result<()> {
    claw_world::unpause(&folder.create_store().await?, &agent.id).await?;
    Ok(output::print(format_args!("{}: it follows its windows again", agent.id))?)
}

async fn resume(target: &Target<'_>) -> Result<()> {
    let Target { folder, agent, settings, .. } = target;
    ensure!(settings.enabled, "the world of `{}` is off; set world.enabled first", agent.id);
    let store = folder.create_store().await?;
    let now = Timestamp::now();
    claw_world::resume(&store, agent, settings, now).await?;
    let activity = claw_world::status(&store, agent, settings, now).await?.activity;
    let activity = status::describe(&activity, target);
    let gateway = Presence::of(folder).await?;
    Ok(output::print(output::one_line(format_args!("{}: {activity}; {gateway}", agent.id)))?)
}
