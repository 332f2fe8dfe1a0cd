//! `claw messages`.

use std::process::ExitCode;

use anyhow::Result;
use claw_protocol::{AccountId, Address};
use claw_store::{Explanation, Filter, Id, Outcome, Store as _};
use jiff::tz::TimeZone;

use crate::{Context, output};

/// How many characters of a message's text are shown.
const TEXT_CHARS: usize = 60;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The most messages
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// Only those of this account, such as feishu:default
    #[arg(long)]
    account: Option<AccountId>,
    /// Only those of this chat, such as onebot:default:group:300001
    #[arg(long, value_name = "ADDRESS")]
    chat: Option<Address>,
    /// Only those that were routed to this agent
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Only those with this outcome, such as failed or ignored
    #[arg(long, value_parser = outcome)]
    outcome: Option<Outcome>,
    /// Only those that came before this request
    #[arg(long, value_name = "REQUEST")]
    before: Option<Id>,
    /// Print a JSON list of the records, as `claw why --json` shows them
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut filter = Filter::default();
    filter.before = args.before;
    filter.account = args.account;
    filter.chat = args.chat;
    filter.agent = args.agent.map(Into::into);
    filter.outcome = args.outcome;
    let page = context.store().await?.journal(&filter, args.limit).await?;
    let records: Vec<Explanation> = page.records.into_iter().rev().map(Into::into).collect();

    if args.json {
        output::print_json(&serde_json::to_value(&records)?)?;
    } else if records.is_empty() {
        output::warn("no such message was found");
    } else {
        let zone = TimeZone::system();
        let heading = ["time", "request", "chat", "agent", "outcome", "text"].map(String::from);
        let rows = records.iter().map(|record| row(record, &zone));
        output::print_table(&[heading].into_iter().chain(rows).collect::<Vec<_>>())?;
    }
    if let Some(next) = page.next {
        output::warn(format_args!("for earlier ones, add --before {next}"));
    }
    Ok(ExitCode::SUCCESS)
}

fn row(record: &Explanation, zone: &TimeZone) -> [String; 6] {
    let Explanation { request_id, account, chat, sender, text, verdict, kind, .. } = record;
    let who = match *kind {
        "message" if sender.name.is_empty() => sender.id.to_string(),
        "message" => sender.name.clone(),
        kind => format!("[{kind}]"),
    };
    let start: String = text.chars().take(TEXT_CHARS).collect();
    let rest = if start.len() < text.len() { "…" } else { "" };
    [
        zone.to_datetime(record.received_at).strftime("%m-%d %H:%M:%S").to_string(),
        request_id.to_string(),
        format!("{account}:{chat}"),
        record.agent.as_ref().map_or("-".into(), ToString::to_string),
        verdict.to_string(),
        format!("{who}: {start}{rest}"),
    ]
}

fn outcome(name: &str) -> serde_json::Result<Outcome> {
    serde_json::from_value(name.into())
}
