//! One person's reactions to one question, put back in the order in which they were made.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Cast, Ignored};

/// Choices are given by position. Every method that returns an error has changed nothing.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct Voter {
    latest: Option<(usize, Timestamp)>,
    standing: bool,
    /// When each choice was last taken back, since a removal can overtake the reaction that it removes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removals: Vec<(usize, Timestamp)>,
}

impl Voter {
    pub(crate) fn vote(&self) -> Option<usize> {
        self.latest.filter(|_| self.standing).map(|(choice, _)| choice)
    }

    pub(crate) fn add(&mut self, choice: usize, at: Timestamp) -> Result<Cast, Ignored> {
        if self.latest.is_some_and(|(_, latest)| at < latest) {
            return Err(Ignored::OutOfOrder);
        }
        let standing = self.removed(choice).is_none_or(|removed| removed <= at);
        if (self.latest, self.standing) == (Some((choice, at)), standing) {
            return Err(Ignored::Repeated);
        }
        (self.latest, self.standing) = (Some((choice, at)), standing);
        Ok(if standing { Cast::Counted } else { Cast::Withdrawn })
    }

    pub(crate) fn remove(&mut self, choice: usize, at: Timestamp) -> Result<Cast, Ignored> {
        let removed = self.removed(choice);
        if self.latest.is_some_and(|(_, latest)| at < latest) || removed > Some(at) {
            return Err(Ignored::OutOfOrder);
        }
        if self.vote() == Some(choice) {
            self.standing = false;
        } else if removed == Some(at) {
            return Err(Ignored::Repeated);
        }
        self.removals.retain(|(other, _)| *other != choice);
        self.removals.push((choice, at));
        Ok(Cast::Withdrawn)
    }

    /// Returns whether `choice` confirms their last answer. A redelivery has the same time, so it never does.
    pub(crate) fn confirms(&self, choice: usize, at: Timestamp) -> bool {
        self.latest.is_some_and(|(first, then)| first == choice && then < at)
    }

    fn removed(&self, choice: usize) -> Option<Timestamp> {
        self.removals.iter().find(|(other, _)| *other == choice).map(|(_, at)| *at)
    }
}
