//! Deletions, edits and joins.

use claw_adapter::Failure;
use claw_protocol::{
    Event, Notice, NoticeKind, Payload, Sender, Withdrawal, adapter::json::Lenient as _,
};
use jiff::Timestamp;
use serde_json::Value;

use super::Gateway;
use crate::{message, wire::Id};

/// The `type` of the message that announces a new member of a server.
const USER_JOIN: i64 = 7;

/// Returns whether `message` announces that its author has joined the server.
pub(super) fn is_join(message: &Value) -> bool {
    message["type"].integer() == Some(USER_JOIN) && Id::read(&message["guild_id"]).is_some()
}

impl Gateway<'_> {
    /// Reads a `MESSAGE_DELETE`, which names neither the author nor who has deleted the message.
    pub(super) async fn deletion(&self, wire: &Value) -> Result<Option<Event>, Failure> {
        let Some((id, channel)) = Id::read(&wire["id"]).zip(Id::read(&wire["channel_id"])) else {
            tracing::warn!(account = %self.account.id, "a deletion is skipped, since it lacks its message or channel");
            return Ok(None);
        };
        let channels = &self.account.channels;
        let mut person = None;
        if Id::read(&wire["guild_id"]).is_none() && !channels.is_in_guild(channel) {
            person = match channels.person_in(&self.account.api, channel).await {
                // Asking again would not help, and would hold up every other chat.
                Err(Failure::Refused { reason, .. }) => {
                    tracing::warn!(account = %self.account.id, %channel, "a deletion is skipped, since its chat cannot be looked up: {reason}");
                    return Ok(None);
                }
                found => found?,
            };
        }
        let chat = self.chat_with(person, channel).await?;
        let withdrawal = Withdrawal::new(id.to_string());
        let mut event =
            Event::new(self.address(chat), Sender::new("", ""), Timestamp::now(), withdrawal);
        event.key = "withdrawal".into();
        Ok(Some(event))
    }

    /// Reads a `MESSAGE_UPDATE`. Returns `None` unless someone other than the bot has edited the message.
    pub(super) async fn edit(&self, wire: &Value, bot: Id) -> Result<Option<Event>, Failure> {
        // A link preview, a pin or a new thread updates a message too, but leaves this time as it is.
        let Some(edited_at) = wire["edited_timestamp"].as_str() else { return Ok(None) };
        if !wire["author"].is_object() || !wire["content"].is_string() {
            return Ok(None);
        }
        let Some(mut event) = self.live_message(wire, bot).await? else { return Ok(None) };
        if let Payload::Message(message) = event.payload {
            event.payload = Payload::Edit(message);
        }
        event.at = edited_at.parse().unwrap_or_else(|_| Timestamp::now());
        // So an update that follows an edit is a repeat of that edit.
        event.key = format!("edit:{edited_at:.40}");
        Ok(Some(event))
    }

    /// Reads the message that announces a new member. Returns `None` if that is the bot.
    pub(super) async fn join(&self, wire: &Value, bot: Id) -> Result<Option<Event>, Failure> {
        let ids = [&wire["id"], &wire["channel_id"], &wire["author"]["id"]].map(Id::read);
        let ([Some(id), Some(channel), Some(person)], Some(newcomer)) =
            (ids, message::author(wire))
        else {
            tracing::warn!(account = %self.account.id, "a join is skipped, since it lacks its id, channel or author");
            return Ok(None);
        };
        if person == bot {
            return Ok(None);
        }
        let address = self.address(self.chat_with(None, channel).await?);
        let notice = Notice::new(id.to_string(), NoticeKind::Join);
        Ok(Some(Event::new(address, newcomer, id.time(), notice)))
    }
}
