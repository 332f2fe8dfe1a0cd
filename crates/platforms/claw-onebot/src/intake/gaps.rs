//! Which chats may have messages that the store lacks. These are only the books; nothing here fetches.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::Duration,
};

use claw_protocol::Chat;
use tokio::time::Instant;

use crate::{
    history::Since,
    limits::{BACKFILL_ATTEMPTS, GAPS},
};

/// How long to wait after a failure, of the store or of a fetch.
pub(super) const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Gaps(HashMap<Chat, Gap>);

struct Gap {
    since: Since,
    /// When to fetch. A fetch clears this, so if it is set when the fetch ends, the gap has grown meanwhile.
    due: Option<Instant>,
    fetching: bool,
    failures: u32,
    /// Whether live messages have given up waiting for it.
    overtaken: bool,
}

impl Gaps {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes a gap, or widens the chat's open one. Returns `false` if there are too many.
    pub(super) fn open(&mut self, chat: Chat, since: Since, due: Instant) -> bool {
        let full = self.0.len() >= GAPS;
        match self.0.entry(chat) {
            Entry::Occupied(entry) => {
                let gap = entry.into_mut();
                gap.since.extend(since);
                gap.due = Some(gap.due.map_or(due, |earlier| earlier.min(due)));
            }
            Entry::Vacant(_) if full => return false,
            Entry::Vacant(entry) => {
                entry.insert(Gap {
                    since,
                    due: Some(due),
                    fetching: false,
                    failures: 0,
                    overtaken: false,
                });
            }
        }
        true
    }

    /// Returns whether a live message of `chat` should wait.
    pub(super) fn holds(&self, chat: &Chat) -> bool {
        !self.is_empty() && self.0.get(chat).is_some_and(|gap| !gap.overtaken)
    }

    pub(super) fn overtake(&mut self, chat: &Chat) {
        if let Some(gap) = self.0.get_mut(chat) {
            gap.overtaken = true;
        }
    }

    /// Returns when the next fetch can start.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.0.values().filter(|gap| !gap.fetching).filter_map(|gap| gap.due).min()
    }

    /// Starts on a gap that is due: the first one among `urgent`, or else the most recently active.
    pub(super) fn start<'a>(
        &mut self,
        mut urgent: impl Iterator<Item = &'a Chat>,
        now: Instant,
    ) -> Option<(Chat, Since)> {
        let ready = |gap: &Gap| !gap.fetching && gap.due.is_some_and(|due| due <= now);
        let chat =
            urgent.find(|chat| self.0.get(chat).is_some_and(ready)).cloned().or_else(|| {
                let newest =
                    self.0.iter().filter(|(_, gap)| ready(gap)).max_by_key(|(_, gap)| gap.since.at);
                newest.map(|(chat, _)| chat.clone())
            })?;
        let gap = self.0.get_mut(&chat)?;
        (gap.due, gap.fetching) = (None, true);
        Some((chat, gap.since.clone()))
    }

    /// Ends a fetch that failed. Returns whether it will be tried again; if not, [`Self::close`] must follow.
    pub(super) fn retry(&mut self, chat: &Chat, now: Instant) -> bool {
        let Some(gap) = self.0.get_mut(chat) else { return false };
        gap.failures += 1;
        if gap.failures < BACKFILL_ATTEMPTS {
            (gap.due, gap.fetching) = (Some(now + RETRY * gap.failures), false);
        }
        !gap.fetching
    }

    /// Ends a fetch.
    pub(super) fn close(&mut self, chat: &Chat) {
        match self.0.get_mut(chat) {
            Some(gap) if gap.due.is_some() => (gap.fetching, gap.failures) = (false, 0),
            _ => drop(self.0.remove(chat)),
        }
        if self.is_empty() {
            self.0.shrink_to_fit();
        }
    }

    /// Forgets the gaps that no live message has overtaken, and returns the others.
    pub(super) fn into_overtaken(self) -> impl Iterator<Item = Chat> {
        self.0.into_iter().filter_map(|(chat, gap)| gap.overtaken.then_some(chat))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_gaps_wait_and_each_is_tried_only_so_often() {
        let (mut gaps, now) = (Gaps::default(), Instant::now());
        let chat = |number: usize| Chat::group(number.to_string());
        let mut open = |number| {
            gaps.open(chat(number), Since { message: None, at: jiff::Timestamp::UNIX_EPOCH }, now)
        };
        assert!((0..GAPS).all(&mut open));
        assert_eq!([open(GAPS), open(0)], [false, true]);

        let fail = |_| {
            gaps.0.get_mut(&chat(0)).unwrap().fetching = true;
            gaps.retry(&chat(0), now)
        };
        assert!((0..BACKFILL_ATTEMPTS).map(fail).eq([true, true, false]));
    }
}
