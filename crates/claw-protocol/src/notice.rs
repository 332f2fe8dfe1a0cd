//! Events that are neither messages nor reactions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MessageId, Payload};

/// A message has been taken out of its chat.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Withdrawal {
    /// The message.
    pub message: MessageId,
}

/// Something that the event's sender did, other than write.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Notice {
    /// Names it in `claw why`. Where the platform gives no id, the adapter makes one that no message has.
    pub id: MessageId,
    /// What the sender did.
    pub kind: NoticeKind,
    /// The words that came with it, if any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

/// The kinds of [`Notice`].
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoticeKind {
    /// Someone pokes the bot.
    Poke,
    /// Someone joins a group that the bot is in.
    Join,
    /// Someone asks to be the bot's friend. It is only ever recorded, so a config cannot name it.
    #[schemars(skip)]
    FriendRequest,
    /// Someone invites the bot to a chat that its settings do not let it join. It too is only recorded.
    #[schemars(skip)]
    Invitation,
    /// Someone writes a message that is encrypted from end to end. The chat is told once that the bot cannot read it.
    #[schemars(skip)]
    Encrypted,
}

impl Withdrawal {
    /// Returns the withdrawal of `message`.
    pub fn new(message: impl Into<MessageId>) -> Self {
        Self { message: message.into() }
    }
}

impl Notice {
    /// Returns a notice without words.
    pub fn new(id: impl Into<MessageId>, kind: NoticeKind) -> Self {
        Self { id: id.into(), kind, text: String::new() }
    }

    crate::setters! {
        into with_text(text: String);
    }
}

impl NoticeKind {
    /// Returns the word for this kind, such as `poke`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Poke => "poke",
            Self::Join => "join",
            Self::FriendRequest => "friend_request",
            Self::Invitation => "invitation",
            Self::Encrypted => "encrypted",
        }
    }
}

impl From<Withdrawal> for Payload {
    fn from(withdrawal: Withdrawal) -> Self {
        Self::Withdrawal(withdrawal)
    }
}

impl From<Notice> for Payload {
    fn from(notice: Notice) -> Self {
        Self::Notice(notice)
    }
}
