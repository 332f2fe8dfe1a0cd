//! Dispatch for a process that has its store to itself.

use std::{
    collections::HashSet,
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::{AccountId, Address, Chat};
use claw_store::{Batch, Change, Fate, Id, Job, Lease, Part, SessionKey, StoreError, Wait};

use super::{Call, CallResult, Dispatch, Held, SessionFilter, WorkQueues};
use crate::{
    journal::{Journal, Subscriber, amended_request},
    kind::TurnKind,
    report::Health,
    setup::{Account, CurrentSetup},
    sync::lock,
    windows,
    workers::{Item, Supervisor},
};

/// How long a shutdown waits for its last commit.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);

/// Queues each job and part as soon as it is committed.
pub(crate) struct Local {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) queues: Arc<WorkQueues>,
    /// The greatest id in the store when this process started.
    pub(crate) last_earlier_id: Id,
    /// The jobs that were open at that time, and have been ever since.
    pub(crate) recovered: Mutex<HashSet<Id>>,
}

impl Subscriber for Local {
    fn committed(self: Arc<Self>, change: &Change) {
        match change {
            Change::Accept(job, _) => self.queue_job(job),
            Change::Post(part) => self.queue_part(part),
            Change::Put(document) => {
                let Some((address, parts)) = windows::released_by(document) else { return };
                for part in parts {
                    self.queues.outbox.push_again(&address, part);
                }
            }
            Change::Stop(session, id) => {
                self.queues.stop(session, *id);
                // The stop may have resumed it.
                self.queue_again(session, *id);
            }
            Change::Resume { session, request, .. } => self.queue_again(session, *request),
            Change::Conclude(id, ..) | Change::Suspend { wait: Wait { request: id, .. }, .. } => {
                lock(&self.recovered).remove(id);
            }
            _ => {}
        }
    }
}

impl Local {
    fn queue_job(&self, job: &Job) {
        let Some(session) = &job.session else { return };
        if amended_request(job).is_some() {
            // The lane may hold a copy of the message as it was.
            self.queues.lanes.uncache(session);
        }
        let is_ours = job.followup.is_none()
            || self.setup.get().is_responsible_for(&job.event.address.account);
        if is_ours && !TurnKind::of(job).is_driven() && !self.supervisor.draining.is_cancelled() {
            self.queues.lanes.push(session, job.id, Item::Cached(job.clone()));
        }
    }

    fn queue_again(&self, session: &SessionKey, id: Id) {
        if !self.supervisor.draining.is_cancelled() {
            self.queues.lanes.push_again(session, id);
        }
    }

    fn queue_part(&self, part: &Part) {
        let item = match &part.fate {
            // If it were read from the store, this part would be taken for one that a crash has cut off.
            Fate::Sending => Item::Fresh(part.clone()),
            fate if fate.is_open() => Item::Cached(part.clone()),
            _ => return,
        };
        self.queues.outbox.push(&part.address, part.key, item);
    }

    /// Takes back the crash that was counted in advance against each resumed job in work.
    async fn uncount_crashes(&self) -> Result<(), StoreError> {
        let store = &self.journal.store;
        let mut batch = Batch::default();
        for id in self.queues.lanes.current() {
            if self.has_uncounted_crash(id)
                && let Some(record) = store.record(id).await?
            {
                batch.count_crashes(id, record.job.crashes.saturating_sub(1));
            }
        }
        store.commit(batch.into()).await.map(drop)
    }
}

#[async_trait]
impl Dispatch for Local {
    async fn start(self: Arc<Self>) -> Result<(), StoreError> {
        let open = self.journal.store.open_jobs().await?;
        *lock(&self.recovered) = open.iter().map(|job| job.id).collect();
        self.scan().await
    }

    async fn scan(&self) -> Result<(), StoreError> {
        let _paused = self.journal.pause_commits().await;
        let mut parts = self.journal.store.open_parts().await?;
        let mut jobs = self.journal.store.open_jobs().await?;
        self.queues.left_for_newer.remove_from(&mut jobs, &mut parts);
        let setup = self.setup.get();
        for (key, address) in parts {
            if setup.is_responsible_for(&address.account) {
                self.queues.outbox.push(&address, key, Item::Stored);
            }
        }
        for job in jobs {
            if setup.is_responsible_for(&job.address.account) {
                self.queues.lanes.push(&job.session, job.id, Item::Stored);
            }
        }
        Ok(())
    }

    async fn leave(&self) {
        let result = tokio::time::timeout(LEAVE_TIMEOUT, self.uncount_crashes()).await;
        if !matches!(result, Ok(Ok(()))) {
            tracing::warn!("could not record that this stop was no crash");
        }
    }

    fn backlog(&self, session: &SessionKey) -> usize {
        self.queues.lanes.len(session)
    }

    async fn open_jobs(
        &self,
        filter: SessionFilter<'_>,
    ) -> Result<Vec<(SessionKey, Id)>, StoreError> {
        Ok(self.queues.lanes.matching(filter))
    }

    fn starts_at_once(&self, session: &SessionKey) -> bool {
        self.queues.lanes.len(session) == 0
    }

    fn sends_at_once(&self, address: &Address) -> bool {
        self.queues.outbox.len(address) == 0
    }

    fn may_have_begun(&self, id: Id) -> bool {
        id <= self.last_earlier_id
    }

    /// Nothing is written when a job starts, so any job that an earlier run left open counts as having been in work.
    fn has_uncounted_crash(&self, id: Id) -> bool {
        lock(&self.recovered).contains(&id)
    }

    fn is_handing_over(&self) -> bool {
        false
    }

    fn should_give_up_lane(&self) -> bool {
        false
    }

    async fn should_give_up_parts(&self, _: &AccountId) {
        pending().await
    }

    async fn lease(&self, _: Lease) -> Held {
        Held::unshared()
    }

    fn is_elsewhere(&self, _: &Account) -> bool {
        false
    }

    async fn connected(&self, account: &Account) {
        account.up().await;
    }

    async fn call(&self, account: &Account, chat: &Chat, call: Call) -> CallResult {
        call.make(&self.setup.get(), &self.journal, account, chat).await
    }

    async fn heard_elsewhere(&self) -> Result<Vec<Job>, StoreError> {
        Ok(Vec::new())
    }

    fn poll_interval(&self) -> Option<Duration> {
        None
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn status_changed(&self) {}

    fn add_health(&self, _: &mut Health) {}

    async fn prune(&self) -> Result<(), StoreError> {
        Ok(())
    }
}
