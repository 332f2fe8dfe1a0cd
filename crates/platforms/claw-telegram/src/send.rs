//! Posts and edits messages.

use std::time::Duration;

use async_trait::async_trait;
use claw_adapter::Failure;
use claw_protocol::{
    Chat, Choice, Draft, MessageId, Segment,
    adapter::{CallError, Previews},
};
use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Method, mentions, migrated_to},
    chats::Target,
    render::{self, Text},
    wire::Sent,
};

/// How often a preview is edited. A bot may send 20 messages a minute to a group, and edits are reported to count.
const EDIT_INTERVAL: Duration = Duration::from_secs(3);
/// Phrases with which Telegram says that a message can no longer be edited.
const UNEDITABLE_ERRORS: &[&str] = &["to edit not found", "can't be edited", "message_id_invalid"];
const BUTTONS_PER_ROW: usize = 3;
const MAX_LABEL_CHARS: usize = 40;
/// Phrases with which Telegram refuses formatted text that it may still accept as plain text.
const FORMATTING_ERRORS: &[&str] = &["entit", "too long", "text is empty", "must be non-empty"];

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
    /// Posts `draft` once. If the group has become a supergroup, it records that and posts there.
    pub(crate) async fn deliver(&self, chat: &Chat, draft: &Draft) -> Result<MessageId, Failure> {
        let mut target = self.chats.target(chat)?;
        let mut sent = self.deliver_to(target, draft).await;
        if let Some(supergroup) = sent.as_ref().err().and_then(migrated_to) {
            self.chats.migrate(target.chat_id, supergroup);
            if let Err(refused) = self.chats.save().await {
                tracing::warn!(%refused, "a group's new id is not stored yet; the next poll tries again");
            }
            target = self.chats.target(chat)?;
            sent = self.deliver_to(target, draft).await;
        }
        sent.map(|number| target.message_id(number))
    }

    async fn deliver_to(&self, target: Target, draft: &Draft) -> Result<i64, Failure> {
        if let [Segment::Media(media)] = draft.segments.as_slice() {
            return Box::pin(self.upload(target, media, Reply::of(target, draft))).await;
        }
        if let Some(preview) = draft.replaces.as_ref().and_then(|id| target.number(id)) {
            match self.post_or_edit(target, draft, Some(preview)).await {
                Err(error) if mentions(&error, &["not modified"]) => return Ok(preview),
                Err(error) if mentions(&error, UNEDITABLE_ERRORS) => {}
                edited => return edited,
            }
        }
        self.post_or_edit(target, draft, None).await
    }

    /// Posts the text of `draft`, or writes it into `edited_message` if there is one.
    async fn post_or_edit(
        &self,
        target: Target,
        draft: &Draft,
        edited_message: Option<i64>,
    ) -> Result<i64, Failure> {
        let keyboard = keyboard(&draft.choices);
        let method =
            if edited_message.is_some() { Method::EditMessageText } else { Method::SendMessage };
        let text = if draft.is_literal {
            render::plain(&draft.segments)
        } else {
            render::html(&draft.segments)
        };
        let mut outgoing = Outgoing {
            target,
            message_id: edited_message,
            text,
            reply_parameters: Reply::of(target, draft).filter(|_| edited_message.is_none()),
            reply_markup: keyboard.as_ref(),
            // To build a link preview, Telegram would fetch any URL that a model was tricked into writing.
            link_preview_options: LinkPreview { is_disabled: true },
        };
        loop {
            match self.api.call::<Sent>(method, &outgoing).await {
                Err(error) if outgoing.text.is_html() && mentions(&error, FORMATTING_ERRORS) => {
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
            Err(error) if !mentions(&error, &["to delete not found"]) => Err(error.into()),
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

/// Returns a button for each choice. A button's data is its emoji, so that a press means the same after a restart.
fn keyboard(choices: &[Choice]) -> Option<Value> {
    // Telegram refuses the whole message if one button's data is not 1 to 64 bytes. The message's text lists the
    // choices too, so it works without buttons.
    let fits = |choice: &Choice| (1..=64).contains(&choice.emoji.as_str().len());
    if choices.is_empty() || !choices.iter().all(fits) {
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
