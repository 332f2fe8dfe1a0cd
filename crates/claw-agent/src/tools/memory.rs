//! `recall` and `remember`.

use std::sync::LazyLock;

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;
use crate::memory::Search;

/// The most memories that one search returns.
const MAX_HITS: usize = 12;
/// The most bytes in one fact, and the most facts in one turn.
const MAX_FACT_BYTES: usize = 1000;
const MAX_FACTS_PER_TURN: usize = 10;

static RECALL: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Query>(
        "recall",
        "Search earlier conversations and your notes, by words, names or dates.",
    )
});
static REMEMBER: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Fact>(
        "remember",
        "Write one lasting fact in your notebook. Say whom it is about.",
    )
});

pub(super) struct Recall<'a>(pub(super) &'a ToolContext<'a>);
pub(crate) struct Remember<'a>(pub(crate) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Query {
    query: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fact {
    text: String,
}

#[async_trait]
impl Tool for Recall<'_> {
    fn spec(&self) -> &ToolSpec {
        &RECALL
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Query { query } = arguments(given)?;
        let turn = self.0.turn;
        let search = Search {
            text: &query,
            limit: MAX_HITS,
            since: turn.job.received_at(),
            has_floor: false,
        };
        let found = self.0.memories.search(turn, search, |_| false).await;
        let mut result = found.lines;
        if result.is_empty() {
            result.push_str("Nothing was found.\n");
        }
        if !found.problems.is_empty() {
            result.push_str("A part of your memory could not be searched.");
        }
        Ok(result)
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

#[async_trait]
impl Tool for Remember<'_> {
    fn spec(&self) -> &ToolSpec {
        &REMEMBER
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Fact { text } = arguments(given)?;
        let turn = self.0.turn;
        let fact = turn.setup.masker.mask(&text).split_whitespace().collect::<Vec<_>>().join(" ");
        if fact.is_empty() || fact.len() > MAX_FACT_BYTES {
            return Err(ToolError::new(format!("give from 1 to {MAX_FACT_BYTES} bytes of text")));
        }
        let result = match self.0.memories.write_fact(turn, fact).await.map_err(ToolError::new)? {
            true => "Written down.",
            false => "Your notebook is full, so it went into your history, where recall finds it.",
        };
        Ok(result.into())
    }

    fn max_calls_per_turn(&self) -> Option<usize> {
        Some(MAX_FACTS_PER_TURN)
    }
}
