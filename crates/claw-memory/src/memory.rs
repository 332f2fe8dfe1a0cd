//! One thing that can be recalled.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A message, a note or an imported record.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// Its name within its scope.
    pub id: String,
    /// What was said.
    pub text: String,
    /// Who said it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// When.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// Where. Neighbours in one conversation help each other to be found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
}

/// A memory that a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The memory.
    pub memory: Memory,
    /// How well it fits. Scores compare only within one search.
    pub score: f32,
}

impl Hit {
    /// `memory`, found with `score`.
    pub fn new(memory: Memory, score: f32) -> Self {
        Self { memory, score }
    }
}

impl Memory {
    /// A memory of which only the words are known.
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id: id.into(), text: text.into(), speaker: None, time: None, conversation: None }
    }
}
