//! One person's reactions to one question, put back in the order in which they were made.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Cast, Ignored};

/// One person's vote. A choice is named by its index. A method that returns an error has changed nothing.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct Voter {
    /// The choice that they reacted with last, and when.
    latest: Option<(usize, Timestamp)>,
    /// Whether that reaction counts, because it was not taken back.
    standing: bool,
    /// When each choice was last taken back, since a removal can arrive before the reaction that it removes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removals: Vec<(usize, Timestamp)>,
}

impl Voter {
    /// Returns the choice that counts as their vote.
    pub(crate) fn vote(&self) -> Option<usize> {
        self.latest.filter(|_| self.standing).map(|(choice, _)| choice)
    }

    /// Records that they reacted with `choice` at the platform's time `at`.
    pub(crate) fn add(&mut self, choice: usize, at: Timestamp) -> Result<Cast, Ignored> {
        if self.latest.is_some_and(|(_, latest)| at < latest) {
            return Err(Ignored::OutOfOrder);
        }
        let standing = self.removed_at(choice).is_none_or(|removed_at| removed_at <= at);
        if self.latest == Some((choice, at)) && self.standing == standing {
            return Err(Ignored::Repeated);
        }
        self.latest = Some((choice, at));
        self.standing = standing;
        Ok(if standing { Cast::Counted } else { Cast::Withdrawn })
    }

    /// Records that they took back `choice` at the platform's time `at`.
    pub(crate) fn remove(&mut self, choice: usize, at: Timestamp) -> Result<Cast, Ignored> {
        let removed_at = self.removed_at(choice);
        if self.latest.is_some_and(|(_, latest)| at < latest) || removed_at > Some(at) {
            return Err(Ignored::OutOfOrder);
        }
        if self.vote() == Some(choice) {
            self.standing = false;
        } else if removed_at == Some(at) {
            return Err(Ignored::Repeated);
        }
        self.removals.retain(|(other, _)| *other != choice);
        self.removals.push((choice, at));
        Ok(Cast::Withdrawn)
    }

    /// Returns whether `choice` confirms their last answer. A redelivery has the same time, so it never does.
    pub(crate) fn confirms(&self, choice: usize, at: Timestamp) -> bool {
        self.latest.is_some_and(|(last_choice, last_at)| last_choice == choice && last_at < at)
    }

    fn removed_at(&self, choice: usize) -> Option<Timestamp> {
        self.removals.iter().find(|(other, _)| *other == choice).map(|(_, at)| *at)
    }
}
