//! `spawn`: hands a task to a subagent.

use async_trait::async_trait;
use claw_protocol::tool::{ToolError, ToolSpec};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Handler, parse};
use crate::{subagent, turn::Scope};

pub(super) struct Spawn(ToolSpec);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// All that it needs to know: it sees nothing else
    task: String,
}

impl Spawn {
    pub(super) fn new() -> Self {
        Self(ToolSpec::of::<Arguments>(
            "spawn",
            "Give a long task to a subagent, which works in the background and reports to you.",
        ))
    }
}

#[async_trait]
impl Handler for Spawn {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        batch: &mut Batch,
    ) -> Result<String, ToolError> {
        let Arguments { task } = parse(arguments)?;
        if task.trim().is_empty() {
            return Err(ToolError::new("the task is empty"));
        }
        subagent::start(scope, &task, batch).await.map_err(ToolError::new)
    }
}
