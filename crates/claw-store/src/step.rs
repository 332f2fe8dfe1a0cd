//! The timeline that `claw why` shows.

use std::fmt;

use claw_protocol::hook::HookEvent;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Fate;

/// One thing that was done about an event.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// When it was done.
    pub at: Timestamp,
    /// Which node did it, where there are several. The store fills this in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// What was done.
    #[serde(flatten)]
    pub action: Action,
}

/// The kinds of [`Step`]. No text in them holds a configured secret.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "step")]
#[non_exhaustive]
pub enum Action {
    /// The event was stored.
    Received,
    /// The platform delivered it again.
    Redelivered,
    /// An agent was chosen.
    Routed {
        /// The agent.
        agent: String,
        /// The rule that chose it.
        rule: String,
    },
    /// The earlier message that this one is about was identified.
    Anchored {
        /// `explicit`, `inferred` or `fallback`.
        level: String,
        /// The id of the earlier message.
        message_id: String,
        /// How it was found.
        reason: String,
    },
    /// Its turn began.
    Started,
    /// The answer began to be shown while it was written.
    Previewed {
        /// The message that shows it.
        message_id: String,
    },
    /// An approved call is about to run.
    Running {
        /// The tool.
        name: String,
    },
    /// Its turn was resumed after a restart.
    Resumed {
        /// How many times the process has died while handling the event.
        crashes: u32,
    },
    /// Its turn was [put aside](crate::Batch::suspend).
    #[non_exhaustive]
    Suspended {
        /// Why.
        reason: String,
    },
    /// It had failed, and the operator has asked for it to be run again.
    Retried,
    /// A model was asked. An [`Explanation`](crate::Explanation) leaves this step out.
    #[non_exhaustive]
    Request {
        /// Where the parts of the request are stored, in a form of the engine's choosing.
        record: Value,
    },
    /// A model answered.
    Model {
        /// The model, as `provider/model`.
        model: String,
        /// How long it took, in milliseconds.
        ms: u64,
        /// Tokens in the prompt, if the provider said.
        input_tokens: Option<u64>,
        /// How many of those came from its cache.
        cached_tokens: Option<u64>,
        /// Tokens in the answer.
        output_tokens: Option<u64>,
    },
    /// A model call failed.
    ModelFailed {
        /// The model, as `provider/model`.
        model: String,
        /// How long it took, in milliseconds.
        ms: u64,
        /// The class of the failure and the provider's error message.
        error: String,
    },
    /// A tool was called.
    Tool {
        /// The tool.
        name: String,
        /// The start of its arguments.
        arguments: String,
        /// How long it took, in milliseconds.
        ms: u64,
        /// Whether it failed.
        failed: bool,
        /// The start of its result.
        result: String,
    },
    /// A hook changed or stopped something, or failed. [`Action::hook`] makes this step.
    #[non_exhaustive]
    Hook {
        /// The hook.
        name: String,
        /// The point at which it was called, such as `before_send`.
        event: String,
        /// What came of it: `replace`, `reply`, `stop` or `error`.
        action: String,
        /// The start of what it was shown and what it returned, or its reason, or the error.
        detail: String,
    },
    /// Something that the operator should know, such as an attachment that could not be fetched.
    Note {
        /// What happened.
        text: String,
    },
    /// The state of one part of the reply. These steps are made from the outbox when a record is explained.
    Part {
        /// Its place in its answer, from 1.
        number: u32,
        /// How many parts that answer has.
        of: u32,
        /// What it says.
        text: String,
        /// Its delivery status.
        #[serde(flatten)]
        fate: Fate,
    },
    /// A step that only a newer release knows.
    #[non_exhaustive]
    Unknown {
        /// What that release calls it.
        name: String,
        /// Its fields, as JSON.
        detail: String,
    },
}

impl Step {
    /// Returns a step that says that `action` was done at the time `at`.
    pub fn new(at: Timestamp, action: Action) -> Self {
        Self { at, node: None, action }
    }

    claw_protocol::setters! {
        some_into with_node(node: String);
    }
}

impl Action {
    /// Returns an [`Action::Suspended`].
    pub fn suspended(reason: impl Into<String>) -> Self {
        Self::Suspended { reason: reason.into() }
    }

    /// Returns an [`Action::Request`].
    pub fn request(record: Value) -> Self {
        Self::Request { record }
    }

    /// Returns an [`Action::Hook`].
    pub fn hook(name: &str, event: HookEvent, action: &str, detail: impl Into<String>) -> Self {
        Self::Hook {
            name: name.into(),
            event: event.as_str().into(),
            action: action.into(),
            detail: detail.into(),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Received => f.write_str("received and stored"),
            Self::Redelivered => {
                f.write_str("delivered again by the platform; nothing more was done")
            }
            Self::Routed { agent, rule } => write!(f, "routed to {agent} ({rule})"),
            Self::Anchored { level, message_id, reason } => {
                write!(f, "about message {message_id} ({level}: {reason})")
            }
            Self::Running { name } => write!(f, "running the approved call of {name}"),
            Self::Previewed { message_id } => {
                write!(f, "showing the answer as it is written, in message {message_id}")
            }
            Self::Suspended { reason } => write!(f, "waiting for a model: {reason}"),
            Self::Retried => f.write_str("the operator asked to run it again"),
            Self::Request { .. } => f.write_str("a model was asked"),
            Self::Started => f.write_str("turn started"),
            Self::Resumed { crashes } => {
                write!(f, "turn taken up after a restart (crashes so far: {crashes})")
            }
            Self::Model { model, ms, input_tokens: Some(input), cached_tokens, output_tokens } => {
                let cached = cached_tokens.unwrap_or(0);
                let output = output_tokens.unwrap_or(0);
                write!(
                    f,
                    "{model} answered in {ms} ms: {input} tokens in ({cached} cached), {output} out"
                )
            }
            Self::Model { model, ms, .. } => {
                write!(f, "{model} answered in {ms} ms, with no token counts")
            }
            Self::ModelFailed { model, ms, error } => {
                write!(f, "{model} failed after {ms} ms: {error}")
            }
            Self::Tool { name, arguments, ms, failed, result } => {
                let ended = if *failed { "failed" } else { "returned" };
                write!(f, "tool {name} {arguments} {ended} in {ms} ms: {result:?}")
            }
            Self::Hook { name, event, action, detail } => {
                write!(f, "hook {name} at {event}: {action}: {detail}")
            }
            Self::Note { text } => f.write_str(text),
            Self::Part { number, of, text, fate } => {
                write!(f, "part {number}/{of} {fate}: {text:?}")
            }
            Self::Unknown { name, detail } => {
                write!(f, "unknown step `{name}`, from a newer release: {detail}")
            }
        }
    }
}
