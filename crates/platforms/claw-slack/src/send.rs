//! Posting and editing messages.

use std::time::Duration;

use async_trait::async_trait;
use claw_protocol::{
    Chat, Draft, MessageId, Segment,
    adapter::{CallError, Previews, SendError},
};
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Failure, required},
    content,
};

/// A preview's digest, which matches no draft.
const PREVIEW: &str = "preview";

impl Account {
    pub(crate) async fn deliver(
        &self,
        chat: &Chat,
        draft: &Draft,
    ) -> Result<Option<MessageId>, SendError> {
        match draft.segments.as_slice() {
            [Segment::Media(media)] => return self.upload(chat, media).await.map(|()| None),
            mixed if mixed.iter().any(|segment| matches!(segment, Segment::Media(_))) => {
                return Err(SendError::Refused(
                    "an attachment must be alone in its message".into(),
                ));
            }
            _ => {}
        }
        let digest = content::digest(draft);
        if let Some(preview) = &draft.replaces {
            match self.write(chat, Some(preview), content::formatted(draft), &digest).await {
                Err(failure @ Failure::Refused { .. }) => {
                    tracing::warn!(account = %self.id, %failure, "a preview could not be edited, so the answer is posted anew");
                }
                edited => return Ok(Some(edited?)),
            }
        }
        Ok(Some(match self.write(chat, None, content::formatted(draft), &digest).await {
            Err(failure) if matches!(failure.code(), "invalid_blocks" | "msg_blocks_too_long") => {
                tracing::warn!(account = %self.id, %failure, "a message is sent as plain text");
                self.write(chat, None, content::plain(draft), &digest).await?
            }
            posted => posted?,
        }))
    }

    /// Posts `content`, or makes it that of the message `edited`.
    async fn write(
        &self,
        chat: &Chat,
        edited: Option<&MessageId>,
        mut content: Value,
        digest: &str,
    ) -> Result<MessageId, Failure> {
        content["channel"] = json!(chat.id);
        // An edit would by default make a ping of a plain `@name`.
        content["parse"] = "none".into();
        content["metadata"] =
            json!({ "event_type": "claw_message", "event_payload": { "digest": digest } });
        let method = if let Some(ts) = edited {
            content["ts"] = json!(ts);
            "chat.update"
        } else {
            content["thread_ts"] = json!(chat.thread);
            // Slack would fetch any address that a model writes, with whatever it has put in the query.
            content["unfurl_links"] = false.into();
            content["unfurl_media"] = false.into();
            "chat.postMessage"
        };
        Ok(required(&self.api.call(method, &content).await?, "ts")?.into())
    }
}

#[async_trait]
impl Previews for Account {
    /// All of a workspace's chats share about 50 edits a minute.
    fn interval(&self) -> Duration {
        Duration::from_secs(3)
    }

    async fn show(&self, chat: &Chat, draft: &Draft, _: &str) -> Result<MessageId, CallError> {
        Ok(self.write(chat, draft.replaces.as_ref(), content::formatted(draft), PREVIEW).await?)
    }

    async fn retract(&self, chat: &Chat, preview: &MessageId) -> Result<(), CallError> {
        match self.api.call("chat.delete", &json!({ "channel": chat.id, "ts": preview })).await {
            Err(failure) if failure.code() != "message_not_found" => Err(failure.into()),
            _ => Ok(()),
        }
    }
}
