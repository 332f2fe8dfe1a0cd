//! The API's responses, and the parts that many updates share.
//!
//! Updates are read field by field, so that one odd field never makes a whole message unreadable.

use claw_protocol::adapter::json::{Lenient as _, join};
use serde::Deserialize;
use serde_json::Value;

pub(crate) struct Chat {
    pub id: i64,
    pub kind: ChatKind,
}

pub(crate) enum ChatKind {
    Private,
    Other,
}

/// The bot itself, as `getMe` describes it.
#[derive(Deserialize)]
pub(crate) struct BotUser {
    pub id: i64,
    pub username: String,
    #[serde(default)]
    pub can_read_all_group_messages: bool,
}

#[derive(Deserialize)]
pub(crate) struct Sent {
    pub message_id: i64,
}

impl Chat {
    pub(crate) fn read(chat: &Value) -> Option<Self> {
        let id = chat["id"].integer()?;
        let kind = match chat["type"].as_str() {
            Some("private") => ChatKind::Private,
            Some("group" | "supergroup" | "channel") => ChatKind::Other,
            // Only people have positive ids.
            _ if id > 0 => ChatKind::Private,
            _ => ChatKind::Other,
        };
        Some(Self { id, kind })
    }
}

/// Returns the forum topic of a message. A chain of replies has a thread id too, but is not a topic.
pub(crate) fn topic(message: &Value) -> Option<i64> {
    message["message_thread_id"].integer().filter(|_| message["is_topic_message"] == true)
}

/// Returns the name of a user or a chat, which is empty if it has none.
pub(crate) fn name(who: &Value) -> String {
    let name = join(["title", "first_name", "last_name"].map(|key| who[key].text()), " ");
    if name.is_empty() { who["username"].text().into() } else { name }
}
