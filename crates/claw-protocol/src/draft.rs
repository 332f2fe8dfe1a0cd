//! What an adapter is asked to send.

use serde::{Deserialize, Serialize};

use crate::{Emoji, MessageId, Segment, UserId, readable};

/// One chat message, ready to go.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Draft {
    /// What it says.
    pub segments: Vec<Segment>,
    /// The message to show as quoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<MessageId>,
    /// Whom it answers. This does not mention them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<UserId>,
    /// The answers to offer as buttons, where the platform has them. The text lists them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choice>,
}

/// One answer to a question.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Choice {
    /// The reaction that gives it.
    pub emoji: Emoji,
    /// What it means.
    pub value: String,
}

impl Draft {
    /// A message that quotes nothing.
    pub fn new(segments: Vec<Segment>) -> Self {
        Self { segments, ..Self::default() }
    }

    /// A message of plain text.
    pub fn plain(text: impl Into<String>) -> Self {
        Self::new(vec![Segment::text(text)])
    }

    /// Returns what a person would read.
    pub fn text(&self) -> String {
        readable(&self.segments)
    }
}
