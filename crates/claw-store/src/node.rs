//! One of several processes that share a store.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use claw_protocol::{AccountId, Address};
use jiff::Timestamp;
use serde_json::Value;

use crate::{SessionKey, StoreError};

/// This process's membership of a cluster, which it keeps by renewing it in the store.
///
/// A node that fails to renew is evicted by the others. Eviction frees all its leases at once, and each of its later
/// commits fails with [`StoreError::Evicted`]. So it can never act on a lease that another node has taken over.
///
/// # Errors
///
/// The methods that can fail do so when the store cannot be reached, or when the node has been evicted.
#[async_trait]
pub trait Node: Send + Sync {
    /// Returns the name that steps and logs show.
    fn name(&self) -> &str;

    /// Returns a number that no other live node has, for [`Ids::in_slot`](crate::Ids::in_slot).
    fn slot(&self) -> u8;

    /// Returns the time by the store's clock.
    fn now(&self) -> Timestamp;

    /// Returns whether the node's leases hold at this moment. It does no I/O.
    fn standing(&self) -> Standing;

    /// Waits until `standing` is no longer [`Standing::Lapsed`].
    async fn renewed(&self);

    /// Waits until `standing` is [`Standing::Gone`].
    async fn gone(&self);

    /// Waits until some node may have added work or freed a lease, but for at most a second.
    ///
    /// Only one task should call this.
    #[doc(alias = "changed")]
    async fn news(&self);

    /// Takes the first `limit` leases in `wanted` that nobody holds, and returns them. Even after an error, the node may hold some.
    async fn acquire(&self, wanted: Vec<Lease>, limit: u32) -> Result<Vec<Lease>, StoreError>;

    /// Frees all of the node's leases but `kept`.
    async fn keep_only(&self, kept: Vec<Lease>) -> Result<(), StoreError>;

    /// Sets what the other nodes see as this one's [`Peer::status`].
    fn publish(&self, status: Value);

    /// Returns the other nodes, as of at most a second ago.
    fn peers(&self) -> Arc<[Peer]>;

    /// Frees all leases at once, and leaves the cluster. Unlike an eviction, this counts no job as having crashed.
    async fn leave(&self) -> Result<(), StoreError>;
}

/// The state of a [`Node`]'s membership, which says whether it may act on its leases.
#[doc(alias = "NodeStatus", alias = "membership")]
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Standing {
    /// Its leases hold.
    Good,
    /// Its leases hold for a little longer, but the store cannot be reached, for this reason.
    Unreachable(String),
    /// Its membership was not renewed in time, for this reason. It may have been evicted, and must do nothing until it knows.
    Lapsed(String),
    /// It has been evicted, or has left.
    Gone,
}

/// Another node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Peer {
    /// Its name.
    pub name: String,
    /// What it last [published](Node::publish), or null.
    pub status: Value,
}

/// The right to be the only node that does something.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Lease(pub(crate) String);

impl Peer {
    /// Returns the node called `name`, which last published `status`.
    pub fn new(name: impl Into<String>, status: Value) -> Self {
        Self { name: name.into(), status }
    }
}

impl Lease {
    /// The right to run a session's turns. If its holder is evicted, the session's first open job has crashed.
    pub fn session(session: &SessionKey) -> Self {
        Self::named("session", session)
    }

    /// The right to send a chat's parts.
    pub fn chat(address: &Address) -> Self {
        Self::named("chat", address)
    }

    /// The right to connect an account.
    pub fn account(account: &AccountId) -> Self {
        Self::named("account", account)
    }

    /// The right to any other work, identified by `kind` and `name`.
    pub fn named(kind: &str, name: impl fmt::Display) -> Self {
        Self(format!("{kind}:{name}"))
    }

    /// Returns its name, under which a [`Node`] stores it: the kind, a colon, and what it is for.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
