//! Decides which stored work this process does, and puts it in the queues.
//!
//! This is the only module that knows whether there are other nodes. [`Local`] does all the work in its store, and
//! [`Cluster`] does the work that it holds leases for.

mod calls;
mod cluster;
mod lease;
mod local;
mod newer;
mod queues;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::{AccountId, Address, Chat};
use claw_store::{Id, Job, Lease, SessionKey, StoreError};

pub use self::lease::Held;
pub(crate) use self::{
    calls::{Call, CallResult},
    cluster::Cluster,
    local::Local,
    queues::WorkQueues,
};
use crate::{journal::Subscriber, report::Health, setup::Account};

/// A test on the key of a session.
pub(crate) type SessionFilter<'a> = &'a (dyn Fn(&SessionKey) -> bool + Sync);

/// How work gets from the store into this process. As a [`Subscriber`], it hears of each new job, part and stop.
#[async_trait]
pub(crate) trait Dispatch: Subscriber {
    /// Takes up the work that the store holds. It is called once.
    async fn start(self: Arc<Self>) -> Result<(), StoreError>;

    /// Takes up work that another process has put in the store.
    async fn scan(&self) -> Result<(), StoreError>;

    /// Records in the store that this process has stopped in good order. It is called once all tasks have ended.
    async fn leave(&self);

    /// Returns about how many jobs of `session` wait or are in work, on any node.
    fn backlog(&self, session: &SessionKey) -> usize;

    /// Returns the jobs that wait or are in work, on any node, in the sessions that pass `filter`.
    async fn open_jobs(
        &self,
        filter: SessionFilter<'_>,
    ) -> Result<Vec<(SessionKey, Id)>, StoreError>;

    /// Returns whether a new job in `session` would start here, without waiting.
    fn starts_at_once(&self, session: &SessionKey) -> bool;

    /// Returns whether a new part for `address` would be taken up here, without waiting.
    fn sends_at_once(&self, address: &Address) -> bool;

    /// Returns whether another process may have begun the job `id`.
    fn may_have_begun(&self, id: Id) -> bool;

    /// Returns whether the job `id` has been through a crash that the store has not counted.
    fn has_uncounted_crash(&self, id: Id) -> bool;

    /// Returns whether this node is stopping, and there are others to take its work.
    fn is_handing_over(&self) -> bool;

    /// Returns whether a lane is to be given up after its current job, so that other work gets its place.
    fn should_give_up_lane(&self) -> bool;

    /// Waits until the parts for `account`, which is not connected here, are better left to another node.
    async fn should_give_up_parts(&self, account: &AccountId);

    /// Waits until the caller has `lease` and no other node does.
    async fn lease(&self, lease: Lease) -> Held;

    /// Returns whether another node has the connection of `account`, and this one does not.
    fn is_elsewhere(&self, account: &Account) -> bool;

    /// Waits until some node has a connection of `account`.
    async fn connected(&self, account: &Account);

    /// Makes `call` to the adapter of `account`, on whichever node has its connection.
    async fn call(&self, account: &Account, chat: &Chat, call: Call) -> CallResult;

    /// Returns the messages that other nodes have taken in since this was last called.
    async fn heard_elsewhere(&self) -> Result<Vec<Job>, StoreError>;

    /// Returns how often to look for timers that other nodes have set, if there are other nodes.
    fn poll_interval(&self) -> Option<Duration>;

    /// Returns whether other nodes write to the same store and workspaces.
    fn is_shared(&self) -> bool;

    /// Says that the config, a connection or the wish to stop has changed. Other nodes may be waiting for that.
    fn status_changed(&self);

    /// Turns the health of this process into that of the whole deployment.
    fn add_health(&self, health: &mut Health);

    /// Deletes what nodes that died have left in the store.
    async fn prune(&self) -> Result<(), StoreError>;
}
