//! The store for one node: a single SQLite file.

mod columns;
mod memories;
mod migrate;
mod read;
mod worker;
mod write;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::{AccountId, Address, Event, MessageId, MessageRef, adapter::LastSeen};
use jiff::{Timestamp, civil::Date};
use rusqlite::Connection;

use self::worker::Worker;
use crate::{
    Batch, Document, Filter, Id, Inquiry, Job, Listing, Logged, OpenJob, Part, PartKey, Record,
    Session, SessionKey, Settled, Store, StoreError, Timer,
};

/// A commit costs about the same whether it holds one batch or twenty, so a file takes at most one this often.
const COMMIT_SPACING: Duration = Duration::from_millis(2);

/// A [`Store`] in one SQLite file, in WAL mode and synced at every commit.
///
/// Other processes may open the same file, as `claw why` does. Its calls need a Tokio runtime.
pub struct SqliteStore {
    worker: Arc<Worker>,
    data_version: AtomicI64,
}

impl SqliteStore {
    /// Opens the file at `path`, creating or migrating it as needed. This blocks.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Self::set_up(Connection::open(path)?, COMMIT_SPACING)
    }

    /// Opens a store that lasts as long as the value does, for tests and examples.
    pub fn in_memory() -> Result<Self, StoreError> {
        Self::set_up(Connection::open_in_memory()?, Duration::ZERO)
    }

    fn set_up(mut db: Connection, spacing: Duration) -> Result<Self, StoreError> {
        db.busy_timeout(Duration::from_secs(5))?;
        db.set_prepared_statement_cache_capacity(96);
        db.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON;
             PRAGMA temp_store = MEMORY;
             PRAGMA secure_delete = ON;
             PRAGMA journal_size_limit = 16777216;",
        )?;
        migrate::migrate(&mut db)?;
        let data_version = AtomicI64::new(data_version(&db)?);
        Ok(Self { worker: Worker::new(db, spacing), data_version })
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Settled>, StoreError> {
        self.worker.commit(batch).await
    }

    async fn find_events(&self, events: Vec<Arc<Event>>) -> Result<Vec<Option<Id>>, StoreError> {
        self.worker
            .call(move |db| events.iter().map(|event| read::find_event(db, event)).collect())
            .await
    }

    async fn record(&self, id: Id) -> Result<Option<Record>, StoreError> {
        self.worker.call(move |db| read::record(db, id)).await
    }

    async fn records_of(&self, id: &MessageId) -> Result<Vec<Record>, StoreError> {
        let id = id.clone();
        self.worker.call(move |db| read::records_of(db, &id)).await
    }

    async fn journal(&self, filter: &Filter, limit: u32) -> Result<Listing, StoreError> {
        let filter = filter.clone();
        self.worker.call(move |db| read::journal(db, &filter, limit)).await
    }

    async fn received(&self, message: &MessageRef) -> Result<Option<Job>, StoreError> {
        let message = message.clone();
        self.worker.call(move |db| read::received(db, &message)).await
    }

    async fn open_jobs(&self) -> Result<Vec<OpenJob>, StoreError> {
        self.worker.call(read::open_jobs).await
    }

    async fn overheard(
        &self,
        address: &Address,
        session: &SessionKey,
        between: (Id, Id),
        limit: u32,
    ) -> Result<Vec<Job>, StoreError> {
        let (address, session) = (address.clone(), session.clone());
        self.worker.call(move |db| read::overheard(db, &address, &session, between, limit)).await
    }

    async fn recent_chats(
        &self,
        account: &AccountId,
        since: Timestamp,
        limit: usize,
    ) -> Result<Vec<LastSeen>, StoreError> {
        let account = account.clone();
        self.worker.call(move |db| read::recent_chats(db, &account, since, limit)).await
    }

    async fn session(&self, key: &SessionKey) -> Result<Session, StoreError> {
        let key = key.clone();
        self.worker.call(move |db| read::session(db, &key)).await
    }

    async fn part(&self, key: PartKey) -> Result<Option<Part>, StoreError> {
        self.worker.call(move |db| read::part(db, key)).await
    }

    async fn parts_sent_as(&self, id: &MessageId) -> Result<Vec<Part>, StoreError> {
        let id = id.clone();
        self.worker.call(move |db| read::parts_sent_as(db, &id)).await
    }

    async fn sent(&self, message: &MessageRef) -> Result<Option<Part>, StoreError> {
        let message = message.clone();
        self.worker.call(move |db| read::sent(db, &message)).await
    }

    async fn open_parts(&self) -> Result<Vec<(PartKey, Address)>, StoreError> {
        self.worker.call(read::open_parts).await
    }

    async fn inquiry(&self, id: Id) -> Result<Option<Inquiry>, StoreError> {
        self.worker.call(move |db| read::inquiry(db, id)).await
    }

    async fn inquiries(
        &self,
        chats: Vec<Address>,
        since: Timestamp,
    ) -> Result<Vec<Inquiry>, StoreError> {
        self.worker.call(move |db| read::inquiries(db, &chats, since)).await
    }

    async fn open_inquiries(&self, limit: u32) -> Result<Vec<Inquiry>, StoreError> {
        self.worker.call(move |db| read::open_inquiries(db, limit)).await
    }

    async fn timers(&self, prefix: &str, limit: u32) -> Result<Vec<Timer>, StoreError> {
        let prefix = prefix.to_owned();
        self.worker.call(move |db| read::timers(db, &prefix, limit)).await
    }

    async fn last_message(&self, address: &Address) -> Result<Option<MessageId>, StoreError> {
        let address = address.clone();
        self.worker.call(move |db| read::last_message(db, &address)).await
    }

    async fn document(&self, key: &str) -> Result<Option<Document>, StoreError> {
        let key = key.to_owned();
        self.worker.call(move |db| read::document(db, &key)).await
    }

    async fn documents(&self, prefix: &str, limit: u32) -> Result<Vec<Document>, StoreError> {
        let prefix = prefix.to_owned();
        self.worker.call(move |db| read::documents(db, &prefix, limit)).await
    }

    async fn counts(&self, day: Date, keys: Vec<String>) -> Result<Vec<u64>, StoreError> {
        self.worker.call(move |db| read::counts(db, day, &keys)).await
    }

    async fn counters(&self, day: Date, prefix: &str) -> Result<Vec<(String, u64)>, StoreError> {
        let prefix = prefix.to_owned();
        self.worker.call(move |db| read::counters(db, day, &prefix)).await
    }

    async fn log(
        &self,
        key: &SessionKey,
        start: u64,
        limit: u32,
    ) -> Result<Vec<Logged>, StoreError> {
        let key = key.clone();
        self.worker.call(move |db| read::log(db, &key, start, limit)).await
    }

    async fn sessions(&self, prefix: &str) -> Result<Vec<SessionKey>, StoreError> {
        let prefix = prefix.to_owned();
        self.worker.call(move |db| read::sessions(db, &prefix)).await
    }

    async fn newest_id(&self) -> Result<Id, StoreError> {
        self.worker.call(read::newest_id).await
    }

    async fn prune(&self, before: Timestamp, limit: u32) -> Result<u32, StoreError> {
        self.worker.call(move |db| write::prune(db, before, limit)).await
    }

    async fn changed_elsewhere(&self) -> Result<bool, StoreError> {
        let version = self.worker.call(data_version).await?;
        Ok(self.data_version.swap(version, Ordering::Relaxed) != version)
    }
}

