//! The trait that every database implements.

use std::sync::Arc;

use async_trait::async_trait;
use claw_memory::Archive;
use claw_protocol::{AccountId, Address, Event, MessageId, MessageRef, adapter::LastSeen};
use jiff::{Timestamp, civil::Date};

use crate::{
    Batch, Document, Filter, Id, Inquiry, Job, Listing, Logged, Node, OpenJob, Part, PartKey,
    Record, Session, SessionKey, Settled, StoreError, Timer, Wait, WaitFilter,
};

/// claw's durable state. A read sees every commit that returned before it began.
///
/// Any crate can implement it. `claw_testkit::MemoryStore` is a short implementation to read, and
/// `claw_testkit::conformance` has the suites that one must pass. [`Change`](crate::Change) may gain variants: fail a
/// commit that has an unknown one, and never skip it.
///
/// # Errors
///
/// Every method may fail with [`StoreError::Unavailable`], after which the engine tries again, or with
/// [`StoreError::Unreadable`], after which it does not. Something that is not stored is `None` or an empty list, and no
/// error.
#[async_trait]
pub trait Store: Archive {
    /// Applies all of `batch` or none of it, durably, and returns the events that this settled.
    ///
    /// The batch may commit even if the future is dropped.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreError::Conflict`] as the methods of [`Batch`] describe, or if a record or part that must
    /// change is not there. A node that was evicted gets [`StoreError::Evicted`].
    async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Settled>, StoreError>;

    /// Returns, for each event, the id of the record that already holds it, if there is one.
    async fn find_events(&self, events: Vec<Arc<Event>>) -> Result<Vec<Option<Id>>, StoreError>;

    /// Returns the record with the request id `id`.
    async fn record(&self, id: Id) -> Result<Option<Record>, StoreError>;

    /// Returns the newest 200 records, in any account and chat, that name the message `id`, oldest first.
    async fn records_of(&self, id: &MessageId) -> Result<Vec<Record>, StoreError>;

    /// Returns up to `limit` records that match `filter`. One call scans at most [`Filter::MAX_SCANNED`] events.
    async fn journal(&self, filter: &Filter, limit: u32) -> Result<Listing, StoreError>;

    /// Returns the newest received message with this id.
    async fn received(&self, message: &MessageRef) -> Result<Option<Job>, StoreError>;

    /// Returns the events that have a session and no verdict, oldest first.
    async fn open_jobs(&self) -> Result<Vec<OpenJob>, StoreError>;

    /// Returns the first `limit` of the [open jobs](Self::open_jobs). By default, it reads them all.
    async fn oldest_open_jobs(&self, limit: u32) -> Result<Vec<OpenJob>, StoreError> {
        let mut jobs = self.open_jobs().await?;
        jobs.truncate(limit as usize);
        Ok(jobs)
    }

    /// Returns the newest `limit` messages after the id `after` that were received by any node but the one in `slot`, oldest first.
    async fn heard_elsewhere(
        &self,
        slot: u8,
        after: Id,
        limit: u32,
    ) -> Result<Vec<Job>, StoreError>;

    /// Returns the last `limit` [audible](Job::audible) events at `address` that lie strictly between two ids and
    /// were not routed to `session`, oldest first.
    async fn overheard(
        &self,
        address: &Address,
        session: &SessionKey,
        between: (Id, Id),
        limit: u32,
    ) -> Result<Vec<Job>, StoreError>;

    /// Returns the last message of the `limit` chats of `account` that were active most recently, and not before `since`.
    async fn recent_chats(
        &self,
        account: &AccountId,
        since: Timestamp,
        limit: usize,
    ) -> Result<Vec<LastSeen>, StoreError>;

    /// Returns a session. It is empty only if nothing is stored for it.
    async fn session(&self, key: &SessionKey) -> Result<Session, StoreError>;

    /// Returns one part.
    async fn part(&self, key: PartKey) -> Result<Option<Part>, StoreError>;

    /// Returns the newest 200 parts, in any account and chat, to which a platform gave the id `id`, oldest first.
    async fn parts_sent_as(&self, id: &MessageId) -> Result<Vec<Part>, StoreError>;

    /// Returns the newest part that became this message.
    async fn sent(&self, message: &MessageRef) -> Result<Option<Part>, StoreError>;

    /// Returns the key and address of each part whose status is [open](crate::Fate::is_open), oldest first.
    async fn open_parts(&self) -> Result<Vec<(PartKey, Address)>, StoreError>;

