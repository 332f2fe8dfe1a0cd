//! `recall` and `remember`.

use async_trait::async_trait;
use claw_memory::Notebook;
use claw_protocol::tool::{ToolError, ToolSpec};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Handler, parse};
use crate::{
    memory::{blocking, recall},
    turn::Scope,
};

const HITS: usize = 12;
/// The most bytes in one thing to remember.
const MAX_BYTES: usize = 1000;

pub(super) struct Recall(ToolSpec);
pub(super) struct Remember(ToolSpec);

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

impl Recall {
    pub(super) fn new() -> Self {
        Self(ToolSpec::of::<Query>(
            "recall",
            "Search earlier conversations and your notes, by words, names or dates.",
        ))
    }
}

impl Remember {
    pub(super) fn new() -> Self {
        Self(ToolSpec::of::<Fact>(
            "remember",
            "Write one lasting fact in your notebook. Say whom it is about.",
        ))
    }
}

#[async_trait]
impl Handler for Recall {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        _: &mut Batch,
    ) -> Result<String, ToolError> {
        let Query { query } = parse(arguments)?;
        let found =
            recall::search(scope, &query, HITS, Some(scope.job.received_at()), |_| false).await;
        let lines = if found.lines.is_empty() { "Nothing was found.\n" } else { &found.lines };
        Ok(format!(
            "{lines}{}",
            if found.problems.is_empty() {
                ""
            } else {
                "A part of your memory could not be searched."
            }
        ))
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

#[async_trait]
impl Handler for Remember {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        _: &mut Batch,
    ) -> Result<String, ToolError> {
        let Fact { text } = parse(arguments)?;
        let text = scope.setup.masker.mask(&text).split_whitespace().collect::<Vec<_>>().join(" ");
        if text.is_empty() || text.len() > MAX_BYTES {
            return Err(ToolError::new(format!("give from 1 to {MAX_BYTES} bytes of text")));
        }
        let notebook = Notebook::new(&scope.agent.config.workspace, &scope.memory_scope());
        let (id, time) =
            (scope.core.next_id().to_string(), scope.zone.to_datetime(scope.core.clock.now()));
        let _pen = crate::memory::pen(scope.core).await;
        let is_in_view = blocking(move || {
            notebook.append(&id, time, &text)?;
            let old = notebook.read()?;
            let new = format!("{}\n- {text}\n", old.trim_end());
            Ok(old.contains(&text)
                || new.len() <= Notebook::MAX_BYTES && notebook.replace(&old, new.trim_start())?)
        });
        Ok(match is_in_view.await.map_err(ToolError::new)? {
            true => "Written down.".into(),
            false => {
                "Your notebook is full, so it went into your history, where recall finds it.".into()
            }
        })
    }

    fn calls_per_turn(&self) -> usize {
        10
    }
}
