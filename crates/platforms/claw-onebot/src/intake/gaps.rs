//! Tracks gaps: the chats that may have messages which the store lacks. This is only bookkeeping, and fetches nothing.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::Duration,
};

use claw_protocol::Chat;
use tokio::time::Instant;

use crate::{
    history::Since,
    limits::{MAX_BACKFILL_ATTEMPTS, MAX_GAPS},
};

/// How long to wait after the store or a fetch has failed.
pub(super) const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The open gaps, at most one for each chat.
#[derive(Default)]
pub(super) struct Gaps(HashMap<Chat, Gap>);

struct Gap {
    since: Since,
    /// When to fetch. Starting a fetch clears it. If it is set again when the fetch ends, the gap has grown meanwhile.
    due: Option<Instant>,
    fetching: bool,
    failures: u32,
    /// Whether live messages have given up waiting for it.
    bypassed: bool,
}

impl Gaps {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Records a gap, or widens the one that the chat already has. Returns `false` if there are too many gaps.
    pub(super) fn open(&mut self, chat: Chat, since: Since, due: Instant) -> bool {
        let is_full = self.0.len() >= MAX_GAPS;
        match self.0.entry(chat) {
            Entry::Occupied(entry) => {
                let gap = entry.into_mut();
                gap.since.extend(since);
                gap.due = Some(gap.due.map_or(due, |earlier| earlier.min(due)));
            }
            Entry::Vacant(_) if is_full => return false,
            Entry::Vacant(entry) => {
                entry.insert(Gap {
                    since,
                    due: Some(due),
                    fetching: false,
                    failures: 0,
                    bypassed: false,
                });
            }
        }
        true
    }

    /// Returns whether a live message of `chat` should wait for a backfill.
    pub(super) fn holds(&self, chat: &Chat) -> bool {
        !self.is_empty() && self.0.get(chat).is_some_and(|gap| !gap.bypassed)
    }

    /// Records that live messages of `chat` went ahead of its gap. Later ones do not wait either.
    pub(super) fn bypass(&mut self, chat: &Chat) {
        if let Some(gap) = self.0.get_mut(chat) {
            gap.bypassed = true;
        }
    }

    /// Returns when the next fetch can start.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.0.values().filter(|gap| !gap.fetching).filter_map(|gap| gap.due).min()
    }

    /// Picks a gap that is due, and marks it as being fetched. The chats in `urgent` come first, and then the most
    /// recently active one.
    pub(super) fn start<'a>(
        &mut self,
        mut urgent: impl Iterator<Item = &'a Chat>,
        now: Instant,
    ) -> Option<(Chat, Since)> {
        let is_ready = |gap: &Gap| !gap.fetching && gap.due.is_some_and(|due| due <= now);
        let most_recent = || {
            let ready = self.0.iter().filter(|(_, gap)| is_ready(gap));
            ready.max_by_key(|(_, gap)| gap.since.at).map(|(chat, _)| chat.clone())
        };
        let first_urgent = urgent.find(|chat| self.0.get(chat).is_some_and(is_ready));
        let chat = first_urgent.cloned().or_else(most_recent)?;
        let gap = self.0.get_mut(&chat)?;
        gap.due = None;
        gap.fetching = true;
        Some((chat, gap.since.clone()))
    }

    /// Records that a fetch failed. Returns whether it will be tried again. If not, the caller must call
    /// [`Self::close`].
    pub(super) fn retry(&mut self, chat: &Chat, now: Instant) -> bool {
        let Some(gap) = self.0.get_mut(chat) else { return false };
        gap.failures += 1;
        if gap.failures < MAX_BACKFILL_ATTEMPTS {
            gap.due = Some(now + RETRY_DELAY * gap.failures);
            gap.fetching = false;
        }
        !gap.fetching
    }

    /// Records that a fetch has ended. The gap is removed, unless it grew during the fetch.
    pub(super) fn close(&mut self, chat: &Chat) {
        match self.0.get_mut(chat) {
            Some(gap) if gap.due.is_some() => {
                gap.fetching = false;
                gap.failures = 0;
            }
            _ => drop(self.0.remove(chat)),
        }
        if self.is_empty() {
            self.0.shrink_to_fit();
        }
    }

    /// Returns the chats whose gap a live message has bypassed. A later run cannot find those gaps again.
    pub(super) fn into_bypassed(self) -> impl Iterator<Item = Chat> {
        self.0.into_iter().filter_map(|(chat, gap)| gap.bypassed.then_some(chat))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_gaps_wait_and_each_is_tried_only_so_often() {
        let mut gaps = Gaps::default();
        let now = Instant::now();
        let chat = |number: usize| Chat::group(number.to_string());
        let mut open = |number| {
            gaps.open(chat(number), Since { message: None, at: jiff::Timestamp::UNIX_EPOCH }, now)
        };
        assert!((0..MAX_GAPS).all(&mut open));
        assert_eq!([open(MAX_GAPS), open(0)], [false, true]);

        let fail = |_| {
            gaps.0.get_mut(&chat(0)).unwrap().fetching = true;
            gaps.retry(&chat(0), now)
        };
        assert!((0..MAX_BACKFILL_ATTEMPTS).map(fail).eq([true, true, false]));
    }
}
