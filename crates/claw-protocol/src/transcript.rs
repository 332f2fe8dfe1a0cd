//! A conversation as a model sees it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One message of a conversation.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// What the model is told.
    User(Input),
    /// What the model said.
    Assistant(Answer),
    /// What one of its calls returned.
    Tool(ToolResult),
}

/// What the model is told.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Input {
    /// The text. It also names each image.
    pub text: String,
    /// Images for this request. They are never stored, so later requests carry only their names.
    #[serde(skip)]
    pub images: Vec<Image>,
    /// Where the pictures that came with it are kept, in a form of the caller's choosing. No model is sent this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<String>,
    /// Names the messages that were merged into it, in a form of the caller's choosing. No model is sent this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<String>,
}

/// An image for a model to look at.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// Its media type, such as `image/png`.
    pub media_type: &'static str,
    /// The file's bytes.
    pub bytes: Arc<[u8]>,
}

/// What the model said.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// The text. It may be empty if there are tool calls.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The tools that it wants run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// Reasoning and signatures, to be sent back unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// Fingerprints of what was left out of the request to get this answer, in a form of the caller's choosing.
    /// No model is sent them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<u64>,
    /// Where the pictures are kept that tools returned just before this answer. See [`Input::pictures`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_pictures: Vec<String>,
}

/// Opaque data from a provider, such as signed reasoning. It is sent back to that provider and to no other.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Replay {
    /// The provider that made it.
    pub provider: String,
    /// The data, in a form of the client's choosing.
    pub data: Value,
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
}

/// What a call returned.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct ToolResult {
    /// The [`ToolCall::id`] that this answers.
    pub call_id: String,
    /// What the model is told.
    pub text: String,
    /// Whether the call failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

impl Input {
    /// Creates an input without images.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    crate::setters! {
        list with_images(images: Image);
    }
}

impl Entry {
    /// Creates an input for the model, without images.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(Input::new(text))
    }

    /// Creates an answer from the model, without tool calls.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant(Answer::new(text, Vec::new()))
    }

    /// Returns the text of any kind of entry.
    pub fn text(&self) -> &str {
        match self {
            Self::User(Input { text, .. })
            | Self::Assistant(Answer { text, .. })
            | Self::Tool(ToolResult { text, .. }) => text,
        }
    }
}

impl Answer {
    /// An answer with nothing to replay.
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self { text: text.into(), calls, ..Self::default() }
    }

    crate::setters! {
        some with_replay(replay: Replay);
        set with_withheld(withheld: Vec<u64>);
    }
}
