//! Sending messages. Each is sent as a reply while WeCom still accepts one, and otherwise proactively, as a message
//! that answers nothing.

use claw_protocol::{Chat, Choice, Draft, MessageId, Segment, adapter::SendError};
use serde_json::{Value, json};

use crate::{
    account::Account,
    calls::{Failure, ReplyTo},
    limits::{BUTTONS, TEXT_BYTES},
    render::render,
    stream, wire,
};

/// The longest label that WeCom recommends for a button.
const LABEL_CHARS: usize = 10;

impl Account {
    /// Sends `draft`. Only a question with buttons and a finished preview have an id to return.
    pub(crate) async fn deliver(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        let to = self.reply_to(chat, draft);
        if let [Segment::Media(media)] = &draft.segments[..] {
            let body = self.upload(media).await?;
            self.reply_or_send(chat, to.as_ref(), &body, body.clone()).await?;
            return Ok(None);
        }
        if draft.segments.iter().any(|segment| matches!(segment, Segment::Media(_))) {
            return Err(SendError::Refused("WeCom takes an attachment only by itself".into()));
        }
        let text = content(draft).map_err(SendError::Refused)?;
        let id = match &draft.replaces {
            Some(preview) => self.finish_preview(chat, preview, &text).await?,
            None => {
                self.reply_or_send(
                    chat,
                    to.as_ref(),
                    &stream::frame(key, &text, true),
                    markdown(&text),
                )
                .await?;
                None
            }
        };
        Ok(self.send_buttons(chat, to.as_ref(), &draft.choices).await.or(id))
    }

    /// Sends `body` to `chat` as a proactive message.
    pub(crate) async fn send_proactively(
        &self,
        chat: &Chat,
        mut body: Value,
    ) -> Result<(), Failure> {
        body["chatid"] = chat.id.as_str().into();
        body["chat_type"] = if chat.is_private() { 1 } else { 2 }.into();
        self.calls.call("aibot_send_msg", &body).await.map(drop)
    }

    /// Sends the body `reply` as a reply to `to`. If that is not possible, it sends the body `proactive` instead.
    async fn reply_or_send(
        &self,
        chat: &Chat,
        to: Option<&ReplyTo>,
        reply: &Value,
        proactive: Value,
    ) -> Result<(), Failure> {
        if let Some(to) = to {
            match self.calls.reply(to, reply).await {
                Err(failure) if failure.needs_new_message() => {
                    tracing::debug!(account = %self.id, %chat, "sending proactively: {failure}");
                }
                outcome => return outcome,
            }
        }
        self.send_proactively(chat, proactive).await
    }

    /// Follows a question with its buttons, and returns the id that a press will name.
    ///
    /// A card cuts long text short, so the question is a message of its own. It has already been sent and can be
    /// answered by typing. So a failed card does not fail the send, since a retry would post the question twice.
    async fn send_buttons(
        &self,
        chat: &Chat,
        to: Option<&ReplyTo>,
        choices: &[Choice],
    ) -> Option<MessageId> {
        if !(1..=BUTTONS).contains(&choices.len()) {
            return None;
        }
        let task = wire::new_id("ask");
        let buttons: Vec<_> = choices
            .iter()
            .map(|choice| json!({ "text": label(choice), "key": choice.emoji }))
            .collect();
        let body = json!({
            "msgtype": "template_card",
            "template_card": {
                "card_type": "button_interaction",
                "task_id": task,
                "main_title": { "title": "Answer the question above" },
                "button_list": buttons,
            },
        });
        if let Err(failure) = self.reply_or_send(chat, to, &body, body.clone()).await {
            tracing::warn!(account = %self.id, %chat, "a question may have no buttons: {failure}");
        }
        Some(task.into())
    }
}

/// Renders `draft`, or says why WeCom cannot show all of it.
pub(crate) fn content(draft: &Draft) -> Result<String, String> {
    match render(draft) {
        text if text.len() <= TEXT_BYTES => Ok(text),
        text => Err(format!("the text has {} bytes, and WeCom takes {TEXT_BYTES}", text.len())),
    }
}

/// Returns the body of a Markdown message.
pub(crate) fn markdown(text: &str) -> Value {
    json!({ "msgtype": "markdown", "markdown": { "content": text } })
}

/// Returns a button's label, shortened if it is too long.
fn label(choice: &Choice) -> String {
    let label = format!("{} {}", choice.emoji, choice.value);
    if label.chars().count() > LABEL_CHARS {
        format!("{label:.*}…", LABEL_CHARS - 1)
    } else {
        label
    }
}
