//! The engine's access to the store: ids, the clock, retries, and the one way to commit.
//!
//! The journal knows none of the modules that use it. It publishes each committed change, and they subscribe.

mod records;
mod settled;

use std::{
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

use claw_store::{Batch, Change, Id, Ids, Store, StoreError};
use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::{RwLock, RwLockWriteGuard};

pub(crate) use self::records::{
    amended_request, is_upkeep, is_withdrawn, placeholder_event, reviewed_request, source_message,
};
use self::settled::Places;
use crate::{
    clock::Clock,
    model_states::ModelStates,
    report::{Observer, Report},
    setup::CurrentSetup,
    sync::lock,
    workers::Supervisor,
};

/// While the store is unavailable, the pause between tries doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct Journal {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) clock: Clock,
    pub(crate) model_states: ModelStates,
    ids: Ids,
    setup: Arc<CurrentSetup>,
    supervisor: Arc<Supervisor>,
    observer: Observer,
    subscribers: OnceLock<Vec<Weak<dyn Subscriber>>>,
    /// Why the store's last call failed, if it did.
    store_error: Mutex<Option<String>>,
    /// Keeps a recovery scan from queueing work twice. A commit holds the read lock until its changes are published,
    /// and a scan takes the write lock.
    scan_lock: RwLock<()>,
    places: Places,
}

/// Acts on changes that this process has committed.
pub(crate) trait Subscriber: Send + Sync {
    /// Is called before the commit returns, so work that it queues is counted before the committer's own ends.
    fn committed(self: Arc<Self>, change: &Change);
}

impl Journal {
    pub(crate) fn new(
        store: Arc<dyn Store>,
        clock: Clock,
        ids: Ids,
        setup: Arc<CurrentSetup>,
        supervisor: Arc<Supervisor>,
        observer: Observer,
    ) -> Self {
        Self {
            store,
            clock,
            model_states: ModelStates::default(),
            ids,
            setup,
            supervisor,
            observer,
            subscribers: OnceLock::new(),
            store_error: Mutex::default(),
            scan_lock: RwLock::default(),
            places: Places::default(),
        }
    }

    /// Sets who is told of each change, in this order. The caller keeps them alive.
    pub(crate) fn publish_to(&self, subscribers: &[Arc<dyn Subscriber>]) {
        self.subscribers.get_or_init(|| subscribers.iter().map(Arc::downgrade).collect());
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Returns a new id. Ids give an order, and must not be read as a time.
    pub(crate) fn next_id(&self) -> Id {
        self.ids.next(self.now())
    }

    /// Makes all later ids greater than `id`, which another node has made.
    pub(crate) fn observe_id(&self, id: Id) {
        self.ids.observe(id);
    }

    /// Makes a store call, and repeats it for as long as the store is unavailable.
    pub(crate) async fn read<'a, T>(
        &'a self,
        call: impl Fn(&'a dyn Store) -> BoxFuture<'a, Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let mut pause = FIRST_PAUSE;
        let mut has_failed = false;
        loop {
            match call(&*self.store).await {
                Err(error @ StoreError::Unavailable(_)) => self.store_failed(&error),
                Err(StoreError::Evicted) => {
                    self.evicted();
                    // The engine's own tasks end at this wait.
                    tokio::task::yield_now().await;
                    return Err(StoreError::Evicted);
                }
                result => {
                    if has_failed {
                        self.store_works();
                    }
                    if let Err(error @ StoreError::Unreadable(_)) = &result {
                        self.supervisor.incidents.add("the store", error.to_string());
                    }
                    return result;
                }
            }
            has_failed = true;
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Commits `batch`, and publishes its changes.
    ///
    /// The future must be driven to its end. Otherwise the work in the batch may wait for the next start.
    pub(crate) async fn commit(&self, batch: Batch) -> Result<(), StoreError> {
        let batch = Arc::new(batch);
        let _no_scan = self.scan_lock.read().await;
        let settled = match self.read(|store| store.commit(Arc::clone(&batch))).await {
            Ok(settled) => settled,
            Err(conflict @ StoreError::Conflict(_)) => return Err(conflict),
            Err(error) => {
                self.store_failed(&error);
                return Err(error);
            }
        };
        self.store_works();
        self.places.add(&batch);
        let subscribers = self.subscribers.get().map_or(&[][..], Vec::as_slice);
        for change in batch.changes() {
            for subscriber in subscribers.iter().filter_map(Weak::upgrade) {
                subscriber.committed(change);
            }
        }
        for settled in &settled {
            self.report_settled(settled).await;
        }
        Ok(())
    }

    /// Waits for the commits under way, and holds back others until the guard is dropped.
    pub(crate) async fn pause_commits(&self) -> RwLockWriteGuard<'_, ()> {
        self.scan_lock.write().await
    }

    /// Tells the program that runs the engine of something worth counting.
    pub(crate) fn report(&self, report: Report<'_>) {
        if let Report::Model(_, attempt) = report {
            self.model_states.record(attempt, self.now());
        }
        // The panic is recorded, and must not cost the work that was being reported.
        _ = self.supervisor.catch_call("the observer", || (self.observer)(report));
    }

    pub(crate) fn store_error(&self) -> Option<String> {
        lock(&self.store_error).clone()
    }

    pub(crate) fn store_failed(&self, error: &StoreError) {
        if lock(&self.store_error).replace(error.to_string()).is_none() {
            tracing::error!("{error}; nothing is acknowledged or sent until it works again");
        }
    }

    pub(crate) fn store_works(&self) {
        if lock(&self.store_error).take().is_some() {
            tracing::info!("the store works again");
        }
    }

    /// Stops all work as a crash would, because the store no longer takes this node's commits.
    pub(crate) fn evicted(&self) {
        if !self.supervisor.halted.is_cancelled() {
            tracing::error!("{}", StoreError::Evicted);
            self.supervisor.halted.cancel();
        }
    }
}
