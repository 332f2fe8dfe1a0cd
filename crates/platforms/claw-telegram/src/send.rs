//! Posting and editing messages.

use std::time::Duration;

use async_trait::async_trait;
use claw_protocol::{
    Chat, Choice, Draft, MessageId, Segment,
    adapter::{CallError, Previews},
};
use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Error, Method},
    chats::Target,
    render::{self, Text},
    wire::Sent,
};

/// A group takes 20 messages a minute, and edits are said to count.
const EDIT_INTERVAL: Duration = Duration::from_secs(3);
const BUTTONS_PER_ROW: usize = 3;
const MAX_LABEL_CHARS: usize = 40;
/// How Telegram refuses a rendering whose source it may still take.
const BAD_RENDERING: &[&str] = &["entit", "too long", "text is empty", "must be non-empty"];

#[derive(Serialize)]
struct Outgoing<'a> {
    #[serde(flatten)]
    target: Target,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<i64>,
    #[serde(flatten)]
    text: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_parameters: Option<Reply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_markup: Option<&'a Value>,
    link_preview_options: LinkPreview,
}

#[derive(Serialize)]
pub(crate) struct Reply {
    message_id: i64,
    allow_sending_without_reply: bool,
}

#[derive(Serialize)]
struct LinkPreview {
    is_disabled: bool,
}

impl Account {
    /// Posts `draft` once, following the chat if it has moved.
    pub(crate) async fn deliver(&self, chat: &Chat, draft: &Draft) -> Result<MessageId, Error> {
        let mut target = self.chats.target(chat)?;
        let mut sent = self.deliver_to(target, draft).await;
        if let Err(Error::Migrated(supergroup)) = sent {
            self.chats.migrate(target.chat_id, supergroup);
            if let Err(refused) = self.chats.save().await {
                tracing::warn!(%refused, "a group's new id is not stored yet; the next poll tries again");
            }
            target = self.chats.target(chat)?;
            sent = self.deliver_to(target, draft).await;
        }
        sent.map(|number| target.message_id(number))
    }

    async fn deliver_to(&self, target: Target, draft: &Draft) -> Result<i64, Error> {
        if let [Segment::Media(media)] = draft.segments.as_slice() {
            return Box::pin(self.upload(target, media, Reply::of(target, draft))).await;
        }
        if let Some(preview) = draft.replaces.as_ref().and_then(|id| target.number(id)) {
            match self.write(target, draft, Some(preview)).await {
                Err(error) if error.says(&["not modified"]) => return Ok(preview),
                Err(error)
                    if error.says(&[
                        "to edit not found",
                        "can't be edited",
                        "message_id_invalid",
                    ]) => {}
                edited => return edited,
            }
        }
        self.write(target, draft, None).await
    }

    /// Posts the text of `draft`, or puts it into the message `edits`.
    async fn write(&self, target: Target, draft: &Draft, edits: Option<i64>) -> Result<i64, Error> {
        let keyboard = keyboard(&draft.choices);
        let method = if edits.is_some() { Method::EditMessageText } else { Method::SendMessage };
        let mut outgoing = Outgoing {
            target,
            message_id: edits,
            text: if draft.is_literal { render::plain } else { render::html }(&draft.segments),
            reply_parameters: Reply::of(target, draft).filter(|_| edits.is_none()),
            reply_markup: keyboard.as_ref(),
            // For a preview Telegram would fetch any address that a model was talked into writing.
            link_preview_options: LinkPreview { is_disabled: true },
        };
        loop {
            match self.api.call::<Sent>(method, &outgoing).await {
                Err(error) if outgoing.text.is_html() && error.says(BAD_RENDERING) => {
                    tracing::warn!(account = %self.id, %error, "the formatting was refused; sending plain text");
                    outgoing.text = render::plain(&draft.segments);
                }
                sent => return sent.map(|sent| sent.message_id),
            }
        }
    }
}

#[async_trait]
impl Previews for Account {
    fn interval(&self) -> Duration {
        EDIT_INTERVAL
    }

    async fn show(&self, chat: &Chat, draft: &Draft, _: &str) -> Result<MessageId, CallError> {
        Ok(self.deliver(chat, draft).await?)
    }

    async fn retract(&self, chat: &Chat, preview: &MessageId) -> Result<(), CallError> {
        let target = self.chats.target(chat)?;
        let number = target
            .number(preview)
            .ok_or_else(|| CallError::Failed(format!("the chat has no message {preview}")))?;
        let arguments = json!({ "chat_id": target.chat_id, "message_id": number });
        match self.api.call::<IgnoredAny>(Method::DeleteMessage, &arguments).await {
            Err(error) if !error.says(&["to delete not found"]) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

impl Reply {
    fn of(target: Target, draft: &Draft) -> Option<Self> {
        Some(Self {
            message_id: target.number(draft.quote.as_ref()?)?,
            allow_sending_without_reply: true,
        })
    }
}

/// A button carries its emoji, so that a press means the same after a restart.
fn keyboard(choices: &[Choice]) -> Option<Value> {
    // Telegram refuses the whole message for one button with other than 1 to 64 bytes. The text lists the choices too.
    if choices.is_empty()
        || choices.iter().any(|choice| !(1..=64).contains(&choice.emoji.as_str().len()))
    {
        return None;
    }
    let button = |Choice { emoji, value, .. }: &Choice| {
        let label: String = value.chars().take(MAX_LABEL_CHARS).collect();
        json!({ "text": format!("{emoji} {label}"), "callback_data": emoji })
    };
    let rows: Value = choices
        .chunks(BUTTONS_PER_ROW)
        .map(|row| row.iter().map(button).collect::<Value>())
        .collect();
    Some(json!({ "inline_keyboard": rows }))
}
