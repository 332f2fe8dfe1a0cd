//! The `message` tool of an errand, which writes to other chats since it has none of its own.

use async_trait::async_trait;
use claw_protocol::{
    Address,
    reply::is_no_reply,
    tool::{Caller, Tool, ToolError, ToolSpec, arguments},
};
use claw_store::{Batch, Cause, Followup, Grant};
use serde_json::Value;

use super::Errand;
use crate::{
    journal::placeholder_event,
    outbound::sanitise,
    tools::{MAX_MESSAGES_PER_TURN, MESSAGE_SPEC, MessageArguments, ToolContext},
};

pub(super) struct Message<'a> {
    pub(super) context: &'a ToolContext<'a>,
    pub(super) errand: &'a dyn Errand,
}

#[async_trait]
impl Tool for Message<'_> {
    fn spec(&self) -> &ToolSpec {
        &MESSAGE_SPEC
    }

    /// Queues the words in the lane of their chat. They then enter its conversation in order, and pass its hooks.
    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let MessageArguments { text, to, files } = arguments(given)?;
        let turn = self.context.turn;
        let address = self.recipient(to.as_deref())?;
        let text = sanitise(turn.setup, &text);
        if text.is_empty() || is_no_reply(&text) || !files.is_empty() {
            return Err(ToolError::new("give a text, and no files"));
        }
        self.errand.may_speak(address, &text).await.map_err(ToolError::new)?;

        let agent = &turn.agent.config.id;
        let event = placeholder_event(agent, address.clone(), turn.job.id, turn.journal.now());
        let remark = Followup::new(turn.job.id, Cause::Remark, text, Grant::default());
        let mut batch = Batch::default();
        batch.accept(turn.journal.new_followup(agent, event.into(), remark), Vec::new());
        self.context.commit_with_result(batch);
        Ok("Queued for the chat.".into())
    }

    fn max_calls_per_turn(&self) -> Option<usize> {
        Some(MAX_MESSAGES_PER_TURN)
    }
}

impl Message<'_> {
    /// Returns the chat that `to` names. It may be left out if the errand can write to only one.
    fn recipient(&self, to: Option<&str>) -> Result<&Address, ToolError> {
        let allowed = self.errand.speak_to();
        let address = match (to, allowed) {
            (None, [only]) => Some(only),
            _ => allowed.iter().find(|address| to == Some(&address.to_string())),
        };
        address.ok_or_else(|| {
            let names: Vec<_> = allowed.iter().map(ToString::to_string).collect();
            ToolError::new(format!("`to` must be one of {names:?}"))
        })
    }
}
