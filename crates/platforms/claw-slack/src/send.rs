//! Posting and editing messages.

use std::time::Duration;

use async_trait::async_trait;
use claw_adapter::Failure;
use claw_protocol::{
    Chat, Draft, MessageId, Segment,
    adapter::{CallError, Previews, SendError},
};
use serde_json::{Value, json};

use crate::{account::Account, api::required, content};

/// The digest that previews carry. It matches no draft, so a preview is never taken for a sent answer.
const PREVIEW_DIGEST: &str = "preview";

/// Returns whether Slack has refused a message because of its blocks.
pub(crate) fn are_blocks_refused(failure: &Failure) -> bool {
    matches!(failure.code(), "invalid_blocks" | "msg_blocks_too_long")
}

impl Account {
    /// Sends `draft`, as an edit of its preview if it has one. A file has no message id to return.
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
            match self.post_or_edit(chat, Some(preview), content::formatted(draft), &digest).await {
                Err(failure @ Failure::Refused { .. }) => {
                    tracing::warn!(account = %self.id, %failure, "a preview could not be edited, so the answer is posted anew");
                }
                edited => return Ok(Some(edited?)),
            }
        }
        let id = match self.post_or_edit(chat, None, content::formatted(draft), &digest).await {
            Err(failure) if are_blocks_refused(&failure) => {
                tracing::warn!(account = %self.id, %failure, "a message is sent as plain text");
                self.post_or_edit(chat, None, content::plain(draft), &digest).await?
            }
            posted => posted?,
        };
        Ok(Some(id))
    }

    /// Posts `content` as a new message. If `edited` is given, that message's content is replaced instead.
    pub(crate) async fn post_or_edit(
        &self,
        chat: &Chat,
        edited: Option<&MessageId>,
        mut content: Value,
        digest: &str,
    ) -> Result<MessageId, Failure> {
        content["channel"] = json!(chat.id);
        // By default, an edit turns a plain `@name` into a ping.
        content["parse"] = "none".into();
        content["metadata"] =
            json!({ "event_type": "claw_message", "event_payload": { "digest": digest } });
        let method = if let Some(ts) = edited {
            content["ts"] = json!(ts);
            "chat.update"
        } else {
            content["thread_ts"] = json!(chat.thread);
            // To unfurl a link, Slack would fetch any address that a model writes, with any data that is in its query.
            content["unfurl_links"] = false.into();
            content["unfurl_media"] = false.into();
            "chat.postMessage"
        };
        let answer = self.api.call(method, &content).await?;
        Ok(required(&answer, "ts")?.into())
    }
}

#[async_trait]
impl Previews for Account {
    /// All of a workspace's chats share about 50 edits a minute.
    fn interval(&self) -> Duration {
        Duration::from_secs(3)
    }

    async fn show(&self, chat: &Chat, draft: &Draft, _: &str) -> Result<MessageId, CallError> {
        let content = content::formatted(draft);
        Ok(self.post_or_edit(chat, draft.replaces.as_ref(), content, PREVIEW_DIGEST).await?)
    }

    async fn retract(&self, chat: &Chat, preview: &MessageId) -> Result<(), CallError> {
        match self.api.call("chat.delete", &json!({ "channel": chat.id, "ts": preview })).await {
            Err(failure) if failure.code() != "message_not_found" => Err(failure.into()),
            _ => Ok(()),
        }
    }
}
