//! Previews, as WeCom's streams: replies that can be rewritten until they are finished or six minutes old.

use std::time::Duration;

use async_trait::async_trait;
use claw_protocol::{
    Chat, Draft, MessageId,
    adapter::{CallError, Previews, SendError},
};
use serde_json::{Value, json};

use crate::{
    account::Account,
    calls::{Failure, ReplyTo},
    limits::PREVIEW_INTERVAL,
    lock,
    send::{content, markdown},
};

/// WeCom cannot delete a message, so this takes the place of a retracted preview.
const RETRACTED: &str = "(no answer)";

pub(crate) struct Stream {
    /// `None` once it can no longer be rewritten.
    to: Option<ReplyTo>,
    /// Why the answer may be out already. The gateway takes a send that replaces a preview to be safe to repeat.
    doubt: Option<String>,
}

pub(crate) fn frame(id: &str, content: &str, finish: bool) -> Value {
    json!({ "msgtype": "stream", "stream": { "id": id, "content": content, "finish": finish } })
}

#[async_trait]
impl Previews for Account {
    fn interval(&self) -> Duration {
        PREVIEW_INTERVAL
    }

    async fn show(&self, chat: &Chat, draft: &Draft, key: &str) -> Result<MessageId, CallError> {
        let text = content(draft).map_err(CallError::Failed)?;
        let id = draft.replaces.clone().unwrap_or_else(|| key.into());
        if draft.replaces.is_none() {
            let to = self.reply_to(chat, draft).ok_or_else(|| {
                CallError::Failed("WeCom streams only replies to a recent message".into())
            })?;
            lock(&self.streams).insert(id.clone(), Stream { to: Some(to), doubt: None });
        }
        self.rewrite(&id, &text, false).await.ok_or_else(closed)??;
        Ok(id)
    }

    async fn retract(&self, _: &Chat, preview: &MessageId) -> Result<(), CallError> {
        Ok(self.rewrite(preview, RETRACTED, true).await.ok_or_else(closed)??)
    }
}

impl Account {
    /// Makes `text` the last form of `preview`, or posts it as a new message if that stream has closed.
    pub(crate) async fn finish(
        &self,
        chat: &Chat,
        preview: &MessageId,
        text: &str,
    ) -> Result<Option<MessageId>, SendError> {
        let doubt = lock(&self.streams).get(preview).and_then(|stream| stream.doubt.clone());
        let error = match (self.rewrite(preview, text, true).await, doubt) {
            (Some(Ok(())), _) => return Ok(Some(preview.clone())),
            (_, Some(why)) => return Err(SendError::Unconfirmed(why)),
            (Some(Err(failure)), None) if !failure.needs_new_message() => failure.into(),
            (_, None) => match self.push(chat, markdown(text)).await {
                Ok(()) => return Ok(None),
                Err(failure) => failure.into(),
            },
        };
        if let SendError::Unconfirmed(why) = &error {
            let mut streams = lock(&self.streams);
            let to = streams.remove(preview).and_then(|stream| stream.to);
            streams.insert(preview.clone(), Stream { to, doubt: Some(why.clone()) });
        }
        Err(error)
    }

    /// Returns `None` if the stream is known to be closed.
    async fn rewrite(
        &self,
        id: &MessageId,
        text: &str,
        finish: bool,
    ) -> Option<Result<(), Failure>> {
        let to = lock(&self.streams).get(id)?.to.clone()?;
        let outcome = self.calls.reply(&to, &frame(id.as_str(), text, finish)).await;
        if outcome.as_ref().map_or_else(Failure::needs_new_message, |()| finish)
            && let Some(stream) = lock(&self.streams).get_mut(id)
        {
            stream.to = None;
        }
        Some(outcome)
    }
}

fn closed() -> CallError {
    CallError::Failed("the preview can no longer be changed".into())
}
