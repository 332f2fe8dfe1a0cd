//! The store in SQL: one set of queries, and two databases to run them on.

mod columns;
mod commits;
mod copy;
mod damage;
mod db;
mod erase;
mod memories;
mod migrate;
mod newer;
#[cfg(feature = "postgres")]
mod postgres;
mod read;
mod reader;
mod settle;
#[cfg(feature = "sqlite")]
mod sqlite;
mod texts;
mod waits;
mod write;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use claw_protocol::{AccountId, Address, Event, MessageId, MessageRef, adapter::LastSeen};
use jiff::{Timestamp, civil::Date};

use self::{
    db::Db,
    reader::{Read, run_read},
};
use crate::{
    Batch, Document, Filter, Id, Inquiry, Job, Listing, Logged, Node, OpenJob, Part, PartKey,
    Record, Session, SessionKey, Settled, Store, StoreError, Timer, Wait, WaitFilter,
};

/// A [`Store`] in a SQLite file for one node, or in PostgreSQL for several. Its calls need a Tokio runtime.
pub struct SqlStore(Backend);

enum Backend {
    #[cfg(feature = "postgres")]
    Postgres(postgres::Postgres),
    #[cfg(feature = "sqlite")]
    Sqlite(sqlite::Sqlite),
}

/// Evaluates the same expression for whichever database the store is in.
macro_rules! on_backend {
    ($store:expr, $backend:ident => $call:expr) => {
        match &$store.0 {
            #[cfg(feature = "postgres")]
            Backend::Postgres($backend) => $call,
            #[cfg(feature = "sqlite")]
            Backend::Sqlite($backend) => $call,
        }
    };
}

impl SqlStore {
    /// Returns the names of the nodes that work on this store now. A SQLite file has none.
    ///
    /// # Errors
    ///
    /// Fails if the database cannot be reached.
    pub async fn nodes(&self) -> Result<Vec<String>, StoreError> {
        on_backend!(self, backend => backend.nodes().await)
    }

    /// Reads the whole store, and fails with [`StoreError::Unreadable`] if it is corrupt.
    ///
    /// SQLite checks every page and index, and this store's other calls wait meanwhile. PostgreSQL has no such check
    /// built in, so there every row is read, and the indexes are not checked.
    ///
    /// # Errors
    ///
    /// Besides corruption, it fails with [`StoreError::Unavailable`] if the database cannot be reached.
    pub async fn check_integrity(&self) -> Result<(), StoreError> {
        on_backend!(self, backend => backend.check_integrity().await)
    }

    /// Moves all that is committed into the database's own file.
    async fn checkpoint(&self) -> Result<(), StoreError> {
        match &self.0 {
            #[cfg(feature = "postgres")]
            Backend::Postgres(_) => Ok(()),
            #[cfg(feature = "sqlite")]
            Backend::Sqlite(sqlite) => sqlite.checkpoint().await,
        }
    }

    /// Runs `call` on a connection of its own, off the async threads.
    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Db) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        on_backend!(self, backend => backend.call(call).await)
    }

    /// Runs `read` beside other reads. [`run_read`] is the short way to call this.
    async fn read<T: Send + 'static>(&self, read: impl Read<T>) -> Result<T, StoreError> {
        on_backend!(self, backend => backend.read(read).await)
    }
}

#[async_trait]
impl Store for SqlStore {
    async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Settled>, StoreError> {
        on_backend!(self, backend => backend.commit(batch).await)
    }

    async fn find_events(&self, events: Vec<Arc<Event>>) -> Result<Vec<Option<Id>>, StoreError> {
        run_read!(self, |db| read::find_events(db, &events))
    }

    async fn record(&self, id: Id) -> Result<Option<Record>, StoreError> {
        run_read!(self, |db| read::record(db, id))
    }

    async fn records_of(&self, id: &MessageId) -> Result<Vec<Record>, StoreError> {
        let id = id.clone();
        run_read!(self, |db| read::records_of(db, &id))
    }

    async fn journal(&self, filter: &Filter, limit: u32) -> Result<Listing, StoreError> {
        let filter = filter.clone();
        run_read!(self, |db| read::journal(db, &filter, limit))
    }

    async fn received(&self, message: &MessageRef) -> Result<Option<Job>, StoreError> {
        let message = message.clone();
        run_read!(self, |db| read::received(db, &message))
    }

    async fn open_jobs(&self) -> Result<Vec<OpenJob>, StoreError> {
        self.oldest_open_jobs(u32::MAX).await
    }

    async fn oldest_open_jobs(&self, limit: u32) -> Result<Vec<OpenJob>, StoreError> {
        run_read!(self, |db| read::open_jobs(db, limit))
    }

    async fn overheard(
        &self,
        address: &Address,
        session: &SessionKey,
        between: (Id, Id),
        limit: u32,
    ) -> Result<Vec<Job>, StoreError> {
        let address = address.clone();
        let session = session.clone();
        run_read!(self, |db| read::overheard(db, &address, &session, between, limit))
    }

