//! Deletions, edits and joins, which Slack reports as subtypes of a message.
//!
//! See <https://docs.slack.dev/reference/events/message>.

use claw_protocol::{
    Address, Event, Notice, NoticeKind, Payload, Sender, Withdrawal, adapter::json::Lenient as _,
};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    account::Account,
    message::{WireMessage, chat, time},
};

/// Returns the event for a deletion, an edit or a join, and `None` for any other message.
pub(crate) fn read(account: &Account, wire: &Value) -> Option<Event> {
    let channel = wire["channel"].as_str()?;
    let stamp = wire["event_ts"].as_str().or(wire["ts"].as_str()).unwrap_or_default();
    let mut event = match wire["subtype"].as_str()? {
        "message_deleted" => {
            let previous = &wire["previous_message"];
            let id = wire["deleted_ts"].as_str().or(previous["ts"].as_str());
            if id.is_none() {
                tracing::warn!(account = %account.id, channel, "a deletion is skipped, since it names no message");
            }
            withdrawal(account, channel, id?, previous)
        }
        // A deleted message that has replies leaves a tombstone in its place.
        "message_changed" if wire["message"]["subtype"] == "tombstone" => {
            withdrawal(account, channel, wire["message"]["ts"].as_str()?, &wire["message"])
        }
        "message_changed" => edit(account, channel, wire, stamp)?,
        "channel_join" | "group_join" => {
            let address = Address { account: account.id.clone(), chat: chat(channel, None) };
            let newcomer = Sender::new(wire["user"].as_str()?, "");
            let notice = Notice::new(wire["ts"].as_str()?, NoticeKind::Join);
            Event::new(address, newcomer, Timestamp::now(), notice)
        }
        _ => return None,
    };
    event.at = time(stamp).unwrap_or(event.at);
    Some(event)
}

/// Returns the withdrawal of the message `id`. Slack does not say who has deleted it.
fn withdrawal(account: &Account, channel: &str, id: &str, message: &Value) -> Event {
    // The thread keeps the event behind its message while that thread is being caught up on.
    let root = message["thread_ts"].as_str().filter(|root| *root != id);
    let address = Address { account: account.id.clone(), chat: chat(channel, root) };
    let mut event = Event::new(address, Sender::new("", ""), Timestamp::now(), Withdrawal::new(id));
    event.key = "withdrawal".into();
    event
}

/// Returns the edit in a `message_changed` event of the time `stamp`, if someone other than the bot has made one.
fn edit(account: &Account, channel: &str, wire: &Value, stamp: &str) -> Option<Event> {
    let new = &wire["message"];
    let old = &wire["previous_message"];
    // A link preview, a pin and a new reply change a message too, but not its text or the time of its last edit.
    let has_new_mark = new["edited"].is_object() && new["edited"] != old["edited"];
    let has_new_text = old.is_object() && new["text"].text() != old["text"].text();
    if !has_new_mark && !has_new_text {
        return None;
    }
    let message = WireMessage::new(new.clone());
    let is_own = account.identity.get().is_some_and(|identity| message.is_from(identity));
    if is_own || !message.is_chat_message() {
        return None;
    }
    let Some(mut event) = message.event(account, channel) else {
        tracing::warn!(account = %account.id, channel, "an edit is skipped, since it lacks its message or author");
        return None;
    };
    if let Payload::Message(message) = event.payload {
        event.payload = Payload::Edit(message);
    }
    // The time in `edited` is in whole seconds, so two quick edits would share it.
    event.key = format!("edit:{stamp}");
    Some(event)
}