    /// Returns the question that the part `id` shows.
    async fn inquiry(&self, id: Id) -> Result<Option<Inquiry>, StoreError>;

    /// Returns the questions in these chats that are open or were closed after `since`, each chat's oldest first.
    async fn inquiries(
        &self,
        chats: Vec<Address>,
        since: Timestamp,
    ) -> Result<Vec<Inquiry>, StoreError>;

    /// Returns the oldest `limit` open questions of all chats.
    async fn open_inquiries(&self, limit: u32) -> Result<Vec<Inquiry>, StoreError>;

    /// Returns the first `limit` timers whose keys start with `prefix`, the earliest first.
    async fn timers(&self, prefix: &str, limit: u32) -> Result<Vec<Timer>, StoreError>;

    /// Returns the id of the last message that was received at `address`.
    async fn last_message(&self, address: &Address) -> Result<Option<MessageId>, StoreError>;

    /// Returns one document.
    async fn document(&self, key: &str) -> Result<Option<Document>, StoreError>;

    /// Returns the first `limit` documents whose keys start with `prefix`, in the order of their keys.
    async fn documents(&self, prefix: &str, limit: u32) -> Result<Vec<Document>, StoreError>;

    /// Returns these counters of one day, with zero for one that was never counted.
    async fn counts(&self, day: Date, keys: Vec<String>) -> Result<Vec<u64>, StoreError>;

    /// Returns the counters of one day whose keys start with `prefix`, in the order of their keys.
    async fn counters(&self, day: Date, prefix: &str) -> Result<Vec<(String, u64)>, StoreError>;

    /// Returns up to `limit` entries of a session's log, from the position `start` on.
    async fn log(
        &self,
        key: &SessionKey,
        start: u64,
        limit: u32,
    ) -> Result<Vec<Logged>, StoreError>;

    /// Returns the sessions that have a log and whose keys start with `prefix`, in order.
    async fn sessions(&self, prefix: &str) -> Result<Vec<SessionKey>, StoreError>;

    /// Returns the greatest id in use, or the default one in an empty store.
    async fn newest_id(&self) -> Result<Id, StoreError>;

    /// Deletes up to `limit` settled records that were received before `before`, and returns how many.
    /// A record with an open question stays. Once none is left, old [texts](Batch::keep_text) go too.
    async fn prune(&self, before: Timestamp, limit: u32) -> Result<u32, StoreError>;

    /// Returns whether another process may have written to the store since this was last asked.
    async fn changed_elsewhere(&self) -> Result<bool, StoreError>;

    /// Returns this process's membership of a cluster, or `None` if it does all of the store's work alone.
    fn node(&self) -> Option<Arc<dyn Node>> {
        None
    }

    /// Returns whether it takes [`Batch::amend`], [`Batch::rewrite`] and [`Batch::unremember`].
    ///
    /// With a store that does not, withdrawals and edits end as `ignored (unsupported)`.
    fn can_amend(&self) -> bool {
        false
    }

    /// Returns whether it takes [`Batch::suspend`], [`Batch::resume`] and [`Batch::retry`].
    ///
    /// With a store that does not, no turn waits for a model, and none can be run again.
    fn can_suspend(&self) -> bool {
        false
    }

    /// Returns the oldest `limit` suspended jobs that match `filter`.
    async fn waits(&self, _filter: &WaitFilter, _limit: u32) -> Result<Vec<Wait>, StoreError> {
        Ok(Vec::new())
    }

    /// Returns an older job that must go before that of `wait`, which need not be suspended.
    ///
    /// That is one which is suspended with the same cause, or else one of the same session that has been resumed and is
    /// still open.
    async fn wait_ahead(&self, _wait: &Wait) -> Result<Option<Wait>, StoreError> {
        Ok(None)
    }

    /// Returns how many jobs are suspended with each cause, in the order of the causes.
    async fn wait_counts(&self) -> Result<Vec<(String, u64)>, StoreError> {
        Ok(Vec::new())
    }

    /// Returns whether it takes [`Batch::keep_text`] and [`Batch::erase_texts`].
    ///
    /// With a store that does not, the requests to models are not kept.
    fn keeps_texts(&self) -> bool {
        false
    }

    /// Returns the [text](Batch::keep_text) with this key.
    async fn text(&self, _key: i64) -> Result<Option<String>, StoreError> {
        Ok(None)
    }

    /// Describes the first corruption that any read or write has met since the store was opened.
    ///
    /// Other calls may go on working, so this is how health learns of it. It does no I/O.
    fn damage(&self) -> Option<String> {
        None
    }
}
