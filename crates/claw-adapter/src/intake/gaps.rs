//! The chats that may have messages which the store lacks. This is only bookkeeping, and fetches nothing.

use std::{collections::HashMap, time::Duration};

use claw_protocol::{
    Chat,
    adapter::{Gap, SendError},
};
use tokio::time::Instant;

use super::NotYet;
use crate::{Failure, Reconnect};

/// The most chats that await a catch-up. A further one is logged, and not fetched.
pub const MAX_GAPS: usize = 4096;
/// How often a fetch may end without a clear answer before its gap is given up.
const MAX_ATTEMPTS: u32 = 3;

/// The open gaps, at most one for each chat.
#[derive(Default)]
pub(super) struct Gaps {
    open: HashMap<Chat, OpenGap>,
    /// No fetch starts before this time.
    paused_until: Option<Instant>,
    pauses: Reconnect,
    /// Whether the stored gaps have been read. Saving before that would erase them.
    is_loaded: bool,
    has_changed: bool,
}

struct OpenGap {
    gap: Gap,
    /// When to fetch. Starting a fetch clears it. If it is set again when the fetch ends, the gap has grown meanwhile.
    due: Option<Instant>,
    is_fetching: bool,
    failures: u32,
    /// Whether the chat's live events wait for it.
    holds: bool,
}

impl Gaps {
    /// Opens the gaps that were found after a connect, and lets fetches start at once.
    pub(super) fn load(&mut self, found: impl Iterator<Item = Gap>) {
        found.for_each(|gap| self.open(gap));
        self.is_loaded = true;
        self.paused_until = None;
        self.pauses = Reconnect::default();
    }

    /// Records a gap, or widens the one that its chat already has.
    pub(super) fn open(&mut self, gap: Gap) {
        let due = Some(Instant::now());
        self.has_changed = true;
        if let Some(known) = self.open.get_mut(&gap.chat) {
            known.due = due;
            known.holds = true;
            if gap.since < known.gap.since {
                known.gap = gap;
            } else if gap.since == known.gap.since && gap.after != known.gap.after {
                // Ids have no order, so only the time is sure to cover both.
                known.gap.after = None;
            }
        } else if self.open.len() < MAX_GAPS {
            let new = OpenGap { gap, due, is_fetching: false, failures: 0, holds: true };
            self.open.insert(new.gap.chat.clone(), new);
        } else {
            tracing::warn!(chat = %gap.chat, "a gap could not be closed: {MAX_GAPS} chats already await a catch-up");
        }
    }

    /// Returns whether a live event of `chat` should wait.
    pub(super) fn holds(&self, chat: &Chat) -> bool {
        !self.open.is_empty() && self.open.get(chat).is_some_and(|open| open.holds)
    }

    /// Records that live events of `chat` went ahead of its gap. Later ones do not wait either.
    pub(super) fn bypass(&mut self, chat: &Chat) {
        if let Some(open) = self.open.get_mut(chat) {
            open.holds = false;
        }
    }

    /// Picks a gap that is due, and marks it as being fetched. The chats in `urgent` come first, and then the most
    /// recently active one.
    pub(super) fn start<'a>(
        &mut self,
        mut urgent: impl Iterator<Item = &'a Chat>,
    ) -> Result<Gap, NotYet> {
        if self.open.is_empty() {
            return Err(None);
        }
        let now = Instant::now();
        if self.paused_until > Some(now) {
            return Err(self.paused_until);
        }
        let idle = || self.open.values().filter(|open| !open.is_fetching);
        let is_ready =
            |open: &&OpenGap| !open.is_fetching && open.due.is_some_and(|due| due <= now);
        let next = urgent
            .find_map(|chat| self.open.get(chat).filter(is_ready))
            .or_else(|| idle().filter(is_ready).max_by_key(|open| open.gap.since))
            .ok_or_else(|| idle().filter_map(|open| open.due).min())?;
        let gap = next.gap.clone();
        if let Some(open) = self.open.get_mut(&gap.chat) {
            open.due = None;
            open.is_fetching = true;
        }
        Ok(gap)
    }

    /// Records that a fetch has failed, and returns whether it will be tried again.
    pub(super) fn retry(&mut self, chat: &Chat, failure: &Failure) -> bool {
        let Some(open) = self.open.get_mut(chat) else { return false };
        let now = Instant::now();
        // A rate limit and a lost connection hit every chat alike, and will pass.
        match failure.classify() {
            SendError::RateLimited { retry_after } => {
                self.paused_until = now.checked_add(retry_after)
            }
            SendError::NotConnected => {
                self.paused_until = Some(now + self.pauses.next_wait(Duration::ZERO))
            }
            SendError::Unconfirmed(_) if open.failures + 1 < MAX_ATTEMPTS => open.failures += 1,
            _ => return false,
        }
        open.due = Some(now + Duration::from_secs(open.failures.into()));
        open.is_fetching = false;
        true
    }

    /// Records that a fetch has brought all that it can. Returns whether live events may follow, which they may unless
    /// the gap has grown meanwhile.
    pub(super) fn fetched(&mut self, chat: &Chat) -> bool {
        let Some(open) = self.open.get_mut(chat) else { return true };
        open.holds &= open.due.is_some();
        !open.holds
    }

    /// Records that what a fetch brought is stored. The gap is removed, unless it has grown meanwhile.
    pub(super) fn close(&mut self, chat: &Chat) {
        if let Some(open) = self.open.get_mut(chat).filter(|open| open.due.is_some()) {
            open.is_fetching = false;
            open.failures = 0;
            return;
        }
        self.open.remove(chat);
        self.has_changed = true;
        if self.open.is_empty() {
            self.open.shrink_to_fit();
        }
    }

    pub(super) fn needs_saving(&self) -> bool {
        self.is_loaded && self.has_changed
    }

    /// Returns the gaps to be saved, if they have changed since the last call.
    pub(super) fn take_unsaved(&mut self) -> Option<Vec<Gap>> {
        let unsaved = self
            .needs_saving()
            .then(|| self.open.values().map(|open| open.gap.clone()).collect())?;
        self.has_changed = false;
        Some(unsaved)
    }

    pub(super) fn saving_failed(&mut self) {
        self.has_changed = true;
    }
}
