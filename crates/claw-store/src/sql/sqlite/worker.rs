//! Runs all work on one connection, off the async threads, and groups commits so that they share a sync.
//!
//! There is no resident thread: whoever finds the worker idle starts it as a blocking task, and it ends when nothing
//! is left. Tokio does not advance a paused clock while such a task runs, so tests on one see the store as instant.

use std::{
    mem,
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use super::connection::Connection;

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

/// How long the next commit waits for each extra batch that the last commit held.
///
/// A commit costs about the same whether it holds one batch or twenty, and a shared commit shows that more batches
/// are coming. A lone chat never waits.
const PAUSE_PER_BATCH: Duration = Duration::from_micros(200);
const MAX_PAUSE: Duration = Duration::from_millis(2);

pub(super) struct Worker {
    /// The connection, and the earliest time for its next commit.
    db: Mutex<(Connection, Instant)>,
    /// Whether a commit is synced to disk, which is what makes it worth sharing.
    is_on_disk: bool,
    queues: Mutex<Queues>,
    /// Wakes a pausing worker for a call, which need not wait for the commits.
    call_arrived: Condvar,
}

#[derive(Default)]
struct Queues {
    reads: Vec<Call>,
    calls: Vec<Call>,
    commits: Vec<Commit>,
    is_running: bool,
    is_pausing: bool,
}

impl Worker {
    pub(super) fn new(db: Connection, is_on_disk: bool) -> Arc<Self> {
        Arc::new(Self {
            db: Mutex::new((db, Instant::now())),
            is_on_disk,
            queues: Mutex::default(),
            call_arrived: Condvar::new(),
        })
    }

    /// Runs `call` between commits. Calls that only read share one transaction, so the file is locked once for all of
    /// them.
    pub(super) async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        only_reads: bool,
        call: impl FnOnce(&dyn Db) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, result) = oneshot::channel();
        let call: Call = Box::new(move |db| _ = reply.send(call(db)));
        self.submit(|queues| {
            let queue = if only_reads { &mut queues.reads } else { &mut queues.calls };
            queue.push(call);
        })?;
        result.await.unwrap_or_else(|_| Err(stopped()))
    }

    pub(super) async fn commit(
        self: &Arc<Self>,
        batch: Arc<Batch>,
    ) -> Result<Vec<Settled>, StoreError> {
        let (reply, result) = oneshot::channel();
        self.submit(|queues| queues.commits.push((batch, reply)))?;
        result.await.unwrap_or_else(|_| Err(stopped()))
    }

    fn submit(self: &Arc<Self>, add: impl FnOnce(&mut Queues)) -> Result<(), StoreError> {
        let mut queues = lock(&self.queues);
        if queues.reads.len() + queues.calls.len() + queues.commits.len() >= MAX_WAITING {
            return Err(StoreError::Unavailable(format!(
                "{MAX_WAITING} calls are already waiting for the disk"
            )));
        }
        add(&mut queues);
        if !mem::replace(&mut queues.is_running, true) {
            drop(queues);
            let worker = Arc::clone(self);
            tokio::task::spawn_blocking(move || worker.work());
        } else if queues.has_calls() && mem::take(&mut queues.is_pausing) {
            drop(queues);
            self.call_arrived.notify_one();
        }
        Ok(())
    }

    /// Empties the queues, and returns when nothing is left.
    fn work(&self) {
        let (db, next_commit) = &mut *lock(&self.db);
        loop {
            let mut queues = lock(&self.queues);
            let pause = next_commit.saturating_duration_since(Instant::now());
            if !queues.has_calls() {
                if queues.commits.is_empty() && pause.is_zero() {
                    queues.is_running = false;
                    return;
                }
                if !pause.is_zero() {
                    queues.is_pausing = true;
                    let woken = self.call_arrived.wait_timeout(queues, pause);
                    woken.unwrap_or_else(PoisonError::into_inner).0.is_pausing = false;
                    continue;
                }
            }
            let reads = mem::take(&mut queues.reads);
            let calls = mem::take(&mut queues.calls);
            let commits = if pause.is_zero() { mem::take(&mut queues.commits) } else { Vec::new() };
            drop(queues);
            let extra_batches = commits.len().checked_sub(1).filter(|_| self.is_on_disk);
            // A panic drops the senders, which fails these callers and no others.
            _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                read_group(db, reads);
                for call in calls {
                    let _rollback = Rollback(db);
                    call(db);
                }
                commit_group(db, commits);
            }));
            if let Some(extra_batches) = extra_batches {
                *next_commit =
                    Instant::now() + MAX_PAUSE.min(PAUSE_PER_BATCH * extra_batches as u32);
            }
        }
    }
}

impl Queues {
    fn has_calls(&self) -> bool {
        !self.reads.is_empty() || !self.calls.is_empty()
    }
}

fn read_group(db: &Connection, reads: Vec<Call>) {
    if !reads.is_empty() {
        let _rollback = Rollback(db);
        // If the transaction cannot begin, each read meets the same error and reports it.
        _ = db.begin(Access::Snapshot);
        reads.into_iter().for_each(|read| read(db));
    }
}

/// Commits the group as one transaction. If a batch fails, each is tried alone, so that it harms no other.
fn commit_group(db: &Connection, commits: Vec<Commit>) {
    let commit = |commits: &[Commit]| {
        let _rollback = Rollback(db);
        let db = db as &dyn Db;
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
    for single in commits {
        let result = commit(std::slice::from_ref(&single));
        _ = single.1.send(result.map(|mut results| results.pop().unwrap_or_default()));
    }
}

/// Ends a transaction that was left open. SQLite may have done so already, as it does on a full disk.
struct Rollback<'a>(&'a Connection);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        if self.0.is_in_transaction()
            && let Err(error) = self.0.run("ROLLBACK", &[])
        {
            tracing::error!(%error, "could not roll a transaction back");
        }
    }
}

fn stopped() -> StoreError {
    StoreError::Unavailable("its worker stopped".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_too_many_is_refused_while_the_disk_hangs() {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        let worker = Worker::new(Connection::new(db, Arc::default()), false);
        let _hang = lock(&worker.db);
        let submit = || worker.submit(|queues| queues.calls.push(Box::new(|_| ())));
        assert!((0..MAX_WAITING).all(|_| submit().is_ok()));
        assert!(matches!(submit(), Err(StoreError::Unavailable(_))));
    }
}
