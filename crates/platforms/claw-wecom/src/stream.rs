//! Previews, which are built on WeCom's streams. A stream is a reply that can be rewritten until it is finished or six
//! minutes old.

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

/// The state of one preview.
pub(crate) struct Stream {
    /// The message that the stream replies to, or `None` once the stream can no longer be rewritten.
    to: Option<ReplyTo>,
    /// Set if the answer may have been posted already, to the reason why that is not known. The gateway assumes that a
    /// send which replaces a preview is safe to repeat, so this keeps a retry from posting the answer twice.
    unconfirmed: Option<String>,
}

/// Returns the body that sets the content of the stream `id`.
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
            lock(&self.streams).insert(id.clone(), Stream { to: Some(to), unconfirmed: None });
        }
        self.rewrite(&id, &text, false).await.ok_or_else(closed)??;
        Ok(id)
    }

    async fn retract(&self, _: &Chat, preview: &MessageId) -> Result<(), CallError> {
        Ok(self.rewrite(preview, RETRACTED, true).await.ok_or_else(closed)??)
    }
}

impl Account {
    /// Replaces `preview` with its final `text`, or posts that as a new message if the stream has closed.
    pub(crate) async fn finish_preview(
        &self,
        chat: &Chat,
        preview: &MessageId,
        text: &str,
    ) -> Result<Option<MessageId>, SendError> {
        let unconfirmed =
            lock(&self.streams).get(preview).and_then(|stream| stream.unconfirmed.clone());
        let error = match (self.rewrite(preview, text, true).await, unconfirmed) {
            (Some(Ok(())), _) => return Ok(Some(preview.clone())),
            (_, Some(why)) => return Err(SendError::Unconfirmed(why)),
            (Some(Err(failure)), None) if !failure.needs_new_message() => failure.into(),
            (_, None) => match self.send_proactively(chat, markdown(text)).await {
                Ok(()) => return Ok(None),
                Err(failure) => failure.into(),
            },
        };
        if let SendError::Unconfirmed(why) = &error {
            let mut streams = lock(&self.streams);
            let to = streams.remove(preview).and_then(|stream| stream.to);
            streams.insert(preview.clone(), Stream { to, unconfirmed: Some(why.clone()) });
        }
        Err(error)
    }

    /// Sets the text of a stream, and closes the stream if `finish` is set. Returns `None` if it is known to be closed
    /// already.
    async fn rewrite(
        &self,
        id: &MessageId,
        text: &str,
        finish: bool,
    ) -> Option<Result<(), Failure>> {
        let to = lock(&self.streams).get(id)?.to.clone()?;
        let outcome = self.calls.reply(&to, &frame(id.as_str(), text, finish)).await;
        let is_closed = match &outcome {
            Ok(()) => finish,
            Err(failure) => failure.needs_new_message(),
        };
        if is_closed && let Some(stream) = lock(&self.streams).get_mut(id) {
            stream.to = None;
        }
        Some(outcome)
    }
}

fn closed() -> CallError {
    CallError::Failed("the preview can no longer be changed".into())
}
