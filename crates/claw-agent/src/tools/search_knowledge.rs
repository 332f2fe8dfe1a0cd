//! `search_knowledge`: searches the agent's folders of documents.

use std::{fmt::Write as _, sync::LazyLock};

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;
use crate::failure::with_causes;

/// The most passages in one result.
const MAX_HITS: usize = 6;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>(
        "search_knowledge",
        "Search your library of documents. When you answer from it, name the file.",
    )
});

pub(super) struct SearchKnowledge<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: String,
}

#[async_trait]
impl Tool for SearchKnowledge<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    // Writing to a string cannot fail, so the results of `write!` are dropped.
    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { query } = arguments(given)?;
        let ToolContext { turn, indexer, .. } = self.0;
        let library = indexer.library(turn.setup, turn.agent);
        let gaps = indexer.catch_up(&library).await;
        let found = library.search(&query, MAX_HITS).await;
        let found = found.map_err(|error| ToolError::new(with_causes(&error)))?;

        let mut result = String::new();
        for hit in &found.hits {
            _ = write!(result, "[{}]\n{}\n\n", hit.source(), hit.text);
        }
        if found.hits.is_empty() {
            result.push_str("Nothing was found.\n");
        }
        if let Some(error) = &found.embedder_error {
            turn.warn(&format!("knowledge was searched by words alone: {error}"));
        }
        for gap in gaps {
            turn.note(&gap);
            _ = writeln!(result, "[{gap}]");
        }
        Ok(result.trim_end().to_owned())
    }

    fn is_read_only(&self) -> bool {
        true
    }
}
