//! Submits events to the inbox in order, retries when the inbox refuses, and watches the acknowledgements.

use std::{collections::VecDeque, future::poll_fn, task::Poll, time::Duration};

use claw_protocol::{
    Chat, Event,
    adapter::{Ack, Inbox, Refused},
};
use claw_transport::Backoff;
use jiff::Timestamp;
use tokio::time::Instant;

use super::sleep_until_deadline;
use crate::limits::MAX_QUEUED_EVENTS;

pub(super) struct Queue<'a> {
    inbox: &'a dyn Inbox,
    waiting: VecDeque<Event>,
    /// Why the first waiting event was refused, and when to submit it again.
    refused: Option<(Refused, Instant)>,
    backoff: Backoff,
    /// The acknowledgements that are still to come. The inbox stores events in order, so only the first needs polling.
    /// The inbox also limits how many there are.
    acks: VecDeque<(Ack, Unstored)>,
}

/// An event that did not reach the store.
pub(super) struct Unstored {
    pub chat: Chat,
    pub at: Timestamp,
    /// Whether it can be fetched again. History keeps messages, but not reactions.
    pub in_history: bool,
}

impl Unstored {
    fn of(event: &Event) -> Self {
        Self {
            chat: event.address.chat.clone(),
            at: event.at,
            in_history: event.message().is_some(),
        }
    }
}

impl<'a> Queue<'a> {
    pub(super) fn new(inbox: &'a dyn Inbox) -> Self {
        let backoff = Backoff::new(Duration::from_millis(4), Duration::from_secs(1));
        Self { inbox, waiting: VecDeque::new(), refused: None, backoff, acks: VecDeque::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    /// Returns whether the queue is full because the inbox is busy, and not because the store is down. In that case,
    /// pausing the reader is enough to lose nothing.
    pub(super) fn is_congested(&self) -> bool {
        self.len() >= MAX_QUEUED_EVENTS && matches!(self.refused, Some((Refused::Full, _)))
    }

    /// Queues an event. It fails if the queue is full and pausing the reader would not help.
    pub(super) fn push(&mut self, event: Event) -> Result<(), Unstored> {
        if self.len() >= MAX_QUEUED_EVENTS && !self.is_congested() {
            return Err(Unstored::of(&event));
        }
        self.waiting.push_back(event);
        if self.refused.is_none() {
            self.submit_waiting();
        }
        Ok(())
    }

    /// Waits until it has retried a refused event, or until an accepted event fails to be stored, which it then
    /// returns. It is safe to cancel.
    pub(super) async fn work(&mut self) -> Option<Unstored> {
        let failed = poll_fn(|cx| {
            while let Some((ack, _)) = self.acks.front_mut() {
                let stored = std::task::ready!(ack.as_mut().poll(cx));
                if let (Err(_), Some((_, unstored))) = (stored, self.acks.pop_front()) {
                    return Poll::Ready(unstored);
                }
            }
            Poll::Pending
        });
        tokio::select! {
            biased;
            unstored = failed => Some(unstored),
            () = sleep_until_deadline(self.refused.map(|(_, retry)| retry)) => {
                self.submit_waiting();
                None
            }
        }
    }

    fn submit_waiting(&mut self) {
        self.refused = None;
        while let Some(event) = self.waiting.front() {
            // `submit` consumes the event even when it refuses it, so it gets a clone.
            match self.inbox.submit(event.clone()) {
                Ok(ack) => self.acks.push_back((ack, Unstored::of(event))),
                Err(refused) => {
                    self.refused = Some((refused, Instant::now() + self.backoff.next_wait()));
                    return;
                }
            }
            self.waiting.pop_front();
            self.backoff.reset();
        }
        self.waiting.shrink_to(16);
    }
}
