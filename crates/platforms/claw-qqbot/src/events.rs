//! Reads QQ's events.

use std::time::Duration;

use claw_adapter::lock;
use claw_protocol::{
    Address, Chat, Event, Message, MessageId, Payload, Quote, Reaction, Segment, Sender,
    adapter::{BadInput, Inbox, json::Lenient as _},
};
use claw_transport::http::{Method, under};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{account::Account, content, send::EVENT_HANDLE};

/// QQ shows a press as failed unless it is answered within this time.
const PRESS_TIMEOUT: Duration = Duration::from_secs(3);
/// The `message_type` of a message that quotes another.
const QUOTING: i64 = 103;

impl Account {
    /// Returns the event in `frame`. One that cannot be used is reported to `inbox`.
    pub(crate) async fn receive(&self, frame: &Value, inbox: &dyn Inbox) -> Option<Event> {
        if frame["t"] == "INTERACTION_CREATE" {
            self.answer_press(&frame["d"]["id"].text()).await;
        }
        self.read(frame).inspect_err(|(kind, detail)| inbox.bad_input(*kind, detail)).ok()?
    }

    pub(crate) fn read(&self, frame: &Value) -> Result<Option<Event>, (BadInput, String)> {
        let name = frame["t"].text();
        let event = match &*name {
            "C2C_MESSAGE_CREATE" | "GROUP_MESSAGE_CREATE" => {
                self.read_message(&frame["d"], &name, false)
            }
            "GROUP_AT_MESSAGE_CREATE" => self.read_message(&frame["d"], &name, true),
            "INTERACTION_CREATE" => self.read_press(frame),
            "GROUP_ADD_ROBOT" | "GROUP_DEL_ROBOT" | "FRIEND_ADD" | "FRIEND_DEL"
            | "GROUP_MSG_REJECT" | "GROUP_MSG_RECEIVE" | "C2C_MSG_REJECT" | "C2C_MSG_RECEIVE" => {
                let chat = frame["d"].first_text(&["group_openid", "openid"]);
                tracing::info!(account = %self.id, %chat, event = %name, "a chat has changed what the bot may do there");
                return Ok(None);
            }
            _ => return Err((BadInput::Unknown, format!("the event {name:.64}"))),
        };
        event
            .map(Some)
            .ok_or_else(|| (BadInput::Malformed, format!("{name} lacks its id, chat or sender")))
    }

    fn read_message(&self, data: &Value, name: &str, is_mention: bool) -> Option<Event> {
        let id = MessageId::from(filled(data, &["id"])?);
        let author = &data["author"];
        let (chat, user) = if name.starts_with("C2C") {
            let user = filled(author, &["user_openid", "id"])?;
            (Chat::private(user.as_str()), user)
        } else {
            (
                Chat::group(filled(data, &["group_openid"])?),
                filled(author, &["member_openid", "id"])?,
            )
        };
        let mut message = Message::new(id.clone(), content::read(data, &self.bot));
        // QQ takes the mention out of the text.
        let is_for_bot =
            is_mention || data["mentions"].items().iter().any(|user| user["is_you"] == true);
        if is_for_bot && message.mentions().all(|user| *user != self.bot) {
            message.segments.insert(0, Segment::mention(self.bot.clone()));
        }
        message.mentions_other_bot = data["mentions"]
            .items()
            .iter()
            .any(|user| user["bot"] == true && user["is_you"] != true)
            && !is_mention;

        let mut recent = lock(&self.recent);
        let quoted = data["msg_elements"]
            .items()
            .first()
            .filter(|_| data["message_type"].integer() == Some(QUOTING));
        let quoted_index = scene(data, "ref_msg_idx").or_else(|| quoted?["msg_idx"].as_str());
        if quoted.is_some() || quoted_index.is_some() {
            // The bot's own messages go by their indexes, so the engine knows a quote of one even after a restart.
            let index = quoted_index.unwrap_or_default();
            let quoted_id = recent.id_of.get(index).cloned().unwrap_or_else(|| index.into());
            let segments =
                quoted.map(|quoted| content::read(quoted, &self.bot)).unwrap_or_default();
            message.quote = Some(Quote::new(quoted_id).with_segments(segments));
        }
        if let Some(index) = scene(data, "msg_idx") {
            recent.add_index(&id, index);
        }
        if chat.is_private() {
            recent.last_message.insert(chat.clone(), id.clone());
        }
        let sender = Sender::new(user, author.first_text(&["member_nickname", "username"]));
        let sender = sender.with_is_bot(author["bot"] == true);
        Some(self.event(chat, sender, data, message).with_reply_handle(id.as_str()))
    }

    /// A press does not name its message, so each button's data does.
    fn read_press(&self, frame: &Value) -> Option<Event> {
        let data = &frame["d"];
        let (chat, user) = match filled(data, &["group_openid"]) {
            Some(group) => (Chat::group(group), filled(data, &["group_member_openid"])?),
            None => {
                filled(data, &["user_openid"]).map(|user| (Chat::private(user.as_str()), user))?
            }
        };
        let (question, emoji) =
            data["data"]["resolved"]["button_data"].as_str()?.split_once(' ')?;
        let press = Reaction::new(question, emoji).with_is_press(true);
        let id = filled(data, &["id"])?;
        let handle =
            format!("{EVENT_HANDLE}{}", filled(frame, &["id"]).unwrap_or_else(|| id.clone()));
        Some(
            self.event(chat, Sender::new(user, ""), data, press)
                .with_key(id)
                .with_reply_handle(handle),
        )
    }

    fn event(
        &self,
        chat: Chat,
        sender: Sender,
        data: &Value,
        payload: impl Into<Payload>,
    ) -> Event {
        let written = &data["timestamp"];
        let at =
            written.text().parse().ok().or_else(|| Timestamp::from_second(written.integer()?).ok());
        Event::new(
            Address { account: self.id.clone(), chat },
            sender,
            at.unwrap_or_else(Timestamp::now),
            payload,
        )
    }

    /// Stops the button's spinner. The press counts whether or not this works.
    async fn answer_press(&self, id: &str) {
        let url = under(&self.api.base, "interactions/{}", &[id]);
        let body = json!({ "code": 0 });
        match tokio::time::timeout(PRESS_TIMEOUT, self.api.call(Method::PUT, &url, Some(&body)))
            .await
        {
            Ok(Ok(_)) => {}
            Ok(Err(failure)) => {
                tracing::warn!(account = %self.id, "a button's press could not be answered: {failure}")
            }
            Err(_) => {
                tracing::warn!(account = %self.id, "a button's press could not be answered in time")
            }
        }
    }
}

fn filled(value: &Value, keys: &[&str]) -> Option<String> {
    Some(value.first_text(keys).into_owned()).filter(|text| !text.is_empty())
}

/// Returns a value of `message_scene.ext`, which is a list of `key=value`. It may hold a token, so it is never logged.
fn scene<'a>(data: &'a Value, key: &str) -> Option<&'a str> {
    let mut pairs = data["message_scene"]["ext"]
        .items()
        .iter()
        .filter_map(|pair| pair.as_str()?.split_once('='));
    pairs.find(|(own, value)| *own == key && !value.is_empty()).map(|(_, value)| value)
}
