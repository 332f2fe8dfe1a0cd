//! `claw retry`.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use claw_agent::MAX_RETRIED;
use claw_store::{Outcome, Record, SqlStore};
use jiff::Timestamp;

use crate::{Context, context::list_records, output, times};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id of the message that failed, or its request id
    #[arg(allow_negative_numbers = true, required_unless_present = "since", conflicts_with_all = ["since", "agent"])]
    id: Option<String>,
    /// Take all that have failed since this time, such as 30m, 2d or 2027-01-04T08:30
    #[arg(long, value_name = "TIME", value_parser = times::since)]
    since: Option<Timestamp>,
    /// With --since, take only this agent's
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (store, records) = match (args.id, args.since) {
        (Some(id), _) => failed_message(&id, context).await?,
        (None, Some(since)) => {
            let store = context.store().await?;
            let records =
                claw_agent::retryable_since(&store, since, args.agent.map(Into::into)).await?;
            ensure!(
                !records.is_empty(),
                "no message that can be run again has failed since {}",
                output::time(since)
            );
            (store, records)
        }
        (None, None) => bail!("give an id, or --since"),
    };
    claw_agent::retry(&store, &records, Timestamp::now()).await?;
    output::print(format_args!(
        "queued {} to be run again",
        output::counted(records.len(), "message")
    ))?;
    if records.len() == MAX_RETRIED {
        output::warn(
            "that is the most at once, and they are the newest; run this again for the others",
        );
    }
    context.warn_unless_running().await?;
    Ok(ExitCode::SUCCESS)
}

/// Returns the store and the one record that `id` names. If it names several, that is the one that has failed.
async fn failed_message(id: &str, context: &Context) -> Result<(SqlStore, Vec<Record>)> {
    let (store, records) = context.find(id).await?;
    if records.len() == 1 {
        return Ok((store, records));
    }
    let (failed, others): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|record| record.outcome().outcome == Outcome::Failed);
    match failed.len() {
        0 => bail!("`{id}` has not failed:{}", list_records(&others)),
        1 => Ok((store, failed)),
        _ => {
            bail!("`{id}` names several messages; give one's request id:{}", list_records(&failed))
        }
    }
}
