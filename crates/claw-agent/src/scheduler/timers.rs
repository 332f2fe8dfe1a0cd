//! Fires the store's timers. A timer is removed in the commit that does its work, so that work is done once.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_store::{Batch, Change, Lease, StoreError, Timer};
use futures::FutureExt as _;
use jiff::Timestamp;
use serde::Deserialize as _;
use tokio::sync::Notify;

use crate::{
    chime_in::{self, ChimeTimer},
    clock::later,
    cron::{self, CronTimer},
    dispatch::{Dispatch, Held, WorkQueues},
    drafts::DraftTimer,
    journal::{Journal, Subscriber},
    memory::{Memories, MemoryTimer},
    outbound::Outbound,
    questions::{QuestionTimer, Questions},
    setup::CurrentSetup,
    sync::lock,
    windows::{self, WindowTimer},
    workers::{Busy, Supervisor},
};

/// How long a timer whose work failed is put off.
const RETRY_PAUSE: Duration = Duration::from_secs(60);
/// How often the clock is checked for having gone back.
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(60);
/// Names this task in the record of a panic.
const PLACE: &str = "a timer";

pub(crate) struct Timers {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) queues: Arc<WorkQueues>,
    pub(crate) outbound: Arc<Outbound>,
    pub(crate) questions: Arc<Questions>,
    pub(crate) memories: Arc<Memories>,
    pub(crate) wakeup: Wakeup,
}

/// Wakes the timers' task when there is something earlier to do than it knows of.
#[derive(Default)]
pub(crate) struct Wakeup {
    notify: Notify,
    /// Until when the task sleeps, if it does.
    asleep_until: Mutex<Option<Timestamp>>,
    /// Counts as work from a wake-up until the task has looked, so that a drain cannot end in between.
    unseen: Mutex<Option<Busy>>,
}

/// The work of a timer, by the module that owns it.
enum Work {
    Question(QuestionTimer),
    Memory(MemoryTimer),
    Cron(CronTimer),
    ChimeIn(ChimeTimer),
    Draft(DraftTimer),
    Window(WindowTimer),
}

impl Work {
    /// Returns `None` for a timer that only a newer release knows.
    fn of(timer: &Timer) -> Option<Self> {
        QuestionTimer::deserialize(&timer.data)
            .map(Self::Question)
            .or_else(|_| MemoryTimer::deserialize(&timer.data).map(Self::Memory))
            .or_else(|_| CronTimer::deserialize(&timer.data).map(Self::Cron))
            .or_else(|_| ChimeTimer::deserialize(&timer.data).map(Self::ChimeIn))
            .or_else(|_| DraftTimer::deserialize(&timer.data).map(Self::Draft))
            .or_else(|_| WindowTimer::deserialize(&timer.data).map(Self::Window))
            .ok()
    }
}

impl Subscriber for Timers {
    fn committed(self: Arc<Self>, change: &Change) {
        if let Change::SetTimer(timer) = change {
            self.wake_by(timer.due);
        }
    }
}

impl Timers {
    /// Starts the task that fires the timers.
    pub(crate) fn start(self: &Arc<Self>) {
        // The timers that came due while the gateway was down count as work from now on.
        self.wake_by(self.journal.now());
        let timers = Arc::clone(self);
        self.supervisor.spawn_service(PLACE, move || Arc::clone(&timers).serve());
    }

    /// Has the task look at the timers no later than `due`.
    pub(crate) fn wake_by(&self, due: Timestamp) {
        let is_earlier = lock(&self.wakeup.asleep_until).is_none_or(|until| due < until);
        if is_earlier && !self.supervisor.draining.is_cancelled() {
            *lock(&self.wakeup.unseen) = Some(self.supervisor.busy());
            self.wakeup.notify.notify_one();
        }
    }

    async fn serve(self: Arc<Self>) {
        if let Some(_lease) = self.take_lease().await {
            self.fire_until_shutdown().await;
        }
        *lock(&self.wakeup.unseen) = None;
    }

    /// Waits until this is the one node that fires timers. It returns `None` if a shutdown begins first.
    async fn take_lease(&self) -> Option<Held> {
        let mut lease = pin!(self.dispatch.lease(Lease::named("timers", "all")));
        if let Some(held) = lease.as_mut().now_or_never() {
            return Some(held);
        }
        // This node may never get the lease. Until it does, it is not busy with timers and is not woken for them.
        *lock(&self.wakeup.asleep_until) = Some(Timestamp::MIN);
        *lock(&self.wakeup.unseen) = None;
        self.supervisor.draining.run_until_cancelled(lease).await
    }

