//! The queries of `claw memory search` and `claw knowledge search`.

use std::io::{self, IsTerminal as _};

use anyhow::{Context as _, Result};
use claw_memory::Query;
use serde_json::Value;

use crate::output;

#[derive(clap::Args)]
pub(super) struct Queries {
    /// Plain words. Without them, each line of standard input is a query
    query: Vec<String>,
    /// Print one line for each query, with a JSON list of its hits
    #[arg(long)]
    pub(super) json: bool,
    /// The most hits for a query
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=Query::MAX_LIMIT as i64))]
    pub(super) limit: u16,
}

impl Queries {
    /// Calls `answer` with the words on the command line, or else with each line of the input.
    pub(super) async fn for_each(
        &self,
        mut answer: impl AsyncFnMut(&str) -> Result<()>,
    ) -> Result<()> {
        if !self.query.is_empty() {
            return answer(&self.query.join(" ")).await;
        }
        if io::stdin().is_terminal() {
            output::warn("Type one query a line. Ctrl-D ends.");
        }
        for (number, line) in (1..).zip(io::stdin().lines()) {
            answer(&line.with_context(|| format!("line {number} of the input"))?).await?;
        }
        Ok(())
    }
}

/// Returns a hit's score with four decimals.
pub(super) fn rounded(score: f32) -> Value {
    ((f64::from(score) * 1e4).round() / 1e4).into()
}
