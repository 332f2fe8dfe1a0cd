//! Sessions: the log of each conversation.

use claw_protocol::transcript::Entry;

use crate::Id;

/// The part of a conversation that a turn needs. Its *window* is the recent entries that the model is shown.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Session {
    /// The log from the start of the window on, oldest first.
    pub window: Vec<Logged>,
    /// The position at which the window starts.
    pub start: u64,
    /// The newest event of the chat that the session has been shown or has skipped.
    pub heard: Id,
    /// The position up to which notes have been taken.
    pub noted: u64,
}

/// One entry of a session's log.
#[doc(alias = "LogEntry")]
#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    /// The event whose turn wrote it.
    pub request: Id,
    /// What was said.
    pub entry: Entry,
}

impl Session {
    /// Returns the position of the next entry. Positions count from 0 and have no gaps.
    pub fn end(&self) -> u64 {
        self.start + self.window.len() as u64
    }

    claw_protocol::setters! {
        list with_window(window: Logged);
        set with_start(start: u64);
        set with_heard(heard: Id);
        set with_noted(noted: u64);
    }
}
