//! The way from a platform to the store.
//!
//! An event passes three stages, in order: it is *read*, which may take a call to the platform; it is *held* if its
//! chat awaits a catch-up; and it *waits* until the inbox has stored it.

mod catch_up;
mod gaps;
mod queue;

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_protocol::{
    Event,
    adapter::{BadInput, Gap, Inbox, Refused},
};
use claw_transport::Backoff;
use futures::FutureExt as _;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep, timeout, timeout_at},
};

use self::queue::{Entry, Job, Queue};
pub use self::{catch_up::CatchUp, gaps::MAX_GAPS};
use crate::{lock, until};

/// The most events that an [`Intake`] keeps while they wait for the store.
pub const MAX_WAITING: usize = 4096;
/// How long the events that still wait may take to be stored once the adapter has stopped receiving.
const FINISH_TIMEOUT: Duration = Duration::from_secs(2);

/// Takes one account's events to its [`Inbox`].
///
/// - An event that it has taken is offered to the inbox until it is stored, however long the store is down.
/// - The events of one chat are stored in the order in which they were given.
/// - An event is acknowledged only once it is stored.
/// - It keeps at most [`MAX_WAITING`] events. One more is refused, logged and counted, and never acknowledged.
///
/// It outlives connections. All its work happens in [`run`](Self::run), so it needs no task of its own.
pub struct Intake<'a> {
    inbox: Arc<dyn Inbox>,
    history: Option<&'a dyn CatchUp>,
    queue: Mutex<Queue<'a>>,
    /// Wakes everything that waits for the queue to change.
    changed: Notify,
    /// Held while the gaps are saved, so that an older list cannot overwrite a newer one.
    save_lock: tokio::sync::Mutex<()>,
}

/// A condition does not hold yet. It is checked again when the queue changes, or at this time.
type NotYet = Option<Instant>;

impl<'a> Intake<'a> {
    /// Returns an intake that leads to `inbox`.
    pub fn new(inbox: Arc<dyn Inbox>) -> Self {
        Self {
            inbox,
            history: None,
            queue: Mutex::default(),
            changed: Notify::new(),
            save_lock: tokio::sync::Mutex::default(),
        }
    }

    /// Lets the intake fetch missed messages from `history`, each time that [`catch_up`](Self::catch_up) is called.
    #[must_use]
    pub fn with_history(mut self, history: &'a dyn CatchUp) -> Self {
        self.queue = Mutex::new(Queue::new(history.hold_for()));
        self.history = Some(history);
        self
    }

    /// Returns the inbox, for all that is not an event.
    pub fn inbox(&self) -> &dyn Inbox {
        &*self.inbox
    }

    /// Runs `receive`, and meanwhile stores the events that it gives to this intake.
    ///
    /// When `receive` ends, the events that still wait get two seconds to be stored. Any that are left are logged.
    pub async fn run(&self, receive: impl Future) {
        let finish = async {
            receive.await;
            self.change(Queue::stop);
            _ = timeout(FINISH_TIMEOUT, async {
                self.drain().await;
                if let Err(refused) = self.save_gaps().await {
                    tracing::warn!("the progress of a catch-up was not stored: {refused}");
                }
            })
            .await;
        };
        let work =
            async { tokio::join!(biased; self.read_all(), self.store_all(), self.fill_gaps()) };
        until(finish, work).await;
        let events = lock(&self.queue).len();
        if events > 0 {
            tracing::error!(events, "stopped before all received events were stored");
        }
    }

    /// Takes `event`, and calls `acknowledge` once it is stored. Returns `false` if the intake is full.
    ///
    /// A message that is refused is fetched later, if the intake has a [history](Self::with_history).
    pub fn push(&self, event: Event, acknowledge: impl FnOnce() + Send + 'a) -> bool {
        if !lock(&self.queue).is_full() {
            self.change(|queue| queue.add(Entry::new(Some(event), acknowledge)));
            return true;
        }
        if self.history.is_some() && event.message().is_some() {
            self.change(|queue| queue.gaps.open(Gap::new(event.address.chat, event.at)));
        }
        self.refuse()
    }

