//! `spawn`: hands a task to a subagent.

use std::sync::LazyLock;

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;
use crate::handover;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>(
        "spawn",
        "Give a long task to a subagent, which works in the background and reports to you.",
    )
});

pub(super) struct Spawn<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// All that it needs to know: it is not shown this conversation
    task: String,
}

#[async_trait]
impl Tool for Spawn<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { task } = arguments(given)?;
        if task.trim().is_empty() {
            return Err(ToolError::new("the task is empty"));
        }
        let ToolContext { turn, dispatch, rights, .. } = self.0;
        let mut batch = Batch::default();
        let id = handover::spawn(*turn, *dispatch, &task, rights.grant(), &mut batch).await?;
        self.0.commit_with_result(batch);
        Ok(format!("Task {id} has started. Its report will come as a message; do not wait for it."))
    }
}
