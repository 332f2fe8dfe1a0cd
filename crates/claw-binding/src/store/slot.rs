//! All that is kept about one message.

use claw_protocol::{Reaction, UserId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Ballot, Callback};

/// All that is kept about one message: early reactions, then its question, then briefly how that ended.
///
/// One record holds all three, so that a reaction cannot slip between a check and a bind.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Slot {
    pub(crate) due: Timestamp,
    pub(crate) state: State,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Held(Vec<EarlyReaction>),
    Open { ballot: Ballot, callback: Callback },
    Closed,
    Expired,
}

/// A reaction that arrived before its message had a question. It is kept until `until`.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct EarlyReaction {
    pub(crate) user: UserId,
    pub(crate) reaction: Reaction,
    pub(crate) at: Timestamp,
    pub(crate) until: Timestamp,
}

impl Slot {
    /// Returns when its question times out or, if it has none, when it may be forgotten.
    pub fn due(&self) -> Timestamp {
        self.due
    }

    /// Returns whether it has an open question, and so must outlast [`due`](Self::due) until it is swept.
    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open { .. })
    }

    /// Returns whether it only holds early reactions, and so counts against
    /// [`MAX_HELD_MESSAGES`](super::MAX_HELD_MESSAGES).
    pub fn is_held(&self) -> bool {
        matches!(self.state, State::Held(_))
    }
}
