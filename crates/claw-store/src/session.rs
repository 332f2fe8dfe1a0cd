//! Sessions: the log of each conversation.

use claw_protocol::transcript::Entry;

use crate::{Id, Part};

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
    /// The [undelivered](crate::Fate::is_undelivered) parts of the replies to its
    /// [last requests](Self::last_requests), oldest first. A store that leaves this empty costs the model that news.
    pub undelivered: Vec<Part>,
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

    /// Returns the requests of the last three turns in the window, newest first.
    pub fn last_requests(&self) -> Vec<Id> {
        let turns = self.window.chunk_by(|entry, next| entry.request == next.request);
        turns.rev().flat_map(<[Logged]>::first).map(|entry| entry.request).take(3).collect()
    }

    claw_protocol::setters! {
        list with_undelivered(undelivered: Part);
        list with_window(window: Logged);
        set with_start(start: u64);
        set with_heard(heard: Id);
        set with_noted(noted: u64);
    }
}
