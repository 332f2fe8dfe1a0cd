//! A summary of a scope's memories, which shows when a search that excludes a conversation can skip the scope.

use jiff::Timestamp;

use super::terms::hash;

#[derive(Clone, Copy, Default)]
pub(super) enum Coverage {
    #[default]
    Empty,
    /// All memories are of the conversation with this hash, and none is older than this.
    One(u64, Timestamp),
    /// They are of several conversations, or nothing is known.
    Any,
}

impl Coverage {
    /// Takes one more memory into account. `memory` is its conversation and time, if both are known.
    pub(super) fn add(&mut self, memory: Option<(&str, Timestamp)>) {
        *self = match (*self, memory) {
            (Self::Empty, Some((conversation, time))) => Self::One(hash(conversation), time),
            (Self::One(only, since), Some((conversation, time))) if only == hash(conversation) => {
                Self::One(only, since.min(time))
            }
            _ => Self::Any,
        };
    }

    /// Returns whether some memory may lie outside `excluded`.
    pub(super) fn has_any_outside(self, excluded: Option<(&str, Timestamp)>) -> bool {
        match self {
            Self::Empty => false,
            Self::One(only, since) => excluded
                .is_none_or(|(conversation, from)| only != hash(conversation) || since < from),
            Self::Any => true,
        }
    }
}
