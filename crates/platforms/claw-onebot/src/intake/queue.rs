//! Hands events to the inbox in order, waits when it is refused, and watches the acknowledgements.

use std::{collections::VecDeque, future::poll_fn, task::Poll, time::Duration};

use claw_protocol::{
    Chat, Event,
    adapter::{Ack, Inbox, Refused},
};
use claw_transport::Backoff;
use jiff::Timestamp;
use tokio::time::Instant;

use super::until;
use crate::limits::WAITING;

pub(super) struct Queue<'a> {
    inbox: &'a dyn Inbox,
    waiting: VecDeque<Event>,
    /// Why the first waiting event was refused, and when to offer it again.
    refused: Option<(Refused, Instant)>,
    backoff: Backoff,
    /// The inbox stores in order, so only the first needs watching. It also bounds their number.
    acks: VecDeque<(Ack, Unstored)>,
}

/// An event that did not reach the store.
pub(super) struct Unstored {
    pub chat: Chat,
    pub at: Timestamp,
    /// History keeps messages, and no reactions.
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

    /// Returns whether the inbox is only busy, so that pausing the reader is enough to lose nothing.
    pub(super) fn is_congested(&self) -> bool {
        self.len() >= WAITING && matches!(self.refused, Some((Refused::Full, _)))
    }

    pub(super) fn push(&mut self, event: Event) -> Result<(), Unstored> {
        if self.len() >= WAITING && !self.is_congested() {
            return Err(Unstored::of(&event));
        }
        self.waiting.push_back(event);
        if self.refused.is_none() {
            self.offer();
        }
        Ok(())
    }

    /// Waits until a refused event was offered again, or an accepted one has failed. It is safe to cancel.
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
            () = until(self.refused.map(|(_, retry)| retry)) => {
                self.offer();
                None
            }
        }
    }

    fn offer(&mut self) {
        self.refused = None;
        while let Some(event) = self.waiting.front() {
            // The inbox keeps an event even when it refuses it.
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
