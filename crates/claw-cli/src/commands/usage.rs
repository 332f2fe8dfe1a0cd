//! `claw usage`.

use std::process::ExitCode;

use anyhow::Result;
use claw_agent::usage::{self, DailyUsage};
use jiff::Timestamp;

use crate::{Context, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many days to look back. The store keeps those of gateway.retention_days
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=3660))]
    days: u16,
    /// List only this agent
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let store = context.store().await?;
    let mut rows = usage::recent(&store, args.days, Timestamp::now()).await?;
    rows.retain(|row| args.agent.as_ref().is_none_or(|id| id == row.agent.as_str()));

    if args.json {
        output::print_json(&serde_json::to_value(&rows)?)?;
    } else if rows.is_empty() {
        output::warn("no model call is recorded for those days");
    } else {
        print_table(&rows)?;
    }
    let mut free: Vec<_> =
        rows.iter().filter(|row| row.cost == 0.0).map(|row| &row.model).collect();
    free.sort();
    free.dedup();
    if !free.is_empty() {
        let models = output::list(free.into_iter());
        output::warn(format_args!(
            "no cost was counted for {models}; a price goes under `models` in the config"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn print_table(rows: &[DailyUsage]) -> std::io::Result<()> {
    let mut table =
        vec![["day", "agent", "model", "input", "cached", "output", "cost"].map(String::from)];
    for DailyUsage { day, agent, model, input, cached, output, cost, .. } in rows {
        let [input, cached, output] = [input, cached, output].map(u64::to_string);
        table.push([
            day.to_string(),
            agent.to_string(),
            model.clone(),
            input,
            cached,
            output,
            format!("{cost:.4}"),
        ]);
    }
    let total = |field: fn(&DailyUsage) -> u64| {
        rows.iter().map(field).fold(0, u64::saturating_add).to_string()
    };
    let cost: f64 = rows.iter().map(|row| row.cost).sum();
    table.push([
        "total".into(),
        String::new(),
        String::new(),
        total(|row| row.input),
        total(|row| row.cached),
        total(|row| row.output),
        format!("{cost:.4}"),
    ]);
    output::print_table(&table)
}
