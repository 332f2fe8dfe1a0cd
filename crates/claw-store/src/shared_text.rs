//! Texts that many stored requests have in common, such as a persona.

use claw_protocol::Address;
use jiff::Timestamp;

use crate::Id;

/// A text that is stored once, however many [requests](crate::Action::Request) name its key.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct SharedText {
    /// Its name. The same key must always stand for the same text and chat, as a hash of them does.
    pub key: i64,
    /// What it says.
    pub text: String,
    /// The chat whose words it may hold. It is erased with that chat.
    pub chat: Option<Address>,
    /// The job that stores it.
    pub request: Id,
    /// When it was last used. It is pruned a day after the records of that time.
    pub used: Timestamp,
}

impl SharedText {
    /// Returns a text that belongs to no chat.
    pub fn new(key: i64, text: impl Into<String>, request: Id, used: Timestamp) -> Self {
        Self { key, text: text.into(), chat: None, request, used }
    }

    claw_protocol::setters! {
        some with_chat(chat: Address);
    }
}
