//! What goes into an action's parameters.

use std::borrow::Cow;

use claw_protocol::Chat;
use serde::Serialize;

use super::qq_number;

/// One segment of a message to send. Messages always go as arrays, in which text can never become a code.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case", tag = "type", content = "data")]
pub(crate) enum Part<'a> {
    Text { text: Cow<'a, str> },
    At { qq: &'a str },
    Face { id: &'a str },
    Image { file: String },
    Record { file: String },
    Reply { id: &'a str },
}

/// The parameter that names a chat. Only one of the two is ever sent, because NapCat may post a private message that
/// has a `group_id` in that group.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum Target {
    #[serde(rename = "group_id")]
    Group(i64),
    #[serde(rename = "user_id")]
    Private(i64),
}

impl Target {
    pub(crate) fn of(chat: &Chat) -> Result<Self, String> {
        let id = qq_number(chat.id.as_str())
            .ok_or_else(|| format!("{chat} does not name a QQ number"))?;
        Ok(if chat.is_private() { Self::Private(id) } else { Self::Group(id) })
    }

    /// Picks the action that suits the chat.
    pub(crate) fn action(self, group: &'static str, private: &'static str) -> &'static str {
        match self {
            Self::Group(_) => group,
            Self::Private(_) => private,
        }
    }
}
