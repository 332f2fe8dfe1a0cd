//! One thing that can be recalled.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Scope;

/// A message, a note or an imported record.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// Its id within its scope.
    pub id: String,
    /// What was said.
    pub text: String,
    /// Who said it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// When it was said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// The conversation that it belongs to. A memory ranks higher when its neighbours in that conversation match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
}

/// A memory that a search found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hit {
    /// The memory.
    pub memory: Memory,
    /// How well it fits. Scores can be compared only within one search.
    pub score: f32,
    /// Its scope and its number there, if it is from an [`Archive`](crate::Archive).
    pub place: Option<(Scope, u64)>,
}

/// Two hits are equal wherever their memories are stored.
impl PartialEq for Hit {
    fn eq(&self, other: &Self) -> bool {
        self.memory == other.memory && self.score == other.score
    }
}

impl Hit {
    /// Creates a hit.
    pub fn new(memory: Memory, score: f32) -> Self {
        Self { memory, score, place: None }
    }
}

impl Memory {
    /// Creates a memory with no speaker, time or conversation.
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id: id.into(), text: text.into(), speaker: None, time: None, conversation: None }
    }

    claw_protocol::setters! {
        some_into with_speaker(speaker: String);
        some with_time(time: Timestamp);
        some_into with_conversation(conversation: String);
    }
}

impl From<&str> for Memory {
    /// Creates a memory whose text is also its id, so that a scope holds the same text only once.
    fn from(text: &str) -> Self {
        Self::new(text, text)
    }
}

impl From<String> for Memory {
    /// Creates a memory whose text is also its id, so that a scope holds the same text only once.
    fn from(text: String) -> Self {
        Self::new(text.clone(), text)
    }
}
