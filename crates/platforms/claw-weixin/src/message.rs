//! Reads a received message.

use claw_protocol::{
    Address, Chat, Event, MediaKind, Message, Quote, Segment, Sender,
    adapter::{BadInput, Inbox, json::Lenient as _},
};
use jiff::Timestamp;
use serde_json::Value;

use crate::{account::Account, media};

/// The `message_type` of the bot's own messages.
pub(crate) const FROM_BOT: i64 = 2;

impl Account {
    /// Returns the event for one of a poll's messages. One that cannot be used is reported to `inbox`.
    pub(crate) fn read(&self, data: &Value, inbox: &dyn Inbox) -> Option<Event> {
        if data["message_type"].integer() == Some(FROM_BOT) {
            return None;
        }
        // The id is an unsigned 64-bit number, and stays text so that nothing rounds it.
        let id = data["message_id"].text();
        let user = data["from_user_id"].text();
        if id.is_empty() || user.is_empty() {
            inbox.bad_input(BadInput::Malformed, "a message lacks its id or its sender");
            return None;
        }
        if !data["group_id"].text().is_empty() {
            // It must not pass for a private one, in which its sender may have an admin's rights.
            inbox.bad_input(
                BadInput::Unknown,
                "a message in a group, which this API is not known to have",
            );
            return None;
        }
        if let Some(bot) = data["to_user_id"].as_str().filter(|bot| !bot.is_empty()) {
            inbox.identify(bot.into());
        }
        let items = data["item_list"].items();
        let mut message = Message::new(&*id, items.iter().map(read_item).collect());
        message.quote = items
            .iter()
            .map(|item| &item["ref_msg"])
            .find(|quoted| quoted.is_object())
            .map(read_quote);

        let at =
            data["create_time_ms"].integer().and_then(|at| Timestamp::from_millisecond(at).ok());
        let address = Address { account: self.id.clone(), chat: Chat::private(&*user) };
        let mut event = Event::new(
            address,
            Sender::new(&*user, ""),
            at.unwrap_or_else(Timestamp::now),
            message,
        );
        event.reply_handle =
            data["context_token"].as_str().filter(|token| !token.is_empty()).map(Into::into);
        self.remember_context(&event);
        Some(event)
    }
}

fn read_item(item: &Value) -> Segment {
    match item["type"].integer() {
        Some(2) => media::read(MediaKind::Image, &item["image_item"]),
        Some(3) => media::read(MediaKind::Audio, &item["voice_item"]),
        Some(4) => media::read(MediaKind::File, &item["file_item"]),
        Some(5) => media::read(MediaKind::Video, &item["video_item"]),
        _ if item["text_item"].is_object() => Segment::text(item["text_item"]["text"].text()),
        _ => Segment::unreadable(format!("item of type {:.16}", item["type"].text())),
    }
}

/// Newer phones give only the quoted message's id, and the engine finds its words.
fn read_quote(quoted: &Value) -> Quote {
    let item = &quoted["message_item"];
    let id = [quoted["svr_id"].text(), item["msg_id"].text()].into_iter().find(|id| !id.is_empty());
    let has_content =
        item.as_object().is_some_and(|fields| fields.keys().any(|key| key.ends_with("_item")));
    let segment = match quoted["title"].text() {
        _ if has_content => Some(read_item(item)),
        title if id.is_none() && !title.is_empty() => Some(Segment::text(title)),
        _ => None,
    };
    Quote::new(&*id.unwrap_or_default()).with_segments(segment)
}
