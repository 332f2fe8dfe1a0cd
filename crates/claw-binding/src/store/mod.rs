//! Where a [`Router`](crate::Router) keeps its bindings and recent lines.
//!
//! A store knows none of the rules. It changes one message's [`Slot`] atomically, and says which slots are due.

mod key;
mod memory;
#[cfg(feature = "redis")]
mod redis;
pub(crate) mod slot;

use std::error::Error;

use async_trait::async_trait;
use claw_protocol::{Address, MessageRef};
use jiff::Timestamp;

#[cfg(feature = "redis")]
pub use self::redis::RedisStore;
pub use self::{memory::MemoryStore, slot::Slot};
use crate::anchor::{Line, Options, Recent};

/// The most messages without a binding for which a store holds early reactions.
pub const MAX_HELD_MESSAGES: usize = 10_000;

/// A function that reads a slot and alters, fills or empties it.
///
/// It is quick, and may be called more than once: each call replaces the effects of the one before.
pub type Change<'a> = dyn FnMut(&mut Option<Slot>) + Send + 'a;

/// State that one or several routers share. `claw_testkit::conformance::binding` checks an implementation.
///
/// # Errors
///
/// Each variant of [`StoreError`] says whether the change may have been made.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Applies `change` to the slot of `message`, with no other change to that slot in between.
    ///
    /// `change` may be called again after a lost race; only its last call takes effect. `now` is the router's time.
    async fn update(
        &self,
        message: &MessageRef,
        now: Timestamp,
        change: &mut Change<'_>,
    ) -> Result<(), StoreError>;

    /// Returns up to `limit` messages whose slots are [due](Slot::due) at `now`, and leaves them as they are.
    ///
    /// It may leave out slots that are not [open](Slot::is_open), if those vanish by themselves.
    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<MessageRef>, StoreError>;

    /// Adds `line` to the recent lines of `address`, within the limits of `options`.
    async fn observe(
        &self,
        address: &Address,
        line: &Line,
        options: &Options,
    ) -> Result<(), StoreError>;

    /// Returns the recent lines of `address`. Those that another instance observed a moment ago may be missing.
    async fn recent(&self, address: &Address) -> Result<Recent, StoreError>;
}

/// Why a [`Store`] could not do as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no room for another slot of this kind. Nothing was changed.
    #[error("the store is full")]
    Full,
    /// Other instances kept changing the same record. Nothing was changed, so it is safe to try again.
    #[error("other instances kept changing the same record")]
    Contended,
    /// A record is not one that this version can read. Nothing was changed.
    #[error("a stored record is unreadable: {0}")]
    Unreadable(#[source] Box<dyn Error + Send + Sync>),
    /// The store refused, or did not answer. The change may have been made all the same.
    #[error("the store is unavailable: {0}")]
    Unavailable(#[source] Box<dyn Error + Send + Sync>),
}

/// Returns an empty list of recent lines, with the limit for this kind of chat.
fn empty_recent(address: &Address, options: &Options) -> Recent {
    let private = address.chat.is_private();
    Recent::with_limit(if private { options.private_lines } else { options.group_lines })
}
