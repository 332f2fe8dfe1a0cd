//! `delegate`: hands a task to another agent.

use std::fmt::Write as _;

use async_trait::async_trait;
use claw_protocol::{
    AgentId,
    tool::{Caller, Tool, ToolError, ToolSpec, arguments},
};
use claw_store::Batch;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ToolContext;
use crate::{handover, kind::Destination};

pub(super) struct Delegate<'a> {
    context: &'a ToolContext<'a>,
    colleagues: Vec<&'a AgentId>,
    spec: ToolSpec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    agent: AgentId,
    task: String,
}

impl<'a> Delegate<'a> {
    /// Returns `None` if the turn has no colleague to ask. A chain never returns to an agent that is in it.
    pub(super) fn new(context: &'a ToolContext<'a>) -> Option<Self> {
        let turn = context.turn;
        let askers = &context.rights.task.askers;
        let is_in_chain = |id: &AgentId| {
            *id == turn.agent.config.id || askers.iter().any(|asker| asker.session.agent() == *id)
        };
        let mut colleagues = Vec::new();
        let mut list = String::new();
        for id in turn.agent.config.delegates.iter().filter(|id| !is_in_chain(id)) {
            let Some(colleague) = turn.setup.agents.get(id) else { continue };
            colleagues.push(id);
            // Writing to a string cannot fail.
            _ = write!(list, "\n- {id}");
            list.extend(colleague.config.name.as_ref().map(|name| format!(" ({name})")));
            list.extend(colleague.config.description.as_ref().map(|text| format!(": {text}")));
        }
        if colleagues.is_empty() {
            return None;
        }
        let description = format!(
            "Give a task to a colleague, who does it with their own tools and files, and reports to you.{list}"
        );
        let parameters = json!({
            "type": "object",
            "properties": {
                "agent": { "type": "string", "enum": colleagues },
                "task": { "type": "string", "description": "All that they need to know: they are not shown this conversation" },
            },
            "required": ["agent", "task"],
            "additionalProperties": false,
        });
        Some(Self { context, colleagues, spec: ToolSpec::new("delegate", description, parameters) })
    }
}

#[async_trait]
impl Tool for Delegate<'_> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { agent, task } = arguments(given)?;
        if !self.colleagues.contains(&&agent) {
            let known = json!(self.colleagues);
            return Err(ToolError::new(format!("you can give a task only to one of {known}")));
        }
        if task.trim().is_empty() {
            return Err(ToolError::new("the task is empty"));
        }
        let ToolContext { turn, dispatch, rights, .. } = self.context;
        let mut batch = Batch::default();
        let grant = rights.grant();
        let id = handover::delegate(*turn, *dispatch, &agent, &task, grant, &mut batch).await?;
        self.context.commit_with_result(batch);
        if turn.kind.destination == Destination::Parent {
            // Its last words would be its own report, which must wait for this one.
            self.context.end_turn_to_wait();
        }
        Ok(format!("{agent} has task {id}. The report will come as a message; do not wait for it."))
    }
}
