//! Sharing the work with other nodes. Without any, nothing here runs.
//!
//! A node does only what it holds a lease for. The store refuses the commits of one that has lost its leases, and
//! [`fenced`] keeps it from doing anything else.

mod dispatch;
mod peers;
pub(crate) mod relay;

use std::{
    collections::HashMap,
    future::{pending, poll_fn},
    pin::pin,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
};

use claw_protocol::AccountId;
use claw_store::{Id, Lease, Node, SessionKey, Standing, StoreError};
use tokio::sync::{Notify, oneshot, watch};

pub use self::peers::NodeHealth;
use self::peers::Peers;
pub(crate) use self::{dispatch::serve, peers::add_health};
use crate::{account::Account, core::Core, gauge::Counted, lock};

pub(crate) struct Cluster {
    pub(crate) node: Arc<dyn Node>,
    peers: watch::Sender<Peers>,
    claims: Mutex<Vec<Claim>>,
    /// How many jobs each session had open at the last look.
    backlog: Mutex<HashMap<SessionKey, usize>>,
    /// Whether the node had no room at the last look, while other sessions had work.
    is_crowded: AtomicBool,
    wake: Arc<Notify>,
    /// Counts as work from a commit until its jobs and parts have been looked at, so that a drain cannot slip in between.
    rung: Mutex<Option<[Counted; 2]>>,
    /// Held while queues are filled or given up, so that none ever starts in the middle.
    queueing: Mutex<()>,
}

/// A lease that some task wants or has.
struct Claim {
    lease: Lease,
    /// Gone once the lease is granted.
    waiter: Option<oneshot::Sender<()>>,
    holder: Weak<()>,
}

/// A lease, which is freed when this is dropped.
#[must_use]
pub struct Held(Option<(Arc<()>, Arc<Notify>)>);

impl Cluster {
    pub(crate) fn new(node: Arc<dyn Node>) -> Self {
        let (peers, claims, backlog, is_crowded, wake, rung, queueing) = Default::default();
        Self { node, peers, claims, backlog, is_crowded, wake, rung, queueing }
    }

    /// Has the node look at the store for work.
    pub(crate) fn ring(&self, core: &Core) {
        *lock(&self.rung) = Some(core.busy());
        self.wake.notify_one();
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some((alive, wake)) = self.0.take() {
            drop(alive);
            wake.notify_one();
        }
    }
}

impl Core {
    /// Waits until this node has `lease`, and no other of its tasks does. A node without others has every lease.
    pub(crate) async fn lease(&self, lease: Lease) -> Held {
        let Some(cluster) = &self.cluster else { return Held(None) };
        let (alive, (waiter, granted)) = (Arc::new(()), oneshot::channel());
        lock(&cluster.claims).push(Claim {
            lease,
            waiter: Some(waiter),
            holder: Arc::downgrade(&alive),
        });
        let held = Held(Some((alive, Arc::clone(&cluster.wake))));
        cluster.wake.notify_one();
        if granted.await.is_err() {
            pending::<()>().await;
        }
        held
    }

    /// Says that a queue has ended or a connection has changed, which other nodes may be waiting for.
    pub(crate) fn nudge(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.wake.notify_one();
        }
    }

    /// Returns whether the node is stopping, and there are others to take its work.
    pub(crate) fn is_handing_over(&self) -> bool {
        self.draining.is_cancelled()
            && self.cluster.as_ref().is_some_and(|it| it.peers.borrow().any_staying)
    }

    /// Returns whether a session is to be given up after each turn, so that the oldest work goes next and a busy chat
    /// cannot keep its place for ever.
    pub(crate) fn is_crowded(&self) -> bool {
        self.cluster.as_ref().is_some_and(|it| it.is_crowded.load(Ordering::Relaxed))
    }

    /// Returns whether another node has the account's connection, and this one does not.
    pub(crate) fn is_elsewhere(&self, id: &AccountId, here: Option<&Account>) -> bool {
        self.cluster.as_ref().is_some_and(|it| it.peers.borrow().connected.contains(id))
            && !here.is_some_and(Account::is_up)
    }

    /// Waits until another node has a connection of the account.
    pub(crate) async fn connected_elsewhere(&self, id: &AccountId) {
        match &self.cluster {
            // This fails only when the sender is gone, and `self` holds it.
            Some(cluster) => {
                _ = cluster.peers.subscribe().wait_for(|it| it.connected.contains(id)).await
            }
            None => pending().await,
        }
    }

    /// Runs `abandon`, which gives up a queue for another node to take.
    pub(crate) fn give_up(&self, abandon: impl FnOnce()) {
        let _queueing = self.cluster.as_ref().map(|cluster| lock(&cluster.queueing));
        abandon();
    }

    /// Returns about how many jobs of `session` wait or are in work, on any node.
    pub(crate) fn backlog(&self, session: &SessionKey) -> usize {
        match &self.cluster {
            Some(cluster) => lock(&cluster.backlog).get(session).copied().unwrap_or(0),
            None => self.lanes.len(session),
        }
    }

    /// Returns the jobs that wait or are in work, on any node, of the sessions that pass `test`.
    pub(crate) async fn jobs_in(
        &self,
        test: impl Fn(&SessionKey) -> bool,
    ) -> Result<Vec<(SessionKey, Id)>, StoreError> {
        if self.cluster.is_none() {
            return Ok(self.lanes.matching(test));
        }
        let jobs = self.retrying(|store| store.open_jobs()).await?.into_iter();
        Ok(jobs.filter(|job| test(&job.session)).map(|job| (job.session, job.id)).collect())
    }
}

/// Drives `work` only while the node's leases hold. A process that wakes from a freeze so takes no further step,
/// such as starting a send, until it has heard that they still do.
pub(crate) async fn fenced<T>(node: Option<Arc<dyn Node>>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let Some(node) = node else { return work.await };
    loop {
        let step = poll_fn(|cx| match node.standing() {
            Standing::Good | Standing::Unreachable(_) => work.as_mut().poll(cx).map(Ok),
            standing => Poll::Ready(Err(standing)),
        });
        match step.await {
            Ok(value) => return value,
            Err(Standing::Gone) => return pending().await,
            Err(_) => node.renewed().await,
        }
    }
}
