//! Dispatch for one of several nodes that share a store.
//!
//! A node does only the work that it holds a lease for. The store refuses the commits of a node that has lost its
//! leases, and the [fence](crate::workers::fenced) around each task keeps it from doing anything else.

mod heard;
mod peers;
mod relay;
mod rounds;

use std::{
    collections::HashMap,
    future::pending,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::{AccountId, Address, Chat};
use claw_store::{Change, Id, Job, Lease, Node, SessionKey, StoreError};
use tokio::sync::{Notify, oneshot, watch};

use self::{heard::HeardElsewhere, peers::Peers};
use super::{Call, CallResult, Dispatch, Held, SessionFilter, WorkQueues};
use crate::{
    journal::{Journal, Subscriber},
    report::Health,
    setup::{Account, CurrentSetup},
    sync::lock,
    windows,
    workers::{Busy, Supervisor},
};

/// How often the timers that other nodes have set are looked for.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long a shutdown waits to tell the other nodes.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);

/// Looks at the store in rounds, and queues the work that it gets leases for.
pub(crate) struct Cluster {
    node: Arc<dyn Node>,
    setup: Arc<CurrentSetup>,
    supervisor: Arc<Supervisor>,
    journal: Arc<Journal>,
    queues: Arc<WorkQueues>,
    peers: watch::Sender<Peers>,
    claims: Mutex<Vec<Claim>>,
    heard: HeardElsewhere,
    /// How many jobs each session had open when all were last read.
    backlog: Mutex<HashMap<SessionKey, usize>>,
    /// Whether the node had no room in the last round, while other sessions had work.
    is_crowded: AtomicBool,
    /// Starts the next round.
    wake: Arc<Notify>,
    /// Counts as work from a commit until the next round has ended, so that a drain cannot end in between.
    unseen_work: Mutex<Option<Busy>>,
}

/// A lease that some task wants or has.
struct Claim {
    lease: Lease,
    /// Wakes the task. It is `None` once the lease is granted.
    waiter: Option<oneshot::Sender<()>>,
    /// Can be upgraded for as long as the task has its guard.
    holder: Weak<()>,
}

impl Cluster {
    pub(crate) fn new(
        node: Arc<dyn Node>,
        setup: Arc<CurrentSetup>,
        supervisor: Arc<Supervisor>,
        journal: Arc<Journal>,
        queues: Arc<WorkQueues>,
    ) -> Self {
        Self {
            node,
            setup,
            supervisor,
            journal,
            queues,
            peers: watch::Sender::default(),
            claims: Mutex::default(),
            heard: HeardElsewhere::default(),
            backlog: Mutex::default(),
            is_crowded: AtomicBool::new(false),
            wake: Arc::default(),
            unseen_work: Mutex::default(),
        }
    }

    fn look_for_work(&self) {
        *lock(&self.unseen_work) = Some(self.supervisor.busy());
        self.wake.notify_one();
    }

    /// Returns whether another node has the connection of the account `id`. `here` is this node's copy of the account.
    fn has_connection_elsewhere(&self, id: &AccountId, here: Option<&Account>) -> bool {
        self.peers.borrow().connected.contains(id) && !here.is_some_and(Account::is_up)
    }

    async fn connected_elsewhere(&self, id: &AccountId) {
        // This fails only when the sender is gone, and `self` holds it.
        _ = self.peers.subscribe().wait_for(|peers| peers.connected.contains(id)).await;
    }
}

impl Subscriber for Cluster {
    fn committed(self: Arc<Self>, change: &Change) {
        match change {
            // Whichever node takes the lease does the work.
            Change::Accept(..) | Change::Post(_) | Change::Resume { .. } => self.look_for_work(),
            Change::Put(document)
                if windows::released_by(document).is_some_and(|(_, parts)| !parts.is_empty()) =>
            {
                self.look_for_work()
            }
            Change::Stop(session, id) => {
                self.queues.stop(session, *id);
                self.look_for_work();
            }
            _ => {}
        }
    }
}

#[async_trait]
impl Dispatch for Cluster {
    async fn start(self: Arc<Self>) -> Result<(), StoreError> {
        self.look_for_work();
        // This task is not fenced, because it is the one that learns of an eviction.
        self.supervisor.spawn_unfenced(rounds::PLACE, rounds::serve(Arc::clone(&self)));
        Ok(())
    }

    async fn scan(&self) -> Result<(), StoreError> {
        self.look_for_work();
        Ok(())
    }

    async fn leave(&self) {
        let result = tokio::time::timeout(LEAVE_TIMEOUT, self.node.leave()).await;
        if !matches!(result, Ok(Ok(()))) {
            tracing::warn!("could not tell the other nodes; they take over within seconds");
        }
    }

    fn backlog(&self, session: &SessionKey) -> usize {
        lock(&self.backlog).get(session).copied().unwrap_or(0)
    }

    async fn open_jobs(
        &self,
        filter: SessionFilter<'_>,
    ) -> Result<Vec<(SessionKey, Id)>, StoreError> {
        let mut jobs = self.journal.read(|store| store.open_jobs()).await?;
        jobs.retain(|job| filter(&job.session));
        Ok(jobs.into_iter().map(|job| (job.session, job.id)).collect())
    }

    fn starts_at_once(&self, _: &SessionKey) -> bool {
        false
    }

    fn sends_at_once(&self, _: &Address) -> bool {
        false
    }

    fn may_have_begun(&self, _: Id) -> bool {
        true
    }

    /// The store counts a crash against a node's jobs when it evicts the node.
    fn has_uncounted_crash(&self, _: Id) -> bool {
        false
    }

    fn is_handing_over(&self) -> bool {
        self.supervisor.draining.is_cancelled() && self.peers.borrow().any_staying
    }

    /// A crowded node gives up each lane after one job. The oldest work then goes next, and a busy chat cannot keep its
    /// place for ever.
    fn should_give_up_lane(&self) -> bool {
        self.is_handing_over() || self.is_crowded.load(Ordering::Relaxed)
    }

    async fn should_give_up_parts(&self, account: &AccountId) {
        tokio::select! {
            () = self.connected_elsewhere(account) => {}
            () = self.supervisor.draining.cancelled() => {}
        }
    }

    async fn lease(&self, lease: Lease) -> Held {
        let (held, holder) = Held::watched(Arc::clone(&self.wake));
        let (waiter, granted) = oneshot::channel();
        lock(&self.claims).push(Claim { lease, waiter: Some(waiter), holder });
        self.wake.notify_one();
        if granted.await.is_err() {
            pending::<()>().await;
        }
        held
    }

    fn is_elsewhere(&self, account: &Account) -> bool {
        self.has_connection_elsewhere(&account.id, Some(account))
    }

    async fn connected(&self, account: &Account) {
        tokio::select! {
            () = account.up() => {}
            () = self.connected_elsewhere(&account.id) => {}
        }
    }

    async fn call(&self, account: &Account, chat: &Chat, call: Call) -> CallResult {
        if self.is_elsewhere(account) {
            relay::call(&self.journal, &account.id, chat, call).await
        } else {
            call.make(&self.setup.get(), &self.journal, account, chat).await
        }
    }

    async fn heard_elsewhere(&self) -> Result<Vec<Job>, StoreError> {
        let is_alone = self.node.peers().is_empty();
        self.heard.read_new(&self.journal, self.node.slot(), is_alone).await
    }

    fn poll_interval(&self) -> Option<Duration> {
        Some(POLL_INTERVAL)
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn status_changed(&self) {
        self.wake.notify_one();
    }

    fn add_health(&self, health: &mut Health) {
        peers::add_health(self, health);
    }

    async fn prune(&self) -> Result<(), StoreError> {
        relay::prune(&self.journal).await
    }
}
