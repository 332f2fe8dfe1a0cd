//! `react`: puts an emoji on a message of this chat.

use async_trait::async_trait;
use claw_protocol::{
    MessageId,
    tool::{ToolError, ToolSpec},
};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Handler, parse};
use crate::{
    cluster::relay::{self, Call},
    turn::Scope,
};

pub(super) struct React(ToolSpec);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    emoji: String,
    /// Default: the message you are answering
    #[schemars(with = "Option<String>")]
    message_id: Option<MessageId>,
}

impl React {
    pub(super) fn new() -> Self {
        Self(ToolSpec::of::<Arguments>("react", "Put an emoji reaction on a message."))
    }
}

#[async_trait]
impl Handler for React {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        _: &mut Batch,
    ) -> Result<String, ToolError> {
        let (Arguments { emoji, message_id }, event) = (parse(arguments)?, &scope.job.event);
        let (address, message) =
            (&event.address, message_id.as_ref().unwrap_or(event.message_id()));
        // On some platforms an id names a message in any chat.
        let key = address.message(message.clone());
        let is_here = message == event.message_id()
            || event
                .message()
                .and_then(|it| it.quote.as_ref())
                .is_some_and(|quote| quote.id == *message)
            || scope.core.store.received(&key).await.map_err(ToolError::new)?.is_some()
            || scope.core.store.sent(&key).await.map_err(ToolError::new)?.is_some();
        if !is_here {
            return Err(ToolError::new("there is no such message in this chat"));
        }
        if scope.account.policy.dry_run {
            tracing::info!(%message, "would react with {emoji}");
        } else {
            let call = Call::React(message.clone(), emoji.as_str().into());
            let answer = relay::call(scope.core, scope.account, &address.chat, call).await;
            answer.error.map_or(Ok(()), |error| Err(ToolError::new(error)))?;
        }
        Ok("Done.".into())
    }

    fn is_usable(&self, scope: Scope<'_>) -> bool {
        scope.account.adapter.reactions(&scope.job.event.address.chat).is_some()
    }
}
