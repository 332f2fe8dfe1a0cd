//! Platforms on which a bot may speak only in reply, a few times, and for a while.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The sends that a person's message allows a bot.
///
/// The adapter only describes the rule, and gives each such event a [`reply_handle`](crate::Event::reply_handle). The engine
/// stores the handles, counts the sends, merges parts to fit, and holds what does not fit until someone writes again.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct SendWindow {
    /// How many messages the bot may send.
    pub sends: u32,
    /// For how long it may.
    pub lasts: Duration,
    /// Whether each message has a window of its own. Otherwise it replaces that of the one before.
    pub is_per_message: bool,
    /// Whether a send outside any window is worth trying.
    pub allows_unprompted: bool,
    /// Whether the platform drops a second send in the same [`ReplySlot`].
    pub drops_repeats: bool,
}

/// One of the sends that a [`SendWindow`] allows. It is stored with its draft, so a repeat of that send has the same.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ReplySlot {
    /// The [`reply_handle`](crate::Event::reply_handle) of the event that opened the window.
    pub handle: String,
    /// Which of the window's sends this is, from 1.
    pub number: u32,
    /// When the window shuts.
    pub until: Timestamp,
}

impl SendWindow {
    /// Returns a window that a newer message replaces, and outside which nothing can be sent.
    pub fn new(sends: u32, lasts: Duration) -> Self {
        Self { sends, lasts, is_per_message: false, allows_unprompted: false, drops_repeats: false }
    }

    crate::setters! {
        set with_is_per_message(is_per_message: bool);
        set with_allows_unprompted(allows_unprompted: bool);
        set with_drops_repeats(drops_repeats: bool);
    }
}

impl ReplySlot {
    /// Returns the send `number` of the window that `handle` has opened.
    pub fn new(handle: impl Into<String>, number: u32, until: Timestamp) -> Self {
        Self { handle: handle.into(), number, until }
    }
}
