//! Runs the shared transactions on PostgreSQL. Writes are held back, and sent together when an answer is needed.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    fmt::Display,
    pin::pin,
    sync::Arc,
};

use deadpool_postgres::Object;
use futures::TryStreamExt as _;
use tokio::runtime::Handle;
use tokio_postgres::Error;

use super::{
    dialect::Parameters,
    link::{Link, Queued},
};
use crate::{
    Id,
    sql::{
        commits::stopped,
        db::{Access, AsValue, Db, Result, Row, Visit, values},
    },
};

/// How long a write waits for a lock.
///
/// This is less than a transaction may idle. Otherwise, if several connections of a frozen node waited for one lock,
/// each would get it in turn and hold it for the whole idle time.
const LOCK_TIMEOUT: &str = "3s";
/// The most writes that are held back.
const MAX_QUEUED: usize = 1024;

/// A connection of the pool, on a blocking thread.
pub(super) struct Connection {
    link: Arc<Link>,
    runtime: Handle,
    queued: RefCell<Vec<Queued>>,
    in_transaction: Cell<bool>,
}

impl Connection {
    pub(super) fn new(link: Link, runtime: Handle) -> Self {
        Self {
            link: link.into(),
            runtime,
            queued: RefCell::default(),
            in_transaction: false.into(),
        }
    }

    /// Sends the writes that are held back, and then blocks until `call` ends.
    pub(super) fn wait<T>(&self, call: impl AsyncFnOnce(&Object) -> Result<T, Error>) -> Result<T> {
        self.flush()?;
        self.runtime.block_on(self.link.wait(call(self.link.client()?)))
    }

    /// Takes more locks for the transaction. All writers must take theirs in the same stages.
    pub(super) fn lock<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<()> {
        self.wait(async |client| client.batch_execute(&lock_statement(names)).await)
    }

    /// Sends the statements that are held back, and returns the rows of each.
    pub(super) fn flush(&self) -> Result<Vec<Vec<tokio_postgres::Row>>> {
        let queued = self.queued.take();
        if queued.is_empty() {
            return Ok(Vec::new());
        }
        // As a task of the runtime, this wakes the blocking thread once, and not for each answer.
        let link = Arc::clone(&self.link);
        let task = self.runtime.spawn(async move { link.pipeline(queued).await });
        self.runtime.block_on(task).map_err(|_| stopped())?
    }

    fn queue(
        &self,
        sql: &'static str,
        values: &[&dyn AsValue],
        required: Option<String>,
    ) -> Result<()> {
        if self.queued.borrow().len() >= MAX_QUEUED {
            self.flush()?;
        }
        self.queued.borrow_mut().push(Queued {
            sql,
            parameters: Parameters::new(values),
            required,
        });
        Ok(())
    }

    /// Runs a statement, and returns how many rows it changed. Its rows are read one at a time, since they may be many.
    fn stream(&self, sql: &str, values: &[&dyn AsValue], visit: Visit<'_>) -> Result<usize> {
        self.flush()?;
        let parameters = Parameters::new(values);
        let statement = self.runtime.block_on(self.link.prepare(sql, &parameters))?;
        let rows =
            self.wait(async |client| client.query_raw(&statement, parameters.values()).await)?;
        let mut rows = pin!(rows);
        while let Some(row) = self.runtime.block_on(self.link.wait(rows.try_next()))? {
            self.link.damage.visit_row(&row, visit)?;
        }
        Ok(rows.rows_affected().unwrap_or(0) as usize)
    }
}

impl Db for Connection {
    fn run(&self, sql: &str, values: &[&dyn AsValue]) -> Result<usize> {
        self.stream(sql, values, &mut |_| Ok(()))
    }

    fn each(&self, sql: &str, values: &[&dyn AsValue], visit: Visit<'_>) -> Result<()> {
        self.stream(sql, values, visit).map(drop)
    }

    fn write(&self, sql: &'static str, values: &[&dyn AsValue]) -> Result<()> {
        self.queue(sql, values, None)
    }

    fn require(&self, sql: &'static str, values: &[&dyn AsValue], row: &dyn Display) -> Result<()> {
        self.queue(sql, values, Some(row.to_string()))
    }

    fn each_for(
        &self,
        sql: &'static str,
        ids: &[Id],
        visit: &mut dyn FnMut(usize, &dyn Row) -> Result<()>,
    ) -> Result<()> {
        let writes = self.queued.borrow().len();
        let query = |id| Queued { sql, parameters: Parameters::new(values![id]), required: None };
        self.queued.borrow_mut().extend(ids.iter().map(query));
        for (index, rows) in self.flush()?.iter().skip(writes).enumerate() {
            for row in rows {
                self.link.damage.visit_row(row, &mut |row| visit(index, row))?;
            }
        }
        Ok(())
    }

    fn begin(&self, access: Access<'_>) -> Result<()> {
        let sql = match access {
            // A copy may idle while it waits for its target. That is harmless, since a reader locks no row.
            Access::Snapshot => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0".into(),
            Access::Write(names) => format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'; {}",
                lock_statement(names.iter().copied())
            ),
        };
        self.in_transaction.set(true);
        self.wait(async |client| client.batch_execute(&sql).await)
    }

    fn commit(&self) -> Result<()> {
        self.wait(async |client| client.batch_execute("COMMIT").await)?;
        self.in_transaction.set(false);
        Ok(())
    }

    fn count_columns_sql(&self) -> &'static str {
        "SELECT count(*) FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped"
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.queued.take();
        let is_clean = !self.in_transaction.get()
            || !std::thread::panicking()
                && self.wait(async |client| client.batch_execute("ROLLBACK").await).is_ok();
        if !is_clean {
            self.link.give_up();
        }
    }
}

/// Returns SQL that takes the advisory locks for `names`, always in the same order.
fn lock_statement<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let keys: BTreeSet<_> = names.map(lock_key).collect();
    let keys = Vec::from_iter(keys);
    format!("SELECT count(pg_advisory_xact_lock(key)) FROM unnest(ARRAY{keys:?}::bigint[]) AS key")
}

/// Hashes a lock's name with FNV-1a, since nodes of different releases must get the same key.
fn lock_key(name: &str) -> i64 {
    let hash = name.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    (hash >> 1).cast_signed()
}