fn data_version(db: &Connection) -> Result<i64, StoreError> {
    Ok(db.pragma_query_value(None, "data_version", |row| row.get(0))?)
}

#[cfg(test)]
mod tests {
    use claw_protocol::transcript::Entry;

    use super::*;

    fn log(position: u64, text: &str) -> Arc<Batch> {
        let mut batch = Batch::default();
        batch.log("main".into(), position, Id::default(), Entry::user(text));
        batch.into()
    }

    async fn execute(store: &SqliteStore, sql: &'static str) {
        store.worker.call(move |db| Ok(db.execute_batch(sql)?)).await.unwrap();
    }

    #[tokio::test]
    async fn a_full_disk_fails_the_commit_and_the_store_recovers() {
        let store = SqliteStore::in_memory().unwrap();
        execute(&store, "PRAGMA max_page_count = 1").await;
        let error = store.commit(log(0, &"x".repeat(100_000))).await.unwrap_err();
        assert!(matches!(&error, StoreError::Unavailable(why) if why.contains("full")), "{error}");
        execute(&store, "PRAGMA max_page_count = 10000").await;
        store.commit(log(0, &"x".repeat(100_000))).await.unwrap();
    }

    #[tokio::test]
    async fn a_damaged_log_is_an_error_and_not_an_empty_session() {
        for damage in
            ["UPDATE log SET entry = '{' WHERE position = 1", "DELETE FROM log WHERE position = 0"]
        {
            let store = SqliteStore::in_memory().unwrap();
            store.commit(log(0, "one")).await.unwrap();
            store.commit(log(1, "two")).await.unwrap();
            execute(&store, damage).await;
            assert!(
                matches!(store.session(&"main".into()).await, Err(StoreError::Unreadable(_))),
                "{damage}"
            );
        }
    }

    #[tokio::test]
    async fn another_process_is_noticed_and_a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("claw.db");
        let (ours, theirs) = (SqliteStore::open(&path).unwrap(), SqliteStore::open(&path).unwrap());
        ours.commit(log(0, "one")).await.unwrap();
        assert!(!ours.changed_elsewhere().await.unwrap());
        theirs.commit(log(1, "two")).await.unwrap();
        assert!(ours.changed_elsewhere().await.unwrap());
        execute(&theirs, "PRAGMA user_version = 999").await;
        assert!(matches!(SqliteStore::open(&path), Err(StoreError::TooNew { found: 999, .. })));
    }

    #[test]
    fn a_file_that_is_no_database_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("claw.db");
        std::fs::write(&path, "not a database ".repeat(100)).unwrap();
        assert!(matches!(SqliteStore::open(&path), Err(StoreError::Unreadable(_))));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "not a database ".repeat(100));
    }
}
