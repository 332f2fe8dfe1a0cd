//! Builds the values of columns that combine several fields.

use claw_protocol::{AccountId, Address, ChatId, Event};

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

/// Returns the `address` of a chat's own events. Those of its threads add a `#` and the thread.
pub(super) fn whole_chat(address: &Address) -> String {
    let mut whole = address.clone();
    whole.chat.thread = None;
    whole.to_string()
}
