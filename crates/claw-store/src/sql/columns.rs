//! Builds the values of columns that combine several fields.

use claw_protocol::{AccountId, ChatId, Event};

/// The `key` column of every message starts with this. A followup's key is its own id, which never starts so.
pub(super) const MESSAGE: &str = "m";

/// Returns the `place` column, which names an account and a chat, but not a thread.
pub(super) fn place(account: &AccountId, chat: &ChatId) -> String {
    format!("{account}:{chat}")
}

/// Returns the `key` column. An event with the same message id, place and key as an earlier one is a redelivery.
pub(super) fn key(event: &Event) -> String {
    let payload = if event.message().is_some() { MESSAGE } else { "o" };
    let chat = if event.address.chat.is_private() { "p" } else { "g" };
    [payload, chat, &event.key].concat()
}

/// Returns the upper bound of a range that holds the texts that start with `prefix`.
pub(super) fn end_of(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}
