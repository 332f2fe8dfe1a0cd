//! The store for one node: a single SQLite file.

mod connection;
mod worker;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use rusqlite::{Connection, TransactionBehavior, config::DbConfig};

use self::worker::Worker;
use super::{
    Backend, SqlStore,
    db::{Db, Result},
    migrate::{FORMAT, pending},
};
use crate::{Batch, Node, Settled, StoreError};

pub(super) struct Sqlite {
    worker: Arc<Worker>,
    data_version: AtomicI64,
}

impl SqlStore {
    /// Opens the SQLite file at `path`, creating or migrating it as needed. This blocks.
    ///
    /// The file is in WAL mode and synced at every commit. Other processes may open it too, as `claw why` does.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Sqlite::set_up(Connection::open(path)?, true)
    }

    /// Opens a store that lasts as long as the value does, for tests and examples.
    pub fn in_memory() -> Result<Self, StoreError> {
        Sqlite::set_up(Connection::open_in_memory()?, false)
    }
}

impl Sqlite {
    fn set_up(mut db: Connection, is_on_disk: bool) -> Result<SqlStore> {
        db.busy_timeout(Duration::from_secs(5))?;
        db.set_prepared_statement_cache_capacity(96);
        // Otherwise a statement with `LIMIT ?` is compiled again at every call.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON;
             PRAGMA temp_store = MEMORY;
             PRAGMA secure_delete = ON;
             PRAGMA journal_size_limit = 16777216;",
        )?;
        migrate(&mut db)?;
        let data_version = AtomicI64::new(data_version(&db)?);
        Ok(SqlStore(Backend::Sqlite(Self { worker: Worker::new(db, is_on_disk), data_version })))
    }

    pub(super) async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.worker.call(false, call).await
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.worker.call(true, read).await
    }

    pub(super) async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Settled>> {
        self.worker.commit(batch).await
    }

    pub(super) async fn changed_elsewhere(&self) -> Result<bool> {
        let version = self.call(data_version).await?;
        Ok(self.data_version.swap(version, Ordering::Relaxed) != version)
    }

    pub(super) async fn nodes(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    pub(super) fn node(&self) -> Option<Arc<dyn Node>> {
        None
    }
}

fn migrate(db: &mut Connection) -> Result<()> {
    let needed =
        |db: &Connection| pending(db.pragma_query_value(None, "user_version", |row| row.get(0))?);
    if needed(db)?.is_empty() {
        return Ok(());
    }
    // Asked again under the write lock, since another process may be migrating too.
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for script in needed(&transaction)? {
        transaction.execute_batch(script)?;
    }
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}

fn data_version(db: &dyn Db) -> Result<i64> {
    Ok(db.one("PRAGMA data_version", &[], |row| row.integer(0))?.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use claw_protocol::transcript::Entry;

    use super::*;
    use crate::{Id, Store as _};

    fn log(position: u64, text: &str) -> Arc<Batch> {
        let mut batch = Batch::default();
        batch.log("main".into(), position, Id::default(), Entry::user(text));
        batch.into()
    }

    async fn execute(store: &SqlStore, sql: &'static str) {
        store.call(move |db| db.each(sql, &[], &mut |_| Ok(()))).await.unwrap();
    }

    #[tokio::test]
    async fn a_full_disk_fails_the_commit_and_the_store_recovers() {
        let store = SqlStore::in_memory().unwrap();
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
            let store = SqlStore::in_memory().unwrap();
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
        let (ours, theirs) = (SqlStore::open(&path).unwrap(), SqlStore::open(&path).unwrap());
        ours.commit(log(0, "one")).await.unwrap();
        assert!(!ours.changed_elsewhere().await.unwrap());
        theirs.commit(log(1, "two")).await.unwrap();
        assert!(ours.changed_elsewhere().await.unwrap());
        execute(&theirs, "PRAGMA user_version = 999").await;
        assert!(matches!(SqlStore::open(&path), Err(StoreError::TooNew { found: 999, .. })));
    }

    #[test]
    fn a_file_that_is_no_database_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("claw.db");
        std::fs::write(&path, "not a database ".repeat(100)).unwrap();
        assert!(matches!(SqlStore::open(&path), Err(StoreError::Unreadable(_))));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "not a database ".repeat(100));
    }
}
