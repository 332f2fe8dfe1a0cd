//! The tools that act on the engine itself, and the one interface that a turn has to those and all others.

mod ask;
mod cron;
mod memory;
mod message;
mod react;
mod read_skill;
mod spawn;

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec};
use claw_store::Batch;
use serde::de::DeserializeOwned;

use crate::turn::Scope;

/// The names of the tools that the engine brings itself.
pub const BUILT_IN_TOOLS: &[&str] =
    &["ask", "react", "message", "recall", "remember", "read_skill", "spawn", "cron"];

#[async_trait]
pub(crate) trait Handler: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    /// Runs one call. What it adds to `batch` commits with its result, and only if it succeeds.
    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        batch: &mut Batch,
    ) -> Result<String, ToolError>;

    fn is_read_only(&self) -> bool {
        false
    }

    /// Returns how many calls may succeed in one turn.
    fn calls_per_turn(&self) -> usize {
        usize::MAX
    }

    /// Returns whether the tool can work in this turn at all.
    fn is_usable(&self, _: Scope<'_>) -> bool {
        true
    }
}

pub(crate) fn built_in() -> Vec<Arc<dyn Handler>> {
    vec![
        Arc::new(ask::Ask::new()),
        Arc::new(react::React::new()),
        Arc::new(message::Message::new()),
        Arc::new(memory::Recall::new()),
        Arc::new(memory::Remember::new()),
        Arc::new(read_skill::ReadSkill::new()),
        Arc::new(spawn::Spawn::new()),
        Arc::new(cron::Cron::new()),
    ]
}

/// Reads a call's arguments, with an error that tells the model what to mend.
pub(crate) fn parse<A: DeserializeOwned>(arguments: &str) -> Result<A, ToolError> {
    serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments }).map_err(
        |error| match error.is_data() {
            true => ToolError::new(format!("bad arguments: {error}")),
            false => ToolError::new(format!("the arguments are not valid JSON: {error}")),
        },
    )
}

#[async_trait]
impl Handler for Arc<dyn Tool> {
    fn spec(&self) -> &ToolSpec {
        Tool::spec(&**self)
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        _: &mut Batch,
    ) -> Result<String, ToolError> {
        let event = &scope.job.event;
        let caller = Caller::new(
            scope.agent.config.id.clone(),
            event.address.clone(),
            event.sender.clone(),
            scope.agent.config.workspace.clone(),
        );
        Tool::call(&**self, parse(arguments)?, &caller).await
    }

    fn is_read_only(&self) -> bool {
        Tool::is_read_only(&**self)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_list_of_names_is_current() {
        assert!(super::built_in().iter().map(|tool| &tool.spec().name).eq(super::BUILT_IN_TOOLS));
    }
}
