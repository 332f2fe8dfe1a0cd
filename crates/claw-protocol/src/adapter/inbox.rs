//! How an adapter passes events and its connection state to the gateway.

use async_trait::async_trait;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Chat, Event, MessageId, UserId};

/// Takes the events that one account's adapter receives.
#[async_trait]
pub trait Inbox: Send + Sync {
    /// Queues `event` for the journal, behind all that were submitted before it, and returns at once.
    ///
    /// Acknowledge to the platform only when the [`Ack`] resolves to `Ok`. Dropping it does not withdraw the event.
    ///
    /// # Errors
    ///
    /// [`Refused::Full`] if too many events wait, and [`Refused::Closed`] if the gateway is shutting down.
    fn submit(&self, event: Event) -> Result<Ack, Refused>;

    /// Reports the bot's own user id. Call it before the first event.
    fn identify(&self, bot: UserId);

    /// Reports whether the connection is up, so that messages can be sent.
    fn link(&self, link: Link);

    /// Logs and counts input that could not become an event. `detail` must hold no secret.
    fn bad_input(&self, kind: BadInput, detail: &str);

    /// Returns the last stored message of up to `limit` recently active chats, the most recent first.
    ///
    /// Events that were submitted before this call are taken into account.
    async fn recent_chats(&self, limit: usize) -> Result<Vec<LastSeen>, Refused>;

    /// Returns the chat of a message that this account has sent or received, for events that name only the message.
    ///
    /// It is for platforms whose message ids are unique across chats.
    async fn chat_of(&self, message: &MessageId) -> Result<Option<Chat>, Refused> {
        _ = message;
        Ok(None)
    }

    /// Returns what this account's adapter last [saved](Self::save), or null.
    async fn saved(&self) -> Result<Value, Refused> {
        Ok(Value::Null)
    }

    /// Stores state that the adapter needs after a restart. It may be at most 256 KiB, and must hold no secret.
    async fn save(&self, state: Value) -> Result<(), Refused> {
        _ = state;
        Err(Refused::Store)
    }

    /// Returns the gaps that were last [saved](Self::save_gaps) for this account.
    async fn gaps(&self) -> Result<Vec<Gap>, Refused> {
        Ok(Vec::new())
    }

    /// Stores the gaps that are still to be fetched, in place of those stored before.
    ///
    /// By default they are not stored, so a catch-up that a restart interrupts is not taken up again.
    async fn save_gaps(&self, gaps: Vec<Gap>) -> Result<(), Refused> {
        _ = gaps;
        Ok(())
    }
}

/// An acknowledgement. It resolves once the event is safely stored, or is found to have been stored before.
pub type Ack = BoxFuture<'static, Result<(), Refused>>;

/// Why an event was not taken. It must not be acknowledged.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refused {
    /// Too many events wait for the journal. Try again shortly.
    #[error("too many events are waiting to be stored")]
    Full,
    /// The store cannot be read or written.
    #[error("the store is unavailable")]
    Store,
    /// The gateway is shutting down.
    #[error("the gateway is shutting down")]
    Closed,
}

/// The state of an account's connection.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "state", content = "detail")]
#[non_exhaustive]
#[doc(alias = "ConnectionState")]
pub enum Link {
    /// Messages can be sent.
    Up,
    /// Messages cannot be sent. The text tells the operator why, and what to do.
    Down(String),
}

/// The ways in which input can be unusable.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum BadInput {
    /// It breaks the platform's own format.
    Malformed,
    /// It is well formed, but of a kind that the adapter does not know.
    Unknown,
    /// It is over the size limit.
    Oversized,
}

/// The last stored message of a chat. After an outage, an adapter fetches the history from here on.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct LastSeen {
    /// The chat.
    pub chat: Chat,
    /// The message.
    pub message_id: MessageId,
    /// Its time, by the platform's clock.
    pub at: Timestamp,
}

impl LastSeen {
    /// The message `message_id`, which was written in `chat` at `at`.
    pub fn new(chat: Chat, message_id: impl Into<MessageId>, at: Timestamp) -> Self {
        Self { chat, message_id: message_id.into(), at }
    }
}

/// The place in a chat from which on messages may be missing from the store. It is the cursor of a catch-up.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The chat.
    pub chat: Chat,
    /// The last message before the gap, if one is known.
    pub after: Option<MessageId>,
    /// When the gap begins, by the platform's clock. A message of exactly this time may be missing too.
    pub since: Timestamp,
}

impl Gap {
    /// The gap in `chat` that begins at `since`, after no known message.
    pub fn new(chat: Chat, since: Timestamp) -> Self {
        Self { chat, after: None, since }
    }
}

impl From<LastSeen> for Gap {
    fn from(last: LastSeen) -> Self {
        Self { chat: last.chat, after: Some(last.message_id), since: last.at }
    }
}

impl BadInput {
    /// Returns the word that logs and metrics use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::Unknown => "unknown",
            Self::Oversized => "oversized",
        }
    }
}
