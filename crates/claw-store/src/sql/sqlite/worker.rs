//! Runs all work on one connection, off the async threads, and groups commits so that they share a sync.
//!
//! There is no resident thread: whoever finds the worker idle starts it as a blocking task, and it ends when nothing
//! is left. Tokio does not advance a paused clock while such a task runs, so tests on one see the store as instant.

use std::{
    mem,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::{
    Batch, Settled, StoreError,
    sql::{
        db::{Access, Db},
        lock, write,
    },
};

/// The most calls that may wait. Callers bound their own concurrency, so this is reached only if the disk hangs.
const MAX_WAITING: usize = 65_536;

type Call = Box<dyn FnOnce(&Connection) + Send>;
type Commit = (Arc<Batch>, oneshot::Sender<Result<Vec<Settled>, StoreError>>);

pub(super) struct Worker {
    /// The connection, and when it last began to commit.
    db: Mutex<(Connection, Instant)>,
    /// The least time between the starts of two commits. Under load, more of them then share each sync.
    spacing: Duration,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    calls: Vec<Call>,
    commits: Vec<Commit>,
    running: bool,
}

impl Worker {
    pub(super) fn new(db: Connection, spacing: Duration) -> Arc<Self> {
        Arc::new(Self { db: Mutex::new((db, Instant::now())), spacing, waiting: Mutex::default() })
    }

    /// Runs `call` between commits.
    pub(super) async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce(&dyn Db) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, result) = oneshot::channel();
        self.submit(|waiting| waiting.calls.push(Box::new(move |db| _ = reply.send(call(db)))))?;
        result.await.unwrap_or_else(|_| Err(stopped()))
    }

    pub(super) async fn commit(
        self: &Arc<Self>,
        batch: Arc<Batch>,
    ) -> Result<Vec<Settled>, StoreError> {
        let (reply, result) = oneshot::channel();
        self.submit(|waiting| waiting.commits.push((batch, reply)))?;
        result.await.unwrap_or_else(|_| Err(stopped()))
    }

    fn submit(self: &Arc<Self>, add: impl FnOnce(&mut Waiting)) -> Result<(), StoreError> {
        let mut waiting = lock(&self.waiting);
        if waiting.calls.len() + waiting.commits.len() >= MAX_WAITING {
            return Err(StoreError::Unavailable(format!(
                "{MAX_WAITING} calls are already waiting for the disk"
            )));
        }
        add(&mut waiting);
        if !mem::replace(&mut waiting.running, true) {
            drop(waiting);
            let worker = Arc::clone(self);
            tokio::task::spawn_blocking(move || worker.work());
        }
        Ok(())
    }

    fn work(&self) {
        let (db, last_commit) = &mut *lock(&self.db);
        loop {
            let mut waiting = lock(&self.waiting);
            let pause = self.spacing.saturating_sub(last_commit.elapsed());
            if waiting.calls.is_empty() && !waiting.commits.is_empty() && !pause.is_zero() {
                drop(waiting);
                thread::sleep(pause);
                continue;
            }
            if waiting.calls.is_empty() && waiting.commits.is_empty() {
                waiting.running = false;
                return;
            }
            let calls = mem::take(&mut waiting.calls);
            let commits =
                if pause.is_zero() { mem::take(&mut waiting.commits) } else { Vec::new() };
            if !commits.is_empty() {
                *last_commit = Instant::now();
            }
            drop(waiting);
            // A panic drops the senders, which fails these callers and no others.
            _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                for call in calls {
                    let _rollback = Rollback(db);
                    call(db);
                }
                commit_group(db, commits);
            }));
        }
    }
}

/// Commits the group as one transaction. If a batch fails, each is tried alone, so that it harms no other.
fn commit_group(db: &Connection, commits: Vec<Commit>) {
    let commit = |commits: &[Commit]| {
        let (_rollback, db) = (Rollback(db), db as &dyn Db);
        let apply =
            || commits.iter().map(|(batch, _)| write::apply(db, batch.changes(), None)).collect();
        db.transaction::<Vec<_>>(Access::Write(&[]), apply)
    };
    if commits.len() > 1
        && let Ok(results) = commit(&commits)
    {
        for ((_, reply), settled) in commits.into_iter().zip(results) {
            _ = reply.send(Ok(settled));
        }
        return;
    }
    for alone in commits {
        let result = commit(std::slice::from_ref(&alone));
        _ = alone.1.send(result.map(|mut results| results.pop().unwrap_or_default()));
    }
}

/// Ends a transaction that an error or a panic left open. SQLite may have done so already, as it does on a full disk.
struct Rollback<'a>(&'a Connection);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit()
            && let Err(error) = self.0.execute_batch("ROLLBACK")
        {
            tracing::error!(%error, "could not roll a transaction back");
        }
    }
}

fn stopped() -> StoreError {
    StoreError::Unavailable("its worker stopped".into())
}
