//! What the agents' model calls have used and cost, day by day.

use std::collections::BTreeMap;

use claw_llm::Usage;
use claw_protocol::AgentId;
use claw_store::{Batch, Store, StoreError};
use jiff::{Timestamp, ToSpan as _, civil::Date, tz::Offset};
use serde::Serialize;

/// The key of a counter is this, followed by `FIELD:AGENT:MODEL`.
const PREFIX: &str = "usage:";
/// Counters are whole numbers, so money is counted in this many parts of its unit.
const COST_SCALE: f64 = 1e9;

/// What one agent has used of one model on one day.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DailyUsage {
    /// The day, in the agent's time zone.
    pub day: Date,
    /// The agent.
    pub agent: AgentId,
    /// The model, as `provider/model`.
    pub model: String,
    /// The tokens of the prompts, including the cached ones.
    pub input: u64,
    /// Those of them that came from the provider's cache.
    pub cached: u64,
    /// The tokens of the answers.
    pub output: u64,
    /// What the calls cost at the price that the model had then. Calls of a model without a price add nothing.
    pub cost: f64,
}

/// Returns what was used on `day`, in the order of agents and models.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn on(store: &dyn Store, day: Date) -> Result<Vec<DailyUsage>, StoreError> {
    let counters = store.counters(day, PREFIX).await?;
    let mut rows = BTreeMap::new();
    for (key, amount) in &counters {
        let parts: Vec<_> = key.splitn(4, ':').collect();
        let [_, field, agent, model] = parts[..] else { continue };
        let row = rows.entry((agent, model)).or_insert_with(|| DailyUsage {
            day,
            agent: agent.into(),
            model: model.into(),
            input: 0,
            cached: 0,
            output: 0,
            cost: 0.0,
        });
        match field {
            "input" => row.input = *amount,
            "cached" => row.cached = *amount,
            "output" => row.output = *amount,
            "cost" => row.cost = money(*amount),
            // A newer release may count more.
            _ => {}
        }
    }
    Ok(rows.into_values().collect())
}

/// Returns the usage of the last `days` days, oldest first.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn recent(
    store: &dyn Store,
    days: u16,
    now: Timestamp,
) -> Result<Vec<DailyUsage>, StoreError> {
    // Each agent counts days in its own time zone, which may be a day behind or ahead of UTC.
    let today = Offset::UTC.to_datetime(now).date();
    let first = today.saturating_sub(i64::from(days).days());
    let mut rows = Vec::new();
    for day in first.series(1.day()).take(usize::from(days) + 2) {
        rows.extend(on(store, day).await?);
    }
    Ok(rows)
}

/// Adds one call to `batch`.
pub(crate) fn count(
    day: Date,
    agent: &AgentId,
    model: &str,
    usage: Usage,
    cost: f64,
    batch: &mut Batch,
) {
    let amounts = [
        ("input", usage.input),
        ("cached", usage.cached),
        ("output", usage.output),
        ("cost", (cost * COST_SCALE).round() as u64),
    ];
    for (field, amount) in amounts.into_iter().filter(|(_, amount)| *amount > 0) {
        batch.count(day, format!("{PREFIX}{field}:{agent}:{model}"), amount);
    }
}

/// Returns what the calls of `agent` cost on `day`.
pub(crate) async fn cost(store: &dyn Store, day: Date, agent: &AgentId) -> Result<f64, StoreError> {
    let counters = store.counters(day, &format!("{PREFIX}cost:{agent}:")).await?;
    Ok(money(counters.iter().map(|(_, amount)| *amount).fold(0, u64::saturating_add)))
}

fn money(counted: u64) -> f64 {
    counted as f64 / COST_SCALE
}
