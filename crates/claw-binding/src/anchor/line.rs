//! The parts of a message that show whom it is for.

use claw_protocol::{Event, MessageId, Segment, UserId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::names::Edges;

/// What the resolver needs of a message.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// The platform's id for it. Without one, it cannot be a later line's anchor.
    pub id: Option<MessageId>,
    /// Who wrote it.
    pub sender: UserId,
    /// What others would type to address the sender; empty if unknown.
    pub name: String,
    /// When it was written.
    pub at: Timestamp,
    /// The message that the platform says it answers.
    pub parent: Option<MessageId>,
    /// Whom the platform says it is for. The first is remembered as the one it was said to.
    pub addressees: Vec<UserId>,
    pub(super) edges: Edges,
}

impl Line {
    /// The most addressees that are considered.
    pub const ADDRESSEES: usize = 8;

    /// A line with no text, name, parent or addressee.
    pub fn new(id: Option<MessageId>, sender: UserId, at: Timestamp) -> Self {
        Self {
            id,
            sender,
            name: String::new(),
            at,
            parent: None,
            addressees: Vec::new(),
            edges: Edges::default(),
        }
    }

    /// Reads a received message. Any other event gives `None`.
    pub fn of(event: &Event) -> Option<Self> {
        let message = event.message()?;
        let quote = message.quote.as_ref();
        let quoted_sender = quote.and_then(|quote| quote.sender.as_ref()).map(|sender| &sender.id);
        let mut texts = message.segments.iter().filter_map(|segment| match segment {
            Segment::Text(text) if !text.trim().is_empty() => Some(text.as_str()),
            _ => None,
        });
        let first = texts.next().unwrap_or_default();
        Some(Self {
            id: Some(message.id.clone()).filter(|id| !id.as_str().is_empty()),
            sender: event.sender.id.clone(),
            name: event.sender.name.clone(),
            at: event.at,
            parent: quote.map(|quote| quote.id.clone()),
            addressees: message
                .mentions()
                .chain(quoted_sender)
                .take(Self::ADDRESSEES)
                .cloned()
                .collect(),
            edges: Edges::new(first, texts.next_back().unwrap_or(first)),
        })
    }

    /// The message `id`, with which `bot` answered `to`.
    pub fn reply(id: MessageId, bot: UserId, to: UserId, at: Timestamp) -> Self {
        Self { addressees: vec![to], ..Self::new(Some(id), bot, at) }
    }

    /// Sets the line's text. Only its start and its end are kept, since that is where people type a name.
    #[must_use]
    pub fn with_text(self, text: &str) -> Self {
        Self { edges: Edges::new(text, text), ..self }
    }

    claw_protocol::setters! {
        into with_name(name: String);
        some_into with_parent(parent: MessageId);
        list with_addressees(addressees: UserId);
    }
}
