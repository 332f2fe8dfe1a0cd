//! Runs all work on one connection, off the async threads, and groups commits so that they share a sync.
//!
//! There is no resident thread: whoever finds the worker idle starts it as a blocking task, and it ends when nothing
//! is left. Tokio does not advance a paused clock while such a task runs, so tests on one see the store as instant.

use std::{
    mem,
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures::FutureExt as _;
use tokio::sync::oneshot;

use super::connection::Connection;

use crate::{
    Batch, Settled, StoreError,
    sql::{
        commits::{Commit, MAX_WAITING, answer, pause_after, stopped, too_many_waiting},
        db::{Access, Db},
        lock,
        reader::{Read, Reader},
        write,
    },
};

/// The longest wait between two commits. A longer one delays replies, and saves no CPU.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

type Call = Box<dyn FnOnce(&Connection) + Send>;
type ReadCall = Box<dyn FnOnce(&dyn Reader) + Send>;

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
    reads: Vec<ReadCall>,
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

    /// Runs `call` between commits.
    pub(super) async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce(&dyn Db) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, result) = oneshot::channel();
        let call: Call = Box::new(move |db| _ = reply.send(call(db)));
        self.submit(|queues| queues.calls.push(call))?;
        result.await.unwrap_or_else(|_| Err(stopped()))
    }

    /// Runs `read` between commits. Reads share one transaction, so the file is locked once for all of them.
    pub(super) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl Read<T>,
    ) -> Result<T, StoreError> {
        let (reply, result) = oneshot::channel();
        let call: ReadCall = Box::new(move |db| {
            _ = reply.send(read(db).now_or_never().unwrap_or_else(|| Err(stopped())));
        });
        self.submit(|queues| queues.reads.push(call))?;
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
            return Err(too_many_waiting());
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
            let shared_by = commits.len();
            // A panic drops the senders, which fails these callers and no others.
            _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                read_group(db, reads);
                for call in calls {
                    call(db);
                    roll_back(db);
                }
                commit_group(db, commits);
            }));
            roll_back(db);
            if shared_by > 0 && self.is_on_disk {
                *next_commit = Instant::now() + pause_after(shared_by, LONGEST_PAUSE);
            }
        }
    }
}

impl Queues {
    fn has_calls(&self) -> bool {
        !self.reads.is_empty() || !self.calls.is_empty()
    }
}

fn read_group(db: &mut Connection, reads: Vec<ReadCall>) {
    if reads.is_empty() {
        return;
    }
    // If the transaction cannot begin, each read meets the same error and reports it.
    _ = db.begin(Access::Snapshot);
    let reader = Mutex::new(&mut *db);
    reads.into_iter().for_each(|read| read(&reader));
    roll_back(db);
}

/// Commits the group as one transaction. If a batch fails, each is tried alone, so that it harms no other.
fn commit_group(db: &Connection, commits: Vec<Commit>) {
    if commits.is_empty() {
        return;
    }
    let batches = commits.iter().map(|(batch, _)| batch.changes());
    let result =
        (db as &dyn Db).transaction(Access::Write(&[]), || write::apply(db, batches, None));
    roll_back(db);
    match result {
        Err(_) if commits.len() > 1 => {
            commits.into_iter().for_each(|single| commit_group(db, vec![single]));
        }
        result => answer(commits, result),
    }
}

/// Ends a transaction that was left open. SQLite may have done so already, as it does on a full disk.
fn roll_back(db: &Connection) {
    if db.is_in_transaction()
        && let Err(error) = db.run("ROLLBACK", &[])
    {
        tracing::error!(%error, "could not roll a transaction back");
    }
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
