//! What an adapter reports.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Address, Emoji, MessageId, Notice, Segment, UserId, Withdrawal, readable};

/// Something that happened in a chat.
///
/// ```
/// use claw_protocol::{Event, Message, Segment, Sender};
///
/// let group = "onebot:default:group:300001".parse()?;
/// let message = Message::new("42", vec![Segment::text("hello")]);
/// let event = Event::new(group, Sender::new("200001", "Mei"), jiff::Timestamp::now(), message);
/// assert_eq!(event.message_id().as_str(), "42");
/// # Ok::<(), claw_protocol::ParseIdError>(())
/// ```
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// Where it happened.
    pub address: Address,
    /// Distinguishes events that name the same message in the same chat. A redelivered event has the same key.
    ///
    /// It is empty if the message's id is unique. On platforms whose ids can collide, it is the platform's time.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// When it happened, by the platform's clock.
    pub at: Timestamp,
    /// Who caused it.
    pub sender: Sender,
    /// The bot that the event is for, if the platform says. An event for another bot than the connection's is recorded,
    /// but not acted on. If this is `None`, the engine stores the connection's bot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub self_id: Option<UserId>,
    /// What a reply must carry, if this event opens a [window](crate::SendWindow). It is stored, and never shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_handle: Option<String>,
    /// What happened.
    pub payload: Payload,
}

/// The kinds of [`Event`].
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Payload {
    /// Someone wrote a message.
    Message(Message),
    /// Someone reacted to a message, took a reaction back, or pressed one of its buttons.
    Reaction(Reaction),
    /// A message was withdrawn or deleted. The event's sender is whoever did that, with an empty id if that is unknown.
    Withdrawal(Withdrawal),
    /// The event's sender changed their message, which now reads so. Each edit needs a [`key`](Event::key) of its own.
    Edit(Message),
    /// Something happened that is no message.
    Notice(Notice),
}

/// Who caused an event.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sender {
    /// The platform's id for them.
    pub id: UserId,
    /// The name that others see; empty if unknown. They chose it, so it proves nothing.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Whether the platform marks them as a bot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_bot: bool,
}

/// A received message.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// The platform's id for it.
    pub id: MessageId,
    /// What it says.
    pub segments: Vec<Segment>,
    /// The message that it replies to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<Quote>,
    /// Whether the platform says that it mentions a bot other than this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mentions_other_bot: bool,
    /// The id that it shares with other messages, on a platform that delivers each file of an album as a message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub album: Option<String>,
    /// Whether it has been withdrawn since, and so has lost its content. Only a stored message has this set.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_withdrawn: bool,
}

/// The message that another one replies to. Platforms give anything from a bare id to the whole of it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quote {
    /// The quoted message.
    pub id: MessageId,
    /// Who wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<Sender>,
    /// What it says; empty if unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub segments: Vec<Segment>,
}

/// A reaction to a message. A button press is reported as one too, with the emoji of the button's [`Choice`](crate::Choice).
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reaction {
    /// The message that it is on.
    pub message: MessageId,
    /// The reaction.
    pub emoji: Emoji,
    /// The emoji that it counts as if `emoji` itself is not a choice. For example, 👍 counts as ✅ on a platform that
    /// lacks ✅.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_for: Option<Emoji>,
    /// Whether it was taken back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
    /// Whether it is the press of a button. Nobody sees a press, so its sender is told if it does not count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_press: bool,
}

impl Event {
    /// An event with an empty [`key`](Self::key) and no [`self_id`](Self::self_id).
    pub fn new(
        address: Address,
        sender: Sender,
        at: Timestamp,
        payload: impl Into<Payload>,
    ) -> Self {
        Self {
            address,
            key: String::new(),
            at,
            sender,
            self_id: None,
            reply_handle: None,
            payload: payload.into(),
        }
    }

    /// Returns the id of the message that this event is, or that it happened to.
    pub fn message_id(&self) -> &MessageId {
        match &self.payload {
            Payload::Message(message) | Payload::Edit(message) => &message.id,
            Payload::Reaction(reaction) => &reaction.message,
            Payload::Withdrawal(withdrawal) => &withdrawal.message,
            Payload::Notice(notice) => &notice.id,
        }
    }

    /// Returns the message, if this event is one.
    pub fn message(&self) -> Option<&Message> {
        match &self.payload {
            Payload::Message(message) => Some(message),
            _ => None,
        }
    }

    /// Returns the notice, if this event is one.
    pub fn notice(&self) -> Option<&Notice> {
        match &self.payload {
            Payload::Notice(notice) => Some(notice),
            _ => None,
        }
    }

    /// Returns the reaction, if this event is one.
    pub fn reaction(&self) -> Option<&Reaction> {
        match &self.payload {
            Payload::Reaction(reaction) => Some(reaction),
            _ => None,
        }
    }

    crate::setters! {
        into with_key(key: String);
        some_into with_self_id(self_id: UserId);
        some_into with_reply_handle(reply_handle: String);
    }
}

impl From<Message> for Payload {
    fn from(message: Message) -> Self {
        Self::Message(message)
    }
}

impl From<Reaction> for Payload {
    fn from(reaction: Reaction) -> Self {
        Self::Reaction(reaction)
    }
}

impl Reaction {
    /// Creates the reaction `emoji` on `message`.
    pub fn new(message: impl Into<MessageId>, emoji: impl Into<Emoji>) -> Self {
        Self {
            message: message.into(),
            emoji: emoji.into(),
            stands_for: None,
            removed: false,
            is_press: false,
        }
    }

    crate::setters! {
        some_into with_stands_for(stands_for: Emoji);
        set with_removed(removed: bool);
        set with_is_press(is_press: bool);
    }
}

impl Sender {
    /// Creates a sender who is not a bot.
    pub fn new(id: impl Into<UserId>, name: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), is_bot: false }
    }

    crate::setters! {
        set with_is_bot(is_bot: bool);
    }
}

impl Message {
    /// A message that quotes nothing.
    pub fn new(id: impl Into<MessageId>, segments: Vec<Segment>) -> Self {
        Self {
            id: id.into(),
            segments,
            quote: None,
            mentions_other_bot: false,
            album: None,
            is_withdrawn: false,
        }
    }

    /// Returns what a person would read.
    pub fn text(&self) -> String {
        readable(&self.segments)
    }

    /// Returns the people who are mentioned individually. A mention of everyone adds nobody.
    pub fn mentions(&self) -> impl Iterator<Item = &UserId> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Mention { user, .. } => Some(user),
            _ => None,
        })
    }

    crate::setters! {
        some with_quote(quote: Quote);
        set with_mentions_other_bot(mentions_other_bot: bool);
        some_into with_album(album: String);
        set with_is_withdrawn(is_withdrawn: bool);
    }
}

impl Quote {
    /// A quote of which only the id is known.
    pub fn new(id: impl Into<MessageId>) -> Self {
        Self { id: id.into(), sender: None, segments: Vec::new() }
    }

    crate::setters! {
        some with_sender(sender: Sender);
        list with_segments(segments: Segment);
    }
}
