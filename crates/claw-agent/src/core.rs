//! What all of the engine's tasks share, and the one way in which they change the store.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_binding::anchor::Anchors;
use claw_protocol::{Address, AgentId};
use claw_store::{
    Action, Batch, Cause, Change, Id, Ids, Job, Outcome, Part, PartKey, SessionKey, Settled, Step,
    Store, StoreError,
};
use futures::future::BoxFuture;
use tokio::sync::{RwLock, Semaphore, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Clock, Observer, Report,
    cluster::{self, Cluster},
    door::Door,
    gauge::{Counted, Gauge},
    lane, lock,
    memory::Mind,
    newer::LeftForNewer,
    notice::Notice,
    outbox,
    queues::Queues,
    setup::Setup,
    timers::Bell,
    turn::attachments,
};

pub(crate) struct Core {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) store_error: Mutex<Option<String>>,
    pub(crate) clock: Clock,
    pub(crate) ids: Ids,
    pub(crate) observer: Observer,
    pub(crate) setup: watch::Sender<Arc<Setup>>,
    pub(crate) door: Door,
    pub(crate) anchors: Anchors,
    pub(crate) mind: Mind,
    /// What each agent that lives by itself is told of its day.
    pub(crate) days: Mutex<HashMap<AgentId, String>>,
    pub(crate) timers: Bell,
    /// The jobs in work that are to stop.
    pub(crate) stopping: watch::Sender<HashSet<Id>>,
    pub(crate) lanes: Queues<SessionKey, Id, Job>,
    pub(crate) outbox: Queues<Address, PartKey, Part>,
    pub(crate) left_for_newer: LeftForNewer,
    /// Each event at the door, job in a lane and part in the outbox.
    pub(crate) pending: Gauge,
    /// Each task that is getting on with those, as one that waits for a connection is not.
    pub(crate) active: Gauge,
    /// Read from a commit until its work is queued, and written by a scan, which so never queues that work twice.
    pub(crate) handover: RwLock<()>,
    /// Read by each turn, and written by one that must run alone.
    pub(crate) company: RwLock<()>,
    /// One permit for each attachment that may be fetched at once.
    pub(crate) downloads: Semaphore,
    /// Jobs with greater ids came from this run, so no crash has cut them off. Among nodes, the store says so.
    pub(crate) first_id: Id,
    /// From now on events are still stored, but wait for the next start.
    pub(crate) draining: CancellationToken,
    /// Ends every task at its next wait.
    pub(crate) halted: CancellationToken,
    pub(crate) tasks: TaskTracker,
}

impl Core {
    pub(crate) fn setup(&self) -> Arc<Setup> {
        Arc::clone(&self.setup.borrow())
    }

    pub(crate) fn next_id(&self) -> Id {
        self.ids.next(self.clock.now())
    }

    pub(crate) fn step(&self, action: Action) -> Step {
        Step::new(self.clock.now(), action)
    }

    pub(crate) fn note(&self, text: &str) -> Step {
        self.step(Action::Note { text: self.setup().masker.mask(text).into_owned() })
    }

    pub(crate) fn say(&self, notice: Notice<'_>) -> String {
        self.setup.borrow().language.say(notice)
    }

    /// Counts one piece of work as both pending and active.
    pub(crate) fn busy(&self) -> [Counted; 2] {
        [self.pending.count(), self.active.count()]
    }

