//! The store for one node: a single SQLite file.

mod connection;
mod space;
#[cfg(test)]
mod tests;
mod upgrade;
mod wal;
mod worker;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use rusqlite::{Connection, config::DbConfig};

use self::worker::Worker;
use super::{
    Backend, SqlStore,
    damage::Damage,
    db::{Db, Result},
    reader::Read,
};
use crate::{Batch, Node, Settled, StoreError};

pub(super) struct Sqlite {
    worker: Arc<Worker>,
    damage: Arc<Damage>,
    /// SQLite's `data_version` at the last look. Another connection's commit changes it.
    data_version: AtomicI64,
}

impl SqlStore {
    /// Opens the SQLite file at `path`, creating or migrating it as needed. This blocks.
    ///
    /// The file is in WAL mode and synced at every commit. Other processes may open it too, as `claw why` does.
    /// Before a file of the older format `N` is migrated, it is copied to `PATH.format-N`.
    /// Files that fail [`check_files`](Self::check_files) are refused and left as they are.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be opened or is damaged, and with [`StoreError::TooNew`] if a later release has written
    /// it.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Self::check_files(path)?;
        Sqlite::set_up(Connection::open(path)?, Some(path))
    }

    /// Fails if the SQLite file at `path` is missing, empty or cut short, while its write-ahead log has content.
    ///
    /// Call it before taking a missing file to mean that nothing was ever stored. It changes nothing, and blocks.
    ///
    /// # Errors
    ///
    /// The error says which file is at fault.
    pub fn check_files(path: &Path) -> Result<(), StoreError> {
        wal::check(path)
    }

    /// Opens a store that lasts as long as the value does, for tests and examples.
    ///
    /// # Errors
    ///
    /// Fails only if SQLite cannot start, as when memory has run out.
    pub fn in_memory() -> Result<Self, StoreError> {
        Sqlite::set_up(Connection::open_in_memory()?, None)
    }
}

impl Sqlite {
    fn set_up(mut db: Connection, path: Option<&Path>) -> Result<SqlStore> {
        // If the file turns out to be unusable, closing it must not move the WAL into it and delete the WAL.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.busy_timeout(Duration::from_secs(5))?;
        db.set_prepared_statement_cache_capacity(128);
        // Otherwise a statement with `LIMIT ?` is compiled again at every call.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        space::allow_shrinking(&db)?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON;
             PRAGMA temp_store = MEMORY;
             PRAGMA secure_delete = ON;
             PRAGMA journal_size_limit = 16777216;",
        )?;
        upgrade::migrate(&mut db, path)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

        let damage = Arc::default();
        let db = connection::Connection::new(db, Arc::clone(&damage));
        let data_version = AtomicI64::new(data_version(&db)?);
        let worker = Worker::new(db, path.is_some());
        Ok(SqlStore(Backend::Sqlite(Self { worker, damage, data_version })))
    }

    pub(super) async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.worker.call(call).await
    }

    pub(super) async fn read<T: Send + 'static>(&self, read: impl Read<T>) -> Result<T> {
        self.worker.read(read).await
    }

    pub(super) async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Settled>> {
        self.worker.commit(batch).await
    }

    pub(super) async fn changed_elsewhere(&self) -> Result<bool> {
        let version = self.call(data_version).await?;
        Ok(self.data_version.swap(version, Ordering::Relaxed) != version)
    }

    pub(super) async fn checkpoint(&self) -> Result<()> {
        let checkpoint =
            |db: &dyn Db| db.one("PRAGMA wal_checkpoint(TRUNCATE)", &[], |row| row.integer(0));
        match self.call(checkpoint).await? {
            Some(0) => Ok(()),
            _ => Err(StoreError::Unavailable(
                "another process keeps the write-ahead log from being moved into the file".into(),
            )),
        }
    }

    pub(super) async fn check_integrity(&self) -> Result<()> {
        // The first fault is enough to know that the file needs restoring.
        let check = |db: &dyn Db| db.all("PRAGMA integrity_check(1)", &[], |row| row.name(0));
        let report: Vec<String> = self.call(check).await?;
        if report == ["ok"] {
            return Ok(());
        }
        let fault = report.join(" ").replace('\n', " ");
        self.damage.record(&fault);
        Err(StoreError::Unreadable(fault))
    }

    pub(super) fn damage(&self) -> &Damage {
        &self.damage
    }

    pub(super) async fn nodes(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    pub(super) fn node(&self) -> Option<Arc<dyn Node>> {
        None
    }
}

fn data_version(db: &dyn Db) -> Result<i64> {
    Ok(db.one("PRAGMA data_version", &[], |row| row.integer(0))?.unwrap_or(0))
}