    async fn recent_chats(
        &self,
        account: &AccountId,
        since: Timestamp,
        limit: usize,
    ) -> Result<Vec<LastSeen>, StoreError> {
        let account = account.clone();
        run_read!(self, |db| read::recent_chats(db, &account, since, limit))
    }

    async fn session(&self, key: &SessionKey) -> Result<Session, StoreError> {
        let key = key.clone();
        run_read!(self, |db| read::session(db, &key))
    }

    async fn part(&self, key: PartKey) -> Result<Option<Part>, StoreError> {
        run_read!(self, |db| read::part(db, key))
    }

    async fn parts_sent_as(&self, id: &MessageId) -> Result<Vec<Part>, StoreError> {
        let id = id.clone();
        run_read!(self, |db| read::parts_sent_as(db, &id))
    }

    async fn sent(&self, message: &MessageRef) -> Result<Option<Part>, StoreError> {
        let message = message.clone();
        run_read!(self, |db| read::sent(db, &message))
    }

    async fn open_parts(&self) -> Result<Vec<(PartKey, Address)>, StoreError> {
        run_read!(self, |db| read::open_parts(db))
    }

    async fn inquiry(&self, id: Id) -> Result<Option<Inquiry>, StoreError> {
        run_read!(self, |db| read::inquiry(db, id))
    }

    async fn inquiries(
        &self,
        chats: Vec<Address>,
        since: Timestamp,
    ) -> Result<Vec<Inquiry>, StoreError> {
        run_read!(self, |db| read::inquiries(db, &chats, since))
    }

    async fn open_inquiries(&self, limit: u32) -> Result<Vec<Inquiry>, StoreError> {
        run_read!(self, |db| read::open_inquiries(db, limit))
    }

    async fn timers(&self, prefix: &str, limit: u32) -> Result<Vec<Timer>, StoreError> {
        let prefix = prefix.to_owned();
        run_read!(self, |db| read::timers(db, &prefix, limit))
    }

    async fn last_message(&self, address: &Address) -> Result<Option<MessageId>, StoreError> {
        let address = address.clone();
        run_read!(self, |db| read::last_message(db, &address))
    }

    async fn document(&self, key: &str) -> Result<Option<Document>, StoreError> {
        let key = key.to_owned();
        run_read!(self, |db| read::document(db, &key))
    }

    async fn documents(&self, prefix: &str, limit: u32) -> Result<Vec<Document>, StoreError> {
        let prefix = prefix.to_owned();
        run_read!(self, |db| read::documents(db, &prefix, limit))
    }

    async fn counts(&self, day: Date, keys: Vec<String>) -> Result<Vec<u64>, StoreError> {
        run_read!(self, |db| read::counts(db, day, &keys))
    }

    async fn counters(&self, day: Date, prefix: &str) -> Result<Vec<(String, u64)>, StoreError> {
        let prefix = prefix.to_owned();
        run_read!(self, |db| read::counters(db, day, &prefix))
    }

    async fn log(
        &self,
        key: &SessionKey,
        start: u64,
        limit: u32,
    ) -> Result<Vec<Logged>, StoreError> {
        let key = key.clone();
        run_read!(self, |db| read::log(db, &key, start, limit))
    }

    async fn sessions(&self, prefix: &str) -> Result<Vec<SessionKey>, StoreError> {
        let prefix = prefix.to_owned();
        run_read!(self, |db| read::sessions(db, &prefix))
    }

    async fn newest_id(&self) -> Result<Id, StoreError> {
        run_read!(self, |db| read::newest_id(db))
    }

    async fn prune(&self, before: Timestamp, limit: u32) -> Result<u32, StoreError> {
        self.call(move |db| erase::prune(db, before, limit)).await
    }

    async fn heard_elsewhere(
        &self,
        slot: u8,
        after: Id,
        limit: u32,
    ) -> Result<Vec<Job>, StoreError> {
        run_read!(self, |db| read::heard_elsewhere(db, slot, after, limit))
    }

    async fn changed_elsewhere(&self) -> Result<bool, StoreError> {
        on_backend!(self, backend => backend.changed_elsewhere().await)
    }

    fn node(&self) -> Option<Arc<dyn Node>> {
        on_backend!(self, backend => backend.node())
    }

    fn can_amend(&self) -> bool {
        true
    }

    fn can_suspend(&self) -> bool {
        true
    }

    async fn waits(&self, filter: &WaitFilter, limit: u32) -> Result<Vec<Wait>, StoreError> {
        let filter = filter.clone();
        run_read!(self, |db| waits::list(db, &filter, limit))
    }

    async fn wait_ahead(&self, wait: &Wait) -> Result<Option<Wait>, StoreError> {
        let wait = wait.clone();
        run_read!(self, |db| waits::ahead(db, &wait))
    }

    async fn wait_counts(&self) -> Result<Vec<(String, u64)>, StoreError> {
        run_read!(self, |db| waits::counts(db))
    }

    fn keeps_texts(&self) -> bool {
        true
    }

    async fn text(&self, key: i64) -> Result<Option<String>, StoreError> {
        run_read!(self, |db| texts::read(db, key))
    }

    fn damage(&self) -> Option<String> {
        on_backend!(self, backend => backend.damage().get())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
