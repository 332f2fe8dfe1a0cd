//! A summary of a scope's memories, which shows when a search that excludes a conversation can skip the scope.

use jiff::Timestamp;

use super::terms::hash;

/// The hash of a conversation, and a time in microseconds.
pub(super) type Since = (u64, i64);

#[derive(Clone, Copy, Default)]
pub(super) enum Coverage {
    #[default]
    Empty,
    /// All memories are of this conversation, and none is older than this.
    One(Since),
    /// They are of several conversations, or nothing is known.
    Any,
}

impl Coverage {
    /// Takes one more memory into account. `memory` is its conversation and time, if both are known.
    pub(super) fn add(&mut self, memory: Option<Since>) {
        *self = match (*self, memory) {
            (Self::Empty, Some(first)) => Self::One(first),
            (Self::One((only, since)), Some((conversation, time))) if only == conversation => {
                Self::One((only, since.min(time)))
            }
            _ => Self::Any,
        };
    }

    /// Returns whether some memory may lie outside `excluded`.
    pub(super) fn has_any_outside(self, excluded: Option<Since>) -> bool {
        match self {
            Self::Empty => false,
            Self::One((only, since)) => {
                excluded.is_none_or(|(conversation, from)| only != conversation || since < from)
            }
            Self::Any => true,
        }
    }
}

pub(super) fn since((conversation, time): (&str, Timestamp)) -> Since {
    (hash(conversation), time.as_microsecond())
}
