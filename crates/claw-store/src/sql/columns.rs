//! Columns that are made of several values.

use claw_protocol::{AccountId, ChatId, Event};

/// The `key` of every message starts with this. A followup has its own id there, which never does.
pub(super) const MESSAGE: &str = "m";

pub(super) fn place(account: &AccountId, chat: &ChatId) -> String {
    format!("{account}:{chat}")
}

/// With the message id and the place, this is what a redelivery repeats.
pub(super) fn key(event: &Event) -> String {
    let payload = if event.message().is_some() { MESSAGE } else { "o" };
    let chat = if event.address.chat.is_private() { "p" } else { "g" };
    [payload, chat, &event.key].concat()
}

/// Returns the least text that is greater than all which start with `prefix`.
pub(super) fn end_of(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}