    async fn fire_until_shutdown(&self) {
        let wakeup = &self.wakeup;
        let mut busy = self.supervisor.busy();
        *lock(&wakeup.asleep_until) = None;
        if let Err(error) = self.memories.resume().await {
            self.journal.store_failed(&error);
        }
        let mut unknown = 0;
        let mut last_look = Timestamp::MAX;
        loop {
            // The clock may have gone back since the last run, or since the last look.
            let now = self.journal.now();
            if now < last_look
                && let Err(error) = cron::correct_schedules(&self.journal).await
            {
                tracing::warn!(%error, "the scheduled jobs could not be checked against the clock");
            }
            last_look = now;
            let mut due = self.fire_due(&mut unknown).await;
            if let Some(interval) = self.dispatch.poll_interval() {
                due = due.min(later(self.journal.now(), interval));
            }
            *lock(&wakeup.asleep_until) = Some(due);
            drop(busy);
            tokio::select! {
                () = self.journal.clock.sleep_until(due) => {}
                () = self.clock_goes_back(&mut last_look) => {}
                () = wakeup.notify.notified() => {}
                () = self.supervisor.draining.cancelled() => return,
            }
            *lock(&wakeup.asleep_until) = None;
            busy = self.supervisor.busy();
        }
    }

    /// Waits until the clock reads less than `last_look`, which it keeps up to date meanwhile.
    async fn clock_goes_back(&self, last_look: &mut Timestamp) {
        loop {
            tokio::time::sleep(CLOCK_CHECK_INTERVAL).await;
            let now = self.journal.now();
            if now < *last_look {
                return;
            }
            *last_look = now;
        }
    }

    /// Fires every timer that is due, and returns when to look again.
    async fn fire_due(&self, unknown: &mut u32) -> Timestamp {
        loop {
            *lock(&self.wakeup.unseen) = None;
            match self.next(unknown).await {
                Ok(Some((timer, work))) if timer.due <= self.journal.now() => {
                    self.fire(timer, work).await
                }
                Ok(Some((timer, _))) => return timer.due,
                Ok(None) => return Timestamp::MAX,
                Err(error) => {
                    self.journal.store_failed(&error);
                    return later(self.journal.now(), RETRY_PAUSE);
                }
            }
        }
    }

    /// Returns the first timer of a kind that this release knows. The others stay as they are, for a newer one.
    ///
    /// `unknown` is how many of those stood before it at the last look.
    async fn next(&self, unknown: &mut u32) -> Result<Option<(Timer, Work)>, StoreError> {
        let mut limit = *unknown + 1;
        loop {
            let timers = self.journal.read(|store| store.timers("", limit)).await?;
            let known = timers
                .iter()
                .enumerate()
                .find_map(|(index, timer)| Some((index, Work::of(timer)?)));
            if known.is_none() && timers.len() >= limit as usize {
                limit = limit.saturating_mul(2);
                continue;
            }
            let skipped = known.as_ref().map_or(timers.len(), |(index, _)| *index);
            for timer in timers.iter().take(skipped).skip(*unknown as usize) {
                tracing::warn!(
                    timer = timer.key,
                    "this timer is from a newer release, and waits for one"
                );
            }
            *unknown = skipped as u32;
            return Ok(timers.into_iter().nth(skipped).zip(known.map(|(_, work)| work)));
        }
    }

    /// Does the work of `timer`. If that fails or panics the timer is put off, so that it cannot hold up the others.
    async fn fire(&self, timer: Timer, work: Work) {
        let work = async {
            match work {
                Work::Question(work) => self.questions.fire(work).await,
                Work::Memory(work) => self.memories.fire(&timer, work).await,
                Work::Draft(work) => self.outbound.fire_draft(work).await,
                Work::Window(work) => windows::fire(&self.journal, work).await,
                Work::ChimeIn(work) => {
                    let setup = self.setup.get();
                    chime_in::fire(&setup, &self.journal, &*self.dispatch, timer.due, work).await
                }
                Work::Cron(work) => {
                    cron::fire(&self.journal, &*self.dispatch, &self.queues, work.into_job()).await
                }
            }
        };
        let error = match self.supervisor.catch(PLACE, work).await {
            // After a conflict the timer is gone or due again, and either way the next look at the table is right.
            Ok(Ok(()) | Err(StoreError::Conflict(_))) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it panicked".into(),
        };
        tracing::error!(timer = timer.key, %error, "a timer's work failed, and is tried again in a minute");
        let mut batch = Batch::default();
        batch.set_timer(Timer { due: later(self.journal.now(), RETRY_PAUSE), ..timer });
        if self.journal.commit(batch).await.is_err() {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}
