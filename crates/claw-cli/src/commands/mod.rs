//! The commands. Each has a module of its own.

mod backup;
mod chat;
mod check;
mod completions;
mod console;
mod cron;
mod doctor;
mod drafts;
mod gateway;
mod init;
mod knowledge;
mod login;
mod memory;
mod messages;
mod pair;
mod pause;
mod queries;
mod replay;
mod resend;
mod retry;
mod route;
mod schema;
mod service;
mod status;
mod store;
mod usage;
mod why;
mod world;

use std::process::ExitCode;

use anyhow::Result;

use crate::Program;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a first config, from a few questions or from flags
    Init(init::Args),
    /// Get an account's token by scanning a QR code, on a platform that has no page to copy it from
    Login(login::Args),
    /// Run the gateway until SIGTERM or Ctrl-C
    Gateway,
    /// Have the system keep the gateway running: with systemd, launchd or Windows' Task Scheduler
    Service(service::Args),
    /// Print a link that logs in to the running gateway's console
    Console,
    /// Talk to an agent from this terminal
    Chat(chat::Args),
    /// Check the config, and exit 2 if it has mistakes
    Check(check::Args),
    /// Try each model, account, MCP server and hook, the store and the sandbox, and exit 1 if one fails
    Doctor(doctor::Args),
    /// Show which agent takes a message, and by which rule
    Route(route::Args),
    /// List, approve or revoke pairings
    Pair(pair::Args),
    /// Import, search or export an agent's memories
    Memory(memory::Args),
    /// Index or search an agent's documents, or print a file as an agent reads it
    Knowledge(knowledge::Args),
    /// Draw, watch, pause or resume an agent's world
    World(world::Args),
    /// Add, list or remove scheduled jobs
    Cron(cron::Args),
    /// Show how the running gateway is doing, and exit 1 unless all is well
    Status(status::Args),
    /// List the newest messages, and what became of each
    Messages(messages::Args),
    /// List the tokens and the cost of each day, agent and model
    Usage(usage::Args),
    /// Explain what became of a message
    Why(why::Args),
    /// Send again the parts of a reply that were refused, unconfirmed or expired
    Resend(resend::Args),
    /// Run a failed message again, or all that have failed since some time
    Retry(retry::Args),
    /// Ask a model what past turns asked, and compare the answers. Nothing is sent
    Replay(replay::Args),
    /// List, send, edit or drop the replies that wait for review
    Drafts(drafts::Args),
    /// Take a chat over from its agent, or list the chats that are paused
    Pause(pause::PauseArgs),
    /// Hand a paused chat back to its agent
    Resume(pause::ResumeArgs),
    /// Write the store, the workspaces and the config to one file. The gateway may be running
    Backup(backup::BackupArgs),
    /// Fill a new home from a file that `claw backup` has written
    Restore(backup::RestoreArgs),
    /// Back only the store up, or copy it between SQLite and PostgreSQL
    #[command(subcommand)]
    Store(store::Command),
    /// Print the config's JSON Schema
    Schema,
    /// Print a script that completes commands in a shell
    Completions(completions::Args),
}

impl Command {
    pub(crate) async fn run(self, program: &Program) -> Result<ExitCode> {
        let context = &program.context;
        match self {
            Self::Gateway => gateway::run(program).await,
            Self::Service(args) => service::run(args, context).await,
            Self::Console => console::run(context),
            Self::Chat(args) => chat::run(args, program).await,
            Self::Check(args) => check::run(args, program),
            Self::Init(args) => init::run(args, context).await,
            Self::Login(args) => login::run(args, program).await,
            Self::Doctor(args) => doctor::run(args, program).await,
            Self::Completions(args) => completions::run(&args, context),
            Self::Route(args) => route::run(args, program),
            Self::Pair(args) => pair::run(args, context).await,
            Self::Memory(args) => memory::run(args, program).await,
            Self::Knowledge(args) => knowledge::run(args, program).await,
            Self::World(args) => world::run(args, program).await,
            Self::Cron(args) => cron::run(args, program).await,
            Self::Status(args) => status::run(args, context).await,
            Self::Messages(args) => messages::run(args, context).await,
            Self::Usage(args) => usage::run(args, context).await,
            Self::Why(args) => why::run(args, context).await,
            Self::Resend(args) => resend::run(args, context).await,
            Self::Retry(args) => retry::run(args, context).await,
            Self::Replay(args) => replay::run(args, program).await,
            Self::Drafts(args) => drafts::run(args, context).await,
            Self::Pause(args) => pause::pause(args, context).await,
            Self::Resume(args) => pause::resume(args, context).await,
            Self::Backup(args) => backup::backup(args, context).await,
            Self::Restore(args) => backup::restore(args, context).await,
            Self::Store(command) => store::run(command, context).await,
            Self::Schema => schema::run(context),
        }
    }
}
