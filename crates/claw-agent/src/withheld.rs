//! What a provider has refused in one conversation, and is therefore left out of later requests.
//!
//! Each piece is identified by a fingerprint. The fingerprints are stored in the log with the answer that was obtained
//! without those pieces. So they last as long as that answer is in the window, and `/new` and `/forget` remove them.

use std::{borrow::Cow, collections::BTreeSet};

use claw_protocol::transcript::Entry;
use claw_store::{Id, Logged};
use sha2::{Digest as _, Sha256};

/// The prefix of a line of talk that was not addressed to the agent.
pub(crate) const OVERHEARD: &str = "[overheard in ";
/// The prefixes of the lines that the gateway puts before a message, for words that were not addressed to the agent.
pub(crate) const TALK_LINES: [&str; 4] =
    [OVERHEARD, "[quoted from this chat", "[the text of ", "[your reply of "];
/// The prefixes of the lines that the gateway puts before a message, for memories.
pub(crate) const MEMORY_LINES: [&str; 2] = ["[recalled", "[your own day]"];

/// What the model reads in place of a piece.
pub(crate) const MARK: &str =
    "[Something is withheld here, because the model's provider refused it.]";

/// One piece of a request that can be withheld.
#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    /// A line of talk, of memory or of the system prompt.
    Line(&'a str),
    /// The whole turn of this request.
    Turn(Id),
    /// The answer or tool result at this index in the turn of this request.
    Entry(Id, usize),
    /// The images that came with this request.
    Images(Id),
    /// The tool of this name.
    Tool(&'a str),
}

/// The fingerprints of withheld pieces.
#[derive(Clone, Default)]
pub(crate) struct Withheld(BTreeSet<u64>);

impl Piece<'_> {
    /// Fingerprints are stored, so the way in which they are made must not change.
    pub(crate) fn fingerprint(self) -> u64 {
        let name = match self {
            // Overheard words may be recalled later with another prefix, so only the words are hashed.
            Self::Line(line) if is_added(line) => {
                format!("words {}", line.split_once(": \"").map_or(line, |(_, words)| words))
            }
            Self::Line(line) => format!("line {line}"),
            Self::Turn(request) => format!("turn {request}"),
            Self::Entry(request, place) => format!("entry {request} {place}"),
            Self::Images(request) => format!("images {request}"),
            Self::Tool(name) => format!("tool {name}"),
        };
        let digest = Sha256::digest(name);
        digest.iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
    }
}

impl Withheld {
    /// Returns the pieces that were withheld to obtain the answers in `log`.
    pub(crate) fn of<'a>(log: impl IntoIterator<Item = &'a Logged>) -> Self {
        let fingerprints = log.into_iter().flat_map(|logged| match &logged.entry {
            Entry::Assistant(answer) => answer.withheld.as_slice(),
            _ => &[],
        });
        fingerprints.copied().collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has(&self, piece: Piece<'_>) -> bool {
        !self.is_empty() && self.0.contains(&piece.fingerprint())
    }

    pub(crate) fn add(&mut self, fingerprints: &[u64]) {
        self.0.extend(fingerprints);
    }

    /// Returns `text` with a mark in place of each withheld line.
    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.is_empty() {
            return text.into();
        }
        let lines =
            text.split('\n').map(|line| if self.has(Piece::Line(line)) { MARK } else { line });
        lines.collect::<Vec<_>>().join("\n").into()
    }
}

impl FromIterator<u64> for Withheld {
    fn from_iter<T: IntoIterator<Item = u64>>(fingerprints: T) -> Self {
        Self(fingerprints.into_iter().collect())
    }
}

/// Returns whether `line` is one of those that the gateway puts before a message.
fn is_added(line: &str) -> bool {
    TALK_LINES.iter().chain(&MEMORY_LINES).any(|start| line.starts_with(start))
}
