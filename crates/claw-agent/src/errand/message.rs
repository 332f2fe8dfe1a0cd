//! The `message` tool of an errand, which writes to other chats since it has none of its own.

use async_trait::async_trait;
use claw_protocol::{
    Address,
    reply::is_no_reply,
    tool::{Caller, Tool, ToolError, ToolSpec, arguments},
};
use claw_store::Batch;
use serde_json::{Value, json};

use super::Errand;
use crate::{
    outbound::sanitise,
    tools::{MAX_MESSAGES_PER_TURN, MessageArguments, ToolContext},
};

pub(super) struct Message<'a> {
    context: &'a ToolContext<'a>,
    errand: &'a dyn Errand,
    spec: ToolSpec,
}

#[async_trait]
impl Tool for Message<'_> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// Queues the words in the lane of their chat. They then enter its conversation in order, and pass its hooks.
    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let MessageArguments { text, to, files, voice } = arguments(given)?;
        let turn = self.context.turn;
        let address = self.recipient(to.as_deref())?;
        let text = sanitise(turn.setup, &text);
        if text.is_empty() || is_no_reply(&text) || !files.is_empty() || voice {
            return Err(ToolError::new("give a text, and no files or voice"));
        }
        self.errand.may_speak(address, &text).await.map_err(ToolError::new)?;

        let remark = turn.journal.new_remark(&turn.agent.config.id, address, turn.job.id, text);
        let mut batch = Batch::default();
        batch.accept(remark, Vec::new());
        self.context.commit_with_result(batch);
        Ok("Queued for the chat.".into())
    }

    fn max_calls_per_turn(&self) -> Option<usize> {
        Some(MAX_MESSAGES_PER_TURN)
    }
}

impl<'a> Message<'a> {
    pub(super) fn new(context: &'a ToolContext<'a>, errand: &'a dyn Errand) -> Self {
        let chats: Vec<_> = errand.speak_to().iter().map(ToString::to_string).collect();
        let mut parameters = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
        if chats.len() > 1 {
            parameters["properties"]["to"] = json!({ "type": "string", "enum": chats });
            parameters["required"] = json!(["text", "to"]);
        }
        let description = match &chats[..] {
            [] => "Write to a chat. You have none at present, so this fails.".into(),
            [only] => format!("Write to {only}. Nobody sees anything else that you say."),
            _ => "Write to a chat. Nobody sees anything else that you say.".into(),
        };
        Self { context, errand, spec: ToolSpec::new("message", description, parameters) }
    }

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
