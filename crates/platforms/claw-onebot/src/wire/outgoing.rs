//! What goes into an action's parameters.

use std::borrow::Cow;

use claw_protocol::Chat;
use serde::Serialize;

use super::qq_number;

/// One segment of a message to send. Messages always go as arrays, in which text can never become a code.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case", tag = "type", content = "data")]
pub(crate) enum Part<'a> {
    Text {
        text: Cow<'a, str>,
    },
    At {
        qq: &'a str,
    },
    Face {
        id: &'a str,
    },
    Image {
        file: String,
        #[serde(flatten)]
        sticker: Option<Sticker>,
    },
    Record {
        file: String,
    },
    Reply {
        id: &'a str,
    },
}

/// The parameters that make an image a sticker.
#[derive(Debug, Serialize)]
pub(crate) struct Sticker {
    sub_type: u8,
    /// LLBot reads this instead.
    #[serde(rename = "subType")]
    sub_type_camel_case: u8,
    /// What the list of chats shows in place of the picture.
    summary: &'static str,
}

impl Default for Sticker {
    fn default() -> Self {
        Self { sub_type: 1, sub_type_camel_case: 1, summary: "[动画表情]" }
    }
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
