//! The stored form of a request. Its names must not change.

use claw_memory::Scope;
use claw_protocol::{tool::ToolSpec, transcript::Entry};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

/// The key of a shared text.
pub(super) type Key = i64;

/// Where a request stands in its conversation.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Place {
    /// The position in the log at which its turn starts.
    pub(crate) turn_position: u64,
    /// How many answers the turn had by then.
    pub(crate) round: usize,
}

#[derive(Deserialize, Serialize)]
pub(super) struct RequestRecord {
    #[serde(flatten)]
    pub(super) place: Place,
    /// The model that answered, or else the last that was tried.
    pub(super) model: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_unanswered: bool,
    /// The start of the system prompt, if that says who the agent is.
    pub(super) identity: Option<Key>,
    /// The rest of the system prompt.
    pub(super) system: Vec<Key>,
    /// A JSON list of [`StoredTool`]s.
    pub(super) tools: Key,
    /// How many of the items of the record before this one come before `items`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) repeated: usize,
    pub(super) items: Vec<Item>,
    /// The time zone of the recalled lines.
    pub(super) zone: String,
    pub(super) max_tokens: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) temperature: Option<f64>,
    /// The [`checksum`] of the conversation, which tells whether it still reads as it did.
    pub(super) checksum: u32,
}

/// One or more entries of the conversation.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Item {
    /// The entries of the log from the first of these positions up to, but without, the second.
    Log(u64, u64),
    /// An entry that is not in the log as it is.
    Entry {
        base: Base,
        text: Vec<Fragment>,
        /// The paths of the pictures that it showed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pictures: Vec<String>,
    },
}

/// All of an entry but its text.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Base {
    /// The entry at this position of the log.
    Log(u64),
    /// The JSON of an entry.
    Text(Key),
}

/// A piece of an entry's text.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fragment {
    /// The text of the entry's base.
    Own,
    Text(Key),
    /// The lines for the memories with these numbers.
    Recalled(Scope, Vec<u64>),
}

#[derive(Deserialize, Serialize)]
pub(super) struct StoredTool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) parameters: Box<RawValue>,
}

impl From<&ToolSpec> for StoredTool {
    fn from(tool: &ToolSpec) -> Self {
        Self {
            name: tool.name.clone(),
            description: tool.description.clone(),
            parameters: tool.parameters.clone(),
        }
    }
}

pub(super) fn checksum<'a>(entries: impl Iterator<Item = &'a Entry>) -> u32 {
    let digest =
        entries.fold(Sha256::new(), |hash, entry| hash.chain_update(entry.text())).finalize();
    digest.iter().take(4).fold(0, |number, byte| number << 8 | u32::from(*byte))
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