    /// Runs `task` until it ends or the engine halts. A halt is like a crash, and the store is safe from those.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        // Boxed, because a future that is moved into another is stored twice.
        let (halted, task) =
            (self.halted.clone(), cluster::fenced(self.store.node(), Box::pin(task)));
        self.tasks.spawn(async move {
            tokio::select! {
                biased;
                () = halted.cancelled() => {}
                () = task => {}
            }
        });
    }

    /// Makes a store call, again and again for as long as the store is unavailable.
    pub(crate) async fn retrying<'a, T>(
        &'a self,
        call: impl Fn(&'a dyn Store) -> BoxFuture<'a, Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let mut pause = Duration::from_millis(100);
        let mut failed = false;
        loop {
            match call(&*self.store).await {
                Err(error @ StoreError::Unavailable(_)) => self.store_failed(&error),
                Err(StoreError::Evicted) => {
                    self.evicted();
                    // The engine's own tasks end here.
                    tokio::task::yield_now().await;
                    return Err(StoreError::Evicted);
                }
                result => {
                    if failed {
                        self.store_works();
                    }
                    return result;
                }
            }
            failed = true;
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    /// Commits `batch`, and then sets going the work that it holds.
    ///
    /// The future must be driven to its end, or that work waits for the next start.
    pub(crate) async fn commit(self: &Arc<Self>, batch: Batch) -> Result<(), StoreError> {
        let batch = Arc::new(batch);
        let _handover = self.handover.read().await;
        let settled =
            self.retrying(|store| store.commit(Arc::clone(&batch))).await.inspect_err(|error| {
                if !matches!(error, StoreError::Conflict(_)) {
                    self.store_failed(error);
                }
            })?;
        self.store_works();
        for change in batch.changes() {
            match change {
                // Among nodes, whichever takes the lease does the work.
                Change::Accept(job, _) if let Some(cluster) = &self.cluster => {
                    if job.session.is_some() && job.followup.is_none() {
                        attachments::prefetch(self, job);
                    }
                    cluster.ring(self);
                }
                Change::Post(_) if let Some(cluster) = &self.cluster => cluster.ring(self),
                Change::Accept(job, _) if !self.draining.is_cancelled() => {
                    // An errand is run by whoever made it.
                    if let Some(session) =
                        job.session.as_ref().filter(|_| job.cause() != Some(&Cause::Beat))
                        && (job.followup.is_none()
                            || self.setup().answers_for(&job.event.address.account))
                    {
                        lane::push(self, session, job.id, Some(job.clone()));
                    }
                }
                Change::Post(part) if part.fate.is_open() => {
                    outbox::push(self, &part.address, part.key, Some(part.clone()))
                }
                Change::Stop(session, id) => lane::stop(self, session, *id),
                Change::SetTimer(timer) => self.timers.ring(self, timer.due),
                Change::Remember(scope, memory) => {
                    match memory.conversation.as_deref().zip(memory.time) {
                        Some((conversation, time)) => {
                            self.mind.recall.added_in(scope, conversation, time)
                        }
                        None => self.mind.recall.added(scope),
                    }
                }
                Change::Forget(scope, _) => self.mind.recall.erased(scope),
                _ => {}
            }
        }
        settled.iter().for_each(|settled| self.report(settled));
        Ok(())
    }

    pub(crate) fn store_failed(&self, error: &StoreError) {
        if lock(&self.store_error).replace(error.to_string()).is_none() {
            tracing::error!("{error}; nothing is acknowledged or sent until it works again");
        }
    }

    /// Stops all work, as a crash would.
    pub(crate) fn evicted(&self) {
        if !self.halted.is_cancelled() {
            tracing::error!("{}", StoreError::Evicted);
            self.halted.cancel();
        }
    }

    pub(crate) fn store_works(&self) {
        if lock(&self.store_error).take().is_some() {
            tracing::info!("the store works again");
        }
    }

    fn report(&self, settled: &Settled) {
        let elapsed =
            self.clock.now().duration_since(settled.id.time()).try_into().unwrap_or(Duration::ZERO);
        let (request, outcome, reason) =
            (settled.id, settled.verdict.outcome, settled.verdict.reason.as_deref());
        let ms = elapsed.as_millis() as u64;
        if matches!(
            outcome,
            Outcome::Failed | Outcome::Partial | Outcome::Unconfirmed | Outcome::Expired
        ) {
            tracing::warn!(parent: None, %request, outcome = %outcome.as_str(), reason, ms, "settled");
        } else {
            tracing::info!(parent: None, %request, outcome = %outcome.as_str(), reason, ms, "settled");
        }
        (self.observer)(Report::Settled(settled, elapsed));
    }
}
