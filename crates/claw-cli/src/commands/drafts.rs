//! `claw drafts`.

use std::process::ExitCode;

use anyhow::Result;
use claw_agent::drafts::{self, Decision, HeldDraft, MAX_LISTED};
use claw_store::Id;
use jiff::Timestamp;

use crate::{Context, output};

/// Who has decided, as `claw why` shows it.
const REVIEWER: &str = "claw drafts";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the drafts as a JSON list
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Send a draft, as it is or with other words
    Send {
        /// The id that `claw drafts` shows
        id: Id,
        /// What to send in place of its words
        #[arg(long, allow_hyphen_values = true)]
        text: Option<String>,
    },
    /// Send nothing in place of a draft
    Drop {
        /// The id that `claw drafts` shows
        id: Id,
    },
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let store = context.store().await?;
    let now = Timestamp::now();
    let (id, decision, done) = match args.command {
        Some(Command::Send { id, text }) => {
            (id, text.map_or(Decision::Send, Decision::Edit), "released")
        }
        Some(Command::Drop { id }) => (id, Decision::Drop, "dropped"),
        None => return print(&drafts::list(&store, now).await?, args.json),
    };
    drafts::decide(&store, id, decision, REVIEWER, now).await?;
    output::print(format_args!("{done} draft {id}"))?;
    context.warn_unless_running().await?;
    Ok(ExitCode::SUCCESS)
}

fn print(drafts: &[HeldDraft], as_json: bool) -> Result<ExitCode> {
    if as_json {
        output::print_json(&serde_json::to_value(drafts)?)?;
    } else if drafts.is_empty() {
        output::warn("no draft is waiting");
    } else {
        output::print(drafts.iter().map(describe).collect::<Vec<_>>().join("\n\n"))?;
    }
    if drafts.len() == MAX_LISTED as usize {
        output::warn("these are the oldest; more are listed once they are decided");
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(draft: &HeldDraft) -> String {
    let HeldDraft { id, address, sender, asked, text, files, expires_at, .. } = draft;
    let mut lines = vec![
        output::one_line(format_args!("{id}  {address}  until {}", output::time(*expires_at))),
        output::one_line(format_args!("  {} ({}): {asked}", sender.id, sender.name)),
        output::quoted(text),
    ];
    lines.extend(files.iter().map(|name| output::one_line(format_args!("  with the file {name}"))));
    lines.join("\n")
}
