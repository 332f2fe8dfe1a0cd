//! The messages between a terminal and a gateway.

use claw_protocol::{AgentId, Choice, MediaKind, MessageId};
use claw_store::{Id, Verdict};
use serde::{Deserialize, Serialize};

/// One line of the stream that a terminal follows.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "type")]
#[non_exhaustive]
pub enum Update {
    /// The first line.
    Opened {
        /// Names this terminal in its other requests.
        terminal: u64,
    },
    /// The bot says something. The next message waits until this one is confirmed.
    #[non_exhaustive]
    Message {
        /// What to confirm.
        message_id: MessageId,
        /// The request that it answers, which may be one from an earlier terminal.
        request_id: Option<Id>,
        /// What it says.
        text: String,
        /// Who says it.
        agent: Option<AgentId>,
        /// Whether it is to be shown exactly as it is, and not as Markdown.
        is_literal: bool,
        /// The question that it asks, if it does.
        question: Option<Id>,
        /// The answers to that question.
        choices: Vec<Choice>,
        /// The files that are attached to it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<SentFile>,
    },
    /// The answer so far. The next message of the same request replaces it.
    Preview {
        /// The request that it answers.
        request_id: Id,
        /// Who says it.
        agent: Option<AgentId>,
        /// What it says. An empty one takes the preview away.
        text: String,
    },
    /// A message from this terminal has got its outcome.
    Settled {
        /// The message's request id.
        request_id: Id,
        /// What became of it.
        #[serde(flatten)]
        verdict: Verdict,
    },
}

/// A message that is safely stored.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Accepted {
    /// The id that updates, logs and `claw why` know it by.
    pub request_id: Id,
}

/// A file that the agent has sent, which can be [downloaded](super::Terminal::download) for a day.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SentFile {
    /// The id by which it is downloaded.
    pub file_id: String,
    /// Its name. A model may have chosen it, so it is not safe to use as a path.
    pub name: String,
    /// What sort of file it is. Speech is audio.
    pub kind: MediaKind,
    /// Its size in bytes.
    pub size: u64,
}

/// A file that waits for the terminal's next message.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Uploaded {
    /// The id by which that message names it.
    pub file_id: String,
}

/// The body of a request that sends a message.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Say {
    #[serde(default)]
    pub(crate) text: String,
    pub(crate) agent: Option<AgentId>,
    /// The ids of uploads. An empty list is left out, since an older gateway refuses the field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<String>,
    /// A second request with the same key gives the first one's request id, and sends nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
}
