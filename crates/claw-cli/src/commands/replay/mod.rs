//! `claw replay`.

mod report;

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::{Result, bail, ensure};
use claw_agent::replay::{self, Comparison, Ending, Replayer, Tokens};
use claw_store::{Record, SqlStore};
use jiff::Timestamp;

use crate::{Context, Program, context::list_records, output, times};

/// How many turns are taken without `--limit`.
const USUAL_LIMIT: u16 = 20;
/// After this many failures in a row, the other turns are left out.
const MAX_FAILURES: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ids of messages, or request ids. Without them, the newest turns are taken
    #[arg(allow_negative_numbers = true, required_unless_present_any = ["since", "agent", "limit"])]
    #[arg(conflicts_with_all = ["since", "agent", "limit"])]
    ids: Vec<String>,
    /// Take only turns since this time, such as 30m, 2d or 2027-01-04T08:30
    #[arg(long, value_name = "TIME", value_parser = times::since)]
    since: Option<Timestamp>,
    /// Take only this agent's turns
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// The most turns [default: 20]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: Option<u16>,
    /// The model to ask, as PROVIDER/MODEL [default: the one that the agent has now]
    #[arg(long)]
    model: Option<String>,
    /// Only say what it would cost
    #[arg(long, conflicts_with = "json")]
    dry_run: bool,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args, program: &Program) -> Result<ExitCode> {
    let config = program.config()?;
    let store = program.context.store().await?;
    let records = if args.ids.is_empty() {
        newest(&args, &store).await?
    } else {
        named(&args.ids, &program.context).await?
    };
    let replayer = Replayer::new(&store, &*config.providers, &config.agents, &config.masker);
    let model = args.model.as_deref();

    // Each turn is read twice, so that only one conversation at a time is in memory.
    let mut estimate = Tokens::default();
    let mut models = BTreeSet::new();
    for record in &records {
        let replay = replayer.prepare(record, model).await?;
        estimate = estimate.plus(replay.estimate());
        models.insert(replay.model().to_owned());
    }
    let turns = output::counted(records.len(), "turn");
    output::warn(format_args!(
        "{turns} for {}: about {}",
        output::list(models.iter()),
        report::usage(estimate)
    ));
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }

    let mut comparisons = Vec::new();
    for (number, record) in (1..).zip(&records) {
        output::warn(format_args!("[{number}/{}] {}", records.len(), record.job.id));
        let comparison = replayer.prepare(record, model).await?.run().await;
        if !args.json {
            output::print(report::side_by_side(&comparison))?;
        }
        comparisons.push(comparison);
        if number < records.len()
            && comparisons.iter().rev().take_while(|one| has_failed(one)).count() == MAX_FAILURES
        {
            output::warn(format_args!(
                "{MAX_FAILURES} in a row have failed, so the others are left out"
            ));
            break;
        }
    }
    if args.json {
        output::print_json(&serde_json::to_value(&comparisons)?)?;
        output::warn(report::total(&comparisons));
    } else {
        output::print(report::total(&comparisons))?;
    }
    Ok(if comparisons.iter().any(has_failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn has_failed(comparison: &Comparison) -> bool {
    comparison.after.ending == Ending::Failed
}

async fn newest(args: &Args, store: &SqlStore) -> Result<Vec<Record>> {
    let limit = usize::from(args.limit.unwrap_or(USUAL_LIMIT));
    let since = args.since.unwrap_or(Timestamp::MIN);
    let mut records =
        replay::replayable_since(store, since, args.agent.clone().map(Into::into), limit + 1)
            .await?;
    ensure!(!records.is_empty(), "no such turn has its requests stored");
    if records.len() > limit {
        records.remove(0);
        output::warn(format_args!("these are the newest {limit}; --limit takes more"));
    }
    Ok(records)
}

async fn named(ids: &[String], context: &Context) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for id in ids {
        let (_, found) = context.find(id).await?;
        let (mut turns, others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(replay::is_replayable);
        match turns.len() {
            0 => bail!(
                "`{id}` is no finished turn in a chat that has its requests stored:{}",
                list_records(&others)
            ),
            1 => records.append(&mut turns),
            _ => {
                bail!("`{id}` names several turns; give one's request id:{}", list_records(&turns))
            }
        }
    }
    Ok(records)
}