    /// Like [`push`](Self::push), for an event that takes time to read, as when a name has to be looked up.
    ///
    /// The event keeps its place, so all later ones wait for `read`. If that gives no event, `acknowledge` is still
    /// called in its turn.
    pub fn push_later(
        &self,
        read: impl Future<Output = Option<Event>> + Send + 'a,
        acknowledge: impl FnOnce() + Send + 'a,
    ) -> bool {
        if lock(&self.queue).is_full() {
            return self.refuse();
        }
        let read = read.map(|event| Entry::new(event, acknowledge));
        self.change(|queue| queue.unread.push_back(Job::Read(read.boxed())));
        true
    }

    /// Takes a page of `events`, and waits until all are stored. It is for an adapter that polls, and so receives
    /// nothing more meanwhile.
    pub async fn store(&self, events: impl IntoIterator<Item = Event>) {
        let mut acknowledgements = Vec::new();
        for event in events {
            let (stored, acknowledgement) = oneshot::channel();
            self.change(|queue| queue.add(Entry::new(Some(event), || _ = stored.send(()))));
            acknowledgements.push(acknowledgement);
        }
        futures::future::join_all(acknowledgements).await;
    }

    /// Waits while the intake is full and the store is working, since pausing is then enough to lose nothing.
    pub async fn room(&self) {
        let is_congested =
            |queue: &Queue<'_>| queue.is_full() && queue.refusal != Some(Refused::Store);
        self.wait_until(|queue| !is_congested(queue)).await;
    }

    /// Waits until every event is stored, except those that wait for a catch-up, or until the inbox has closed.
    pub async fn drain(&self) {
        self.wait_until(|queue| queue.len() == 0 || queue.refusal == Some(Refused::Closed)).await;
    }

    fn refuse(&self) -> bool {
        let detail =
            format!("an event was not taken, since {MAX_WAITING} are waiting to be stored");
        self.inbox.bad_input(BadInput::Oversized, &detail);
        false
    }

    /// Does the queued jobs, one at a time.
    async fn read_all(&self) -> Infallible {
        loop {
            let entry = match self.wait_for(|queue| queue.start_job().ok_or(None)).await {
                Job::Read(read) => Some(read.await),
                Job::FindGaps => {
                    self.find_gaps().await;
                    None
                }
            };
            self.change(|queue| queue.finish_job(entry));
        }
    }

    /// Stores the waiting events. Those that have gathered during one commit go into the next.
    async fn store_all(&self) -> Infallible {
        loop {
            let mut batch = self.wait_for(|queue| queue.take_batch().ok_or(None)).await;
            let mut backoff = Backoff::new(Duration::from_millis(4), Duration::from_secs(1));
            while let Err(refused) = self.offer(&mut batch).await {
                if self.change(|queue| queue.refusal.replace(refused)) != Some(refused) {
                    tracing::warn!("events have to wait: {refused}");
                }
                sleep(backoff.next_wait()).await;
            }
            self.change(Queue::finish_batch);
        }
    }

    /// Submits `batch`, then acknowledges and removes its events up to the first that is not stored.
    async fn offer(&self, batch: &mut VecDeque<Entry<'a>>) -> Result<(), Refused> {
        let mut acks = Vec::with_capacity(batch.len());
        let submitted = batch.iter().try_for_each(|entry| {
            // `submit` consumes an event even when it refuses it, so it gets a copy.
            acks.push(entry.event.clone().map(|event| self.inbox.submit(event)).transpose()?);
            Ok(())
        });
        for ack in acks {
            if let Some(ack) = ack {
                ack.await?;
            }
            if let Some(entry) = batch.pop_front() {
                (entry.acknowledge)();
            }
        }
        submitted
    }

    fn change<T>(&self, change: impl FnOnce(&mut Queue<'a>) -> T) -> T {
        let result = change(&mut lock(&self.queue));
        self.changed.notify_waiters();
        result
    }

    async fn wait_until(&self, condition: impl Fn(&Queue<'a>) -> bool) {
        self.wait_for(|queue| condition(queue).then_some(()).ok_or(None)).await;
    }

    async fn wait_for<T>(&self, check: impl Fn(&mut Queue<'a>) -> Result<T, NotYet>) -> T {
        loop {
            let changed = self.changed.notified();
            let checked = check(&mut lock(&self.queue));
            match checked {
                Ok(value) => return value,
                Err(Some(deadline)) => _ = timeout_at(deadline, changed).await,
                Err(None) => changed.await,
            }
        }
    }
}
