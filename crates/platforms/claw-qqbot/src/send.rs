//! Sends one draft: as Markdown with buttons, as plain text, or as an attachment.

use claw_adapter::{Failure, lock, markdown, sole_attachment};
use claw_protocol::{
    Chat, Choice, Draft, MessageId, Segment,
    adapter::{SendError, json::Lenient as _},
    readable,
};
use serde_json::{Value, json};

use crate::{account::Account, limits::KEYBOARD_SIDE};

/// What a reply handle starts with if it is an `event_id`, and not a `msg_id`.
pub(crate) const EVENT_HANDLE: &str = "event:";
/// What follows the `<` in QQ's own tags.
const OWN_TAGS: [&str; 5] = ["@", "#", "qqbot-", "faceType", "emoji:"];
/// This `msg_id` and `msg_seq` have been used, so an earlier try has arrived.
const DUPLICATE: &str = "40054005";
/// The reply is too late, or one too many.
const REPLY_REFUSED: [&str; 3] = ["304103", "40034005", "40034128"];
/// The chat takes no unprompted messages.
const UNPROMPTED_REFUSED: [&str; 4] = ["40034102", "40034105", "40054004", "40054013"];
const MAX_LABEL_CHARS: usize = 20;

impl Account {
    pub(crate) async fn deliver(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        if let Some(id) = self.finish_stream(chat, draft).await? {
            return Ok(Some(id));
        }
        let mut body = match sole_attachment(draft)? {
            Some(media) => {
                let file_info = self.upload(chat, media).await.map_err(Failure::before_send)?;
                json!({ "msg_type": 7, "content": " ", "media": { "file_info": file_info } })
            }
            None => self.words(chat, draft, key),
        };
        if let Some(slot) = &draft.slot {
            match slot.handle.strip_prefix(EVENT_HANDLE) {
                Some(event) => body["event_id"] = event.into(),
                None => body["msg_id"] = slot.handle.as_str().into(),
            }
            body["msg_seq"] = slot.number.into();
        }
        if let Some(index) =
            draft.quote.as_ref().and_then(|id| lock(&self.recent).index_of.get(id).cloned())
        {
            body["message_reference"] = json!({ "message_id": index });
        }

        // A question goes by its key, which its buttons carry.
        let question = body.get("keyboard").map(|_| MessageId::from(key));
        let shut_codes =
            if draft.slot.is_some() { &REPLY_REFUSED[..] } else { &UNPROMPTED_REFUSED };
        let answer = match self.api.post(chat, "messages", &body).await {
            Ok(answer) => answer,
            Err(failure) if failure.code() == DUPLICATE && draft.slot.is_some() => {
                return Ok(question);
            }
            Err(failure) if shut_codes.contains(&failure.code()) => {
                return Err(SendError::WindowShut(failure.to_string()));
            }
            Err(failure) => return Err(failure.into()),
        };
        let index = answer["ext_info"]["ref_idx"].text();
        let given = [&index, &answer["id"].text()]
            .into_iter()
            .find(|id| !id.is_empty())
            .map(|id| MessageId::from(&**id));
        let id = question.or(given);
        if let Some(id) = id.as_ref().filter(|_| !index.is_empty()) {
            lock(&self.recent).add_index(id, &index);
        }
        Ok(id)
    }

    fn words(&self, chat: &Chat, draft: &Draft, key: &str) -> Value {
        let has_buttons = self.uses_markdown
            && (1..=KEYBOARD_SIDE * KEYBOARD_SIDE).contains(&draft.choices.len());
        if !self.uses_markdown || (draft.is_literal && !has_buttons) {
            return json!({ "msg_type": 0, "content": markdown::plain(&draft.text(), &OWN_TAGS) });
        }
        let mut body = json!({ "msg_type": 2, "markdown": { "content": render(chat, draft) } });
        if has_buttons {
            body["keyboard"] = keyboard(&draft.choices, key);
        }
        body
    }
}

/// Returns `draft` as Markdown in which only its own mentions notify anyone.
pub(crate) fn render(chat: &Chat, draft: &Draft) -> String {
    let is_id =
        |id: &str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let mut text = String::new();
    let mut words = Vec::new();
    for segment in &draft.segments {
        match segment {
            // Mentions go first, so that no markup in the words can swallow or change one.
            Segment::Mention { user, .. } if !chat.is_private() && is_id(user.as_str()) => {
                text += &format!("<qqbot-at-user id=\"{user}\"/>\n\n");
            }
            other => words.push(other),
        }
    }
    let make_safe = if draft.is_literal { markdown::literal } else { markdown::without_tags };
    text + &make_safe(&readable(words), &OWN_TAGS)
}

fn keyboard(choices: &[Choice], key: &str) -> Value {
    let button = |(index, choice): (usize, &Choice)| {
        let label = format!("{} {:.MAX_LABEL_CHARS$}", choice.emoji, choice.value);
        json!({
            "id": index.to_string(),
            "render_data": { "label": label, "visited_label": label, "style": 1 },
            "action": { "type": 1, "data": format!("{key} {}", choice.emoji), "permission": { "type": 2 } },
        })
    };
    let buttons: Vec<_> = choices.iter().enumerate().map(button).collect();
    let rows =
        buttons.chunks(buttons.len().div_ceil(KEYBOARD_SIDE)).map(|row| json!({ "buttons": row }));
    json!({ "content": { "rows": rows.collect::<Value>() } })
}
