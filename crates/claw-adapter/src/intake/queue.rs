//! The events that an intake keeps, at each of their stages. Nothing here waits or calls out.

use std::{collections::VecDeque, time::Duration};

use claw_protocol::{
    Event,
    adapter::{Gap, Refused},
};
use futures::{
    FutureExt as _,
    future::{BoxFuture, ready},
};
use tokio::time::Instant;

use super::{MAX_WAITING, NotYet, gaps::Gaps};

/// The most events that are submitted before the first of them is stored.
const MAX_BATCH: usize = 256;
/// The most live events that wait for a catch-up. Past it, they go ahead of the missed messages.
const MAX_HELD: usize = 2048;

#[derive(Default)]
pub(super) struct Queue<'a> {
    pub unread: VecDeque<Job<'a>>,
    /// Whether a job has been taken from `unread`, and is still running.
    is_reading: bool,
    /// Live events that wait for a catch-up, each with the time at which it stops waiting.
    held: Vec<(Entry<'a>, Instant)>,
    hold_for: Duration,
    pub waiting: VecDeque<Entry<'a>>,
    /// How many events have been taken from `waiting`, and are being stored.
    storing: usize,
    /// Why those were last refused.
    pub refusal: Option<Refused>,
    pub gaps: Gaps,
    is_stopping: bool,
}

/// An event, and what to do once it is stored. Without an event, it marks a place in the queue.
pub(super) struct Entry<'a> {
    pub event: Option<Event>,
    pub acknowledge: Box<dyn FnOnce() + Send + 'a>,
}

/// Work that all later events wait for.
pub(super) enum Job<'a> {
    Read(BoxFuture<'a, Entry<'a>>),
    FindGaps,
}

impl<'a> Entry<'a> {
    pub(super) fn new(event: Option<Event>, acknowledge: impl FnOnce() + Send + 'a) -> Self {
        Self { event, acknowledge: Box::new(acknowledge) }
    }
}

impl<'a> Queue<'a> {
    pub(super) fn new(hold_for: Duration) -> Self {
        Self { hold_for, ..Self::default() }
    }

    /// Counts the events at every stage but the held ones, which have a limit of their own.
    pub(super) fn len(&self) -> usize {
        self.unread.len() + usize::from(self.is_reading) + self.waiting.len() + self.storing
    }

    pub(super) fn is_full(&self) -> bool {
        self.len() >= MAX_WAITING
    }

    /// Adds an event that needs no reading, behind any that do.
    pub(super) fn add(&mut self, entry: Entry<'a>) {
        if self.is_reading || !self.unread.is_empty() {
            self.unread.push_back(Job::Read(ready(entry).boxed()));
        } else {
            self.admit(entry);
        }
    }

    pub(super) fn start_job(&mut self) -> Option<Job<'a>> {
        let job = self.unread.pop_front()?;
        self.is_reading = true;
        Some(job)
    }

    pub(super) fn finish_job(&mut self, entry: Option<Entry<'a>>) {
        self.is_reading = false;
        if let Some(entry) = entry {
            self.admit(entry);
        }
    }

    pub(super) fn take_batch(&mut self) -> Option<VecDeque<Entry<'a>>> {
        self.storing = self.waiting.len().min(MAX_BATCH);
        (self.storing > 0).then(|| self.waiting.drain(..self.storing).collect())
    }

    pub(super) fn finish_batch(&mut self) {
        self.storing = 0;
        self.refusal = None;
        if self.len() == 0 {
            self.waiting.shrink_to(16);
            self.unread.shrink_to(16);
        }
    }

    /// Picks the next gap to fetch. One that holds live events back comes first.
    pub(super) fn start_fetch(&mut self) -> Result<Gap, NotYet> {
        if self.is_stopping || self.len() >= MAX_WAITING / 2 {
            return Err(None);
        }
        let held = self.held.iter().filter_map(|(entry, _)| entry.event.as_ref());
        self.gaps.start(held.map(|event| &event.address.chat))
    }

    /// Adds the messages that were `fetched` for `gap`, and then the live events that have waited for them.
    pub(super) fn add_fetched(&mut self, gap: &Gap, fetched: Vec<Event>) {
        for event in fetched {
            // A message that also came live is taken from there, since that copy has to be acknowledged.
            let is_same = |live: &Event| {
                live.message().is_some()
                    && live.message_id() == event.message_id()
                    && live.at == event.at
                    && live.address == event.address
            };
            let live =
                self.held.iter().position(|(entry, _)| entry.event.as_ref().is_some_and(is_same));
            self.waiting.push_back(match live {
                Some(index) => self.held.remove(index).0,
                None => Entry::new(Some(event), || {}),
            });
        }
        if self.gaps.fetched(&gap.chat) {
            self.release(|event| event.address.chat == gap.chat);
        }
    }

    /// Succeeds once the oldest held event has waited long enough.
    pub(super) fn check_hold(&self) -> Result<(), NotYet> {
        match self.held.first() {
            Some((_, deadline)) if *deadline <= Instant::now() => Ok(()),
            first => Err(first.map(|(_, deadline)| *deadline)),
        }
    }

    /// Lets every held event go ahead of the missed messages. Those are still fetched, since their gaps are stored.
    pub(super) fn stop_holding(&mut self) {
        tracing::warn!(
            events = self.held.len(),
            "live messages could wait no longer, and go ahead of missed ones"
        );
        for event in self.held.iter().filter_map(|(entry, _)| entry.event.as_ref()) {
            self.gaps.bypass(&event.address.chat);
        }
        self.release(|_| true);
    }

    /// Starts no more fetches, and lets held reactions go, since history has none. A held message stays, so that the
    /// next run fetches it in its place.
    pub(super) fn stop(&mut self) {
        self.is_stopping = true;
        self.release(|event| event.message().is_none());
    }

    fn admit(&mut self, entry: Entry<'a>) {
        let must_wait = |event: &Event| {
            self.gaps.holds(&event.address.chat) && (!self.is_stopping || event.message().is_some())
        };
        if !entry.event.as_ref().is_some_and(must_wait) {
            return self.waiting.push_back(entry);
        }
        self.held.push((entry, Instant::now() + self.hold_for));
        if self.held.len() > MAX_HELD {
            self.stop_holding();
        }
    }

    fn release(&mut self, may_go: impl Fn(&Event) -> bool) {
        let released =
            self.held.extract_if(.., |(entry, _)| entry.event.as_ref().is_none_or(&may_go));
        self.waiting.extend(released.map(|(entry, _)| entry));
    }
}
