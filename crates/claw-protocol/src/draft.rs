//! What an adapter is asked to send.

use serde::{Deserialize, Serialize};

use crate::{Emoji, MessageId, ReplySlot, Segment, UserId, readable};

/// One chat message that is ready to send.
///
/// ```
/// use claw_protocol::{Draft, Segment};
///
/// let mut draft = Draft::new(vec![Segment::mention("200001"), Segment::text(" the build passed")]);
/// draft.quote = Some("42".into());
/// assert_eq!(draft.text(), "@200001 the build passed");
/// ```
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Draft {
    /// What it says.
    pub segments: Vec<Segment>,
    /// The message to show as quoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<MessageId>,
    /// The message that started its turn, whether or not that is quoted. Some platforms take a reply only through it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<MessageId>,
    /// A preview that is to become this message; see [`Previews`](crate::adapter::Previews).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<MessageId>,
    /// Whether its text is to be shown exactly as it is. Otherwise it is Markdown, on platforms that have any.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_literal: bool,
    /// The person whom it answers. Setting this does not mention them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<UserId>,
    /// The answers to offer as buttons, where the platform has them. The text lists them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choice>,
    /// The reply that it is sent as, in a chat that has a [window](crate::SendWindow). Without one it is unprompted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<ReplySlot>,
}

/// One answer to a question.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The reaction that selects this answer.
    pub emoji: Emoji,
    /// What it means.
    pub value: String,
}

impl Choice {
    /// Creates the answer `value`, which people select by reacting with `emoji`.
    pub fn new(emoji: impl Into<Emoji>, value: impl Into<String>) -> Self {
        Self { emoji: emoji.into(), value: value.into() }
    }
}

impl Draft {
    /// A message that quotes nothing.
    pub fn new(segments: Vec<Segment>) -> Self {
        Self { segments, ..Self::default() }
    }

    /// A message of text that is shown exactly as it is.
    pub fn plain(text: impl Into<String>) -> Self {
        Self { is_literal: true, ..Self::new(vec![Segment::text(text)]) }
    }

    /// Returns what a person would read.
    pub fn text(&self) -> String {
        readable(&self.segments)
    }

    crate::setters! {
        some_into with_quote(quote: MessageId);
        some_into with_origin(origin: MessageId);
        some_into with_replaces(replaces: MessageId);
        set with_is_literal(is_literal: bool);
        some_into with_answers(answers: UserId);
        list with_choices(choices: Choice);
        some with_slot(slot: ReplySlot);
    }
}
