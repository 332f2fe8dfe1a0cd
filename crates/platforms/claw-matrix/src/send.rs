//! Sends messages, edits and reactions. Each goes under a transaction id, so the homeserver drops a repeat.

use std::time::Duration;

use async_trait::async_trait;
use claw_adapter::{Failure, result_line, sole_attachment};
use claw_protocol::{
    Chat, Draft, Emoji, MessageId,
    adapter::{CallError, Cards, Previews, Reactions},
};
use claw_transport::http::{Method, Url};
use serde_json::{Value, json};

use crate::{account::Account, render};

const MESSAGE: &str = "m.room.message";
/// How much of an edit is repeated for clients that do not know edits.
const FALLBACK_CHARS: usize = 200;

impl Account {
    pub(crate) async fn deliver(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<MessageId, Failure> {
        let room = self.room_for(chat).await.map_err(|failure| match failure.is_unconfirmed() {
            true => Failure::Unavailable(failure.to_string()),
            false => failure,
        })?;
        let mut content = match sole_attachment(draft)? {
            Some(media) => self.api.upload(media).await.map_err(Failure::before_send)?,
            None => render::content(draft, None),
        };
        if let Some(preview) = draft.replaces.as_ref().filter(|_| content["msgtype"] == "m.text") {
            let url = self.send_url(&room, MESSAGE, &format!("edit-{key}"));
            match self.api.call(Method::PUT, &url, &edit(preview, &content)).await {
                Err(failure @ Failure::Refused { .. }) => {
                    tracing::warn!(account = %self.id, "a preview could not be edited, so its answer is sent anew: {failure}");
                }
                result => return result.map(|_| preview.clone()),
            }
        }
        if let Some(relation) = relation(chat, draft) {
            content["m.relates_to"] = relation;
        }
        let answer =
            self.api.call(Method::PUT, &self.send_url(&room, MESSAGE, key), &content).await?;
        let id = answer["event_id"].as_str().ok_or_else(|| {
            Failure::Unconfirmed("the homeserver's answer has no event_id".into())
        })?;
        Ok(id.into())
    }

    fn send_url(&self, room: &str, kind: &str, transaction: &str) -> Url {
        self.api.url("rooms/{}/send/{}/{}", &[room, kind, transaction])
    }

    /// Sends an event that no part of the outbox stands for.
    async fn send_event(&self, chat: &Chat, kind: &str, content: &Value) -> Result<(), Failure> {
        let url = self.send_url(&self.room_for(chat).await?, kind, &new_transaction());
        self.api.patiently(Method::PUT, &url, content).await.map(drop)
    }
}

#[async_trait]
impl Reactions for Account {
    async fn react(
        &self,
        chat: &Chat,
        message: &MessageId,
        emoji: &Emoji,
    ) -> Result<(), CallError> {
        let content = json!({ "m.relates_to": { "rel_type": "m.annotation", "event_id": message, "key": emoji } });
        match self.send_event(chat, "m.reaction", &content).await {
            Err(failure) if failure.code() == "M_DUPLICATE_ANNOTATION" => Ok(()),
            result => Ok(result?),
        }
    }
}

#[async_trait]
impl Cards for Account {
    async fn close(
        &self,
        chat: &Chat,
        message: &MessageId,
        draft: &Draft,
        result: &str,
    ) -> Result<(), CallError> {
        let content = render::content(draft, Some(&result_line(result)));
        Ok(self.send_event(chat, MESSAGE, &edit(message, &content)).await?)
    }
}

#[async_trait]
impl Previews for Account {
    /// Synapse allows an account a message in five seconds, after a burst of ten.
    fn interval(&self) -> Duration {
        Duration::from_secs(3)
    }

    async fn show(&self, chat: &Chat, draft: &Draft, key: &str) -> Result<MessageId, CallError> {
        let Some(preview) = &draft.replaces else {
            return Ok(self.deliver(chat, draft, &format!("preview-{key}")).await?);
        };
        self.send_event(chat, MESSAGE, &edit(preview, &render::content(draft, None))).await?;
        Ok(preview.clone())
    }

    async fn retract(&self, chat: &Chat, preview: &MessageId) -> Result<(), CallError> {
        let room = self.room_for(chat).await?;
        let url =
            self.api.url("rooms/{}/redact/{}/{}", &[&room, preview.as_str(), &new_transaction()]);
        Ok(self.api.patiently(Method::PUT, &url, &json!({})).await.map(drop)?)
    }
}

/// Returns what puts a message into its thread, and makes it a reply.
fn relation(chat: &Chat, draft: &Draft) -> Option<Value> {
    let Some(root) = &chat.thread else {
        return draft
            .quote
            .as_ref()
            .map(|quoted| json!({ "m.in_reply_to": { "event_id": quoted } }));
    };
    // A client that knows no threads shows it as a reply to this.
    let earlier =
        draft.quote.as_ref().or(draft.origin.as_ref()).map_or(root.as_str(), MessageId::as_str);
    Some(json!({
        "rel_type": "m.thread",
        "event_id": root,
        "is_falling_back": draft.quote.is_none(),
        "m.in_reply_to": { "event_id": earlier },
    }))
}

/// Returns the content of an edit that gives `message` the content `new`. The edit itself notifies nobody.
fn edit(message: &MessageId, new: &Value) -> Value {
    json!({
        "msgtype": "m.text",
        "body": format!("* {:.FALLBACK_CHARS$}", new["body"].as_str().unwrap_or_default()),
        "m.mentions": {},
        "m.new_content": new,
        "m.relates_to": { "rel_type": "m.replace", "event_id": message },
    })
}

fn new_transaction() -> String {
    format!("{:032x}", fastrand::u128(..))
}
