#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc)]

mod commands;
mod context;
mod open_files;
mod output;
mod signals;

use std::{io, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use clap::Parser;
use claw_gateway::{StartError, config::ConfigError};
use claw_protocol::adapter::Platform;

use self::{commands::Command, context::Context};

/// The most blocking threads. SQLite needs one and PostgreSQL eight, and the others are for files and name lookups.
const BLOCKING_THREADS: usize = 12;
/// The exit code for a wrong config, which is also clap's for a wrong command line.
const WRONG_CONFIG: u8 = 2;

/// A gateway that puts LLM agents into chats.
#[derive(Parser)]
#[command(name = "claw", version, about)]
struct Cli {
    /// The config file [default: $CLAW_HOME/claw.yaml, else ~/.claw/claw.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        if error.is::<ConfigError>() || matches!(error.downcast_ref(), Some(StartError::Config(_)))
        {
            output::warn(error);
            return WRONG_CONFIG.into();
        }
        // A closed pipe means that a reader such as `head` has read enough, so no message is needed.
        if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            output::warn(format_args!("error: {error:#}"));
        }
        ExitCode::FAILURE
    })
}

/// The platforms in this build. Each is a feature.
fn platforms() -> Vec<Arc<dyn Platform>> {
    vec![
        #[cfg(feature = "dingtalk")]
        Arc::new(claw_dingtalk::DingTalk::default()),
        #[cfg(feature = "discord")]
        Arc::new(claw_discord::Discord::default()),
        #[cfg(feature = "feishu")]
        Arc::new(claw_feishu::Feishu::default()),
        #[cfg(feature = "onebot")]
        Arc::new(claw_onebot::OneBot::default()),
        #[cfg(feature = "slack")]
        Arc::new(claw_slack::Slack::default()),
        #[cfg(feature = "telegram")]
        Arc::new(claw_telegram::Telegram::default()),
        #[cfg(feature = "wecom")]
        Arc::new(claw_wecom::WeCom::default()),
    ]
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    // A gateway mostly waits. With a single thread, no message pays the cost of waking another thread.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(BLOCKING_THREADS)
        .enable_all()
        .build()?;
    let result = runtime.block_on(cli.command.run(Context::new(cli.config, platforms())));
    // A name lookup cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}
