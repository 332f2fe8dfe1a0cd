//! `claw memory`.

mod export;
mod import;
mod records;
mod search;
mod status;

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use claw_agent::AgentConfig;
use claw_gateway::DataDir;
use claw_memory::{Archive, Embedder, MemoryError, Recall, Scope};
use claw_protocol::Address;
use claw_store::SqlStore;
use indicatif::{ProgressBar, ProgressFinish};
use jiff::tz::TimeZone;

use super::queries::Queries;
use crate::{Program, context::agent, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Whose memory [default: the default agent]
    #[arg(long, global = true, value_name = "ID")]
    agent: Option<String>,
    /// Act as in this chat, such as onebot:default:private:200001 [default: what the agent's chats share]
    #[arg(long, global = true, value_name = "ADDRESS")]
    chat: Option<Address>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the memories in a file of JSON lines: all of them, or none
    Import(import::Args),
    /// Search as a turn does
    Search(Queries),
    /// Print the memories as JSON lines, which `import` reads
    Export,
    /// Show how many memories, vectors and bytes of notes each scope has
    Status,
}

/// The memory that the command line names.
struct Target {
    folder: DataDir,
    agent: AgentConfig,
    chat: Option<Address>,
    zone: TimeZone,
    embedder: Option<Arc<dyn Embedder>>,
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let config = program.config()?;
    let agent = agent(&config, args.agent.as_deref())?.clone();
    let target = Target {
        folder: config.data_dir(),
        chat: args.chat,
        zone: TimeZone::get(&agent.settings.timezone)?,
        embedder: config.embedder(&agent.id),
        agent,
    };
    match args.command {
        Command::Import(args) => import::run(args, &target).await?,
        Command::Search(args) => search::run(args, &target).await?,
        Command::Export => export::run(&target).await?,
        Command::Status => status::run(&target).await?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Target {
    /// Returns the scope that new memories go into.
    fn write_scope(&self) -> Scope {
        let id = &self.agent.id;
        let isolation = self.agent.settings.memory.isolation;
        self.chat.as_ref().map_or_else(|| Scope::shared(id), |chat| isolation.writes(id, chat))
    }

    /// Returns the scopes that a search covers.
    fn read_scopes(&self) -> Vec<Scope> {
        let id = &self.agent.id;
        let isolation = self.agent.settings.memory.isolation;
        self.chat.as_ref().map_or_else(|| vec![Scope::shared(id)], |chat| isolation.reads(id, chat))
    }

    /// Returns the scope of what the agent has only overheard, if the chat is a group.
    fn overheard_scope(&self) -> Option<Scope> {
        let group = self.chat.as_ref().filter(|address| !address.chat.is_private())?;
        Some(Scope::overheard(&self.agent.id, group))
    }

    /// Opens the store. Where there is none, it says so and returns an empty one, since notebooks may exist.
    async fn store(&self) -> Result<SqlStore> {
        if let Some(store) = self.folder.store().await? {
            return Ok(store);
        }
        output::warn(format_args!("nothing is stored in {} yet", self.folder.path().display()));
        Ok(SqlStore::in_memory()?)
    }
}

/// Embeds all of the scope's memories that need it, with a progress bar on a terminal.
async fn embed_all(
    store: &dyn Archive,
    recall: &Recall,
    scope: &Scope,
    embedder: &dyn Embedder,
) -> Result<(), MemoryError> {
    // The first batch may download a model, which draws a bar of its own.
    if recall.embed_some(scope, embedder).await? == 0 {
        return Ok(());
    }
    let tally = store.scopes(scope.as_str()).await?.into_iter().find(|tally| tally.scope == *scope);
    let (done, all) = tally.map_or((0, 0), |tally| (tally.vectors, tally.memories));
    let bar = ProgressBar::new(all).with_position(done).with_finish(ProgressFinish::AndClear);
    loop {
        match recall.embed_some(scope, embedder).await? {
            0 => return Ok(()),
            embedded => bar.inc(embedded as u64),
        }
    }
}
