//! `react`: puts an emoji on a message of this chat.

use std::sync::LazyLock;

use async_trait::async_trait;
use claw_protocol::{
    MessageId,
    tool::{Caller, Tool, ToolError, ToolSpec, arguments},
};
use claw_store::StoreError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;

static SPEC: LazyLock<ToolSpec> =
    LazyLock::new(|| ToolSpec::of::<Arguments>("react", "Put an emoji reaction on a message."));

pub(super) struct React<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    emoji: String,
    /// Default: the message that led to this turn
    #[schemars(with = "Option<String>")]
    message_id: Option<MessageId>,
}

#[async_trait]
impl Tool for React<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { emoji, message_id } = arguments(given)?;
        let turn = self.0.turn;
        let message = message_id.as_ref().unwrap_or(turn.job.event.message_id());
        // On some platforms an id names a message in any chat.
        if !self.is_in_this_chat(message).await.map_err(ToolError::new)? {
            return Err(ToolError::new("there is no such message in this chat"));
        }
        let emoji = emoji.as_str().into();
        let reacted = self.0.outbound.react(turn.account, &turn.address().chat, message, &emoji);
        reacted.await.map_err(ToolError::new)?;
        Ok("Done.".into())
    }
}

impl React<'_> {
    async fn is_in_this_chat(&self, message: &MessageId) -> Result<bool, StoreError> {
        let turn = self.0.turn;
        let event = &turn.job.event;
        let quote = event.message().and_then(|own| own.quote.as_ref());
        if message == event.message_id() || quote.is_some_and(|quote| quote.id == *message) {
            return Ok(true);
        }
        let store = &turn.journal.store;
        let key = event.address.message(message.clone());
        Ok(store.received(&key).await?.is_some() || store.sent(&key).await?.is_some())
    }
}
