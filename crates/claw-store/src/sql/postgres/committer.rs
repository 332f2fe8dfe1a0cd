//! Lets the batches that arrive during one commit share the next.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::join_all;
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{connection::Connection, node::Member, server::Server};
use crate::{
    Batch, Change, Settled, StoreError,
    sql::{
        commits::{Commit, MAX_WAITING, answer, pause_after, stopped, too_many_waiting},
        db::{Access, Db, Result, values},
        lock, write,
    },
};

/// A commit takes no further batch once it has this many changes. Each may need a lock, and the server has few to spare.
const MAX_CHANGES: usize = 256;
/// How long the next commit waits for the one before it, which may be stuck behind another node's lock.
const PATIENCE: Duration = Duration::from_millis(100);
/// The longest wait between two commits. It is longer than SQLite's, since a transaction costs more here.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// Names a commit in the table `receipts`: the id of the node, and a number.
type ReceiptKey = (i64, i64);

pub(super) struct Committer {
    server: Arc<Server>,
    member: Option<Arc<Member>>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Commit>,
    is_running: bool,
}

/// Why a transaction failed.
enum Failure {
    /// It was rolled back, which may be the fault of a single batch.
    Refused(StoreError),
    /// There is no use in trying its batches one by one, or that might apply them twice.
    Final(StoreError),
}

impl Committer {
    pub(super) fn new(server: Arc<Server>, member: Option<Arc<Member>>) -> Arc<Self> {
        Arc::new(Self { server, member, queue: Mutex::default() })
    }

    /// Commits `batch`. A node's commit that fails has changed nothing: if the result is in doubt, this waits until it
    /// is known.
    pub(super) async fn commit(self: &Arc<Self>, batch: Arc<Batch>) -> Result<Vec<Settled>> {
        let (reply, result) = oneshot::channel();
        self.submit((batch, reply))?;
        result.await.unwrap_or_else(|_| Err(stopped()))
    }

    fn submit(self: &Arc<Self>, commit: Commit) -> Result<()> {
        let mut queue = lock(&self.queue);
        if queue.waiting.len() >= MAX_WAITING {
            return Err(too_many_waiting());
        }
        queue.waiting.push_back(commit);
        if !std::mem::replace(&mut queue.is_running, true) {
            tokio::spawn(Arc::clone(self).work());
        }
        Ok(())
    }

    /// Empties the queue, and returns when nothing is left.
    async fn work(self: Arc<Self>) {
        while let Some(group) = self.next_group() {
            let pause = pause_after(group.len(), LONGEST_PAUSE);
            // After the timeout, the task goes on beside the next one.
            _ = timeout(PATIENCE, tokio::spawn(Arc::clone(&self).commit_group(group))).await;
            if !pause.is_zero() {
                sleep(pause).await;
            }
        }
    }

    fn next_group(&self) -> Option<Vec<Commit>> {
        let mut queue = lock(&self.queue);
        let mut group = Vec::new();
        let mut changes = 0;
        while changes < MAX_CHANGES
            && let Some(commit) = queue.waiting.pop_front()
        {
            changes += commit.0.changes().len();
            group.push(commit);
        }
        queue.is_running = !group.is_empty();
        queue.is_running.then_some(group)
    }

    /// Commits the group as one transaction. If a batch fails, each is tried alone, so that it harms no other.
    async fn commit_group(self: Arc<Self>, group: Vec<Commit>) {
        let committer = &*self;
        match committer.transact(&group).await {
            Err(Failure::Refused(_)) if group.len() > 1 => {
                let alone = group.into_iter().map(|commit| async move {
                    let single = vec![commit];
                    let result = committer.transact(&single).await;
                    answer(single, result.map_err(Failure::into_error));
                });
                join_all(alone).await;
            }
            result => answer(group, result.map_err(Failure::into_error)),
        }
    }

    async fn transact(&self, group: &[Commit]) -> Result<Vec<Vec<Settled>>, Failure> {
        let batches: Vec<_> = group.iter().map(|(batch, _)| Arc::clone(batch)).collect();
        let has_work = batches.iter().flat_map(|batch| batch.changes()).any(may_give_work);
        let receipt = self.member.as_ref().map(Member::receipt);
        let key = receipt.as_ref().map(|receipt| receipt.key());
        let node = receipt.as_ref().map(|receipt| receipt.name().to_owned());
        let attempt = move |db: &Connection| {
            let settled = write_all(db, &batches, key, node.as_deref());
            Ok(settled.map(|settled| (settled, db.commit())))
        };
        let written = self.server.call(attempt).await.map_err(Failure::Final)?;
        let (settled, committed) = written.map_err(Failure::Refused)?;
        if let Err(error) = committed {
            self.resolve_doubt(key, error).await.map_err(Failure::Final)?;
        }
        if let Some(member) = self.member.as_ref().filter(|_| has_work) {
            member.announce();
        }
        Ok(settled)
    }

    /// Succeeds if a commit that ended in `error` went through all the same, as when only its answer was lost.
    ///
    /// That commit has written its receipt, so writing the same receipt waits until it has committed or rolled back.
    async fn resolve_doubt(&self, receipt: Option<ReceiptKey>, error: StoreError) -> Result<()> {
        let Some((node, number)) = receipt else {
            return Err(StoreError::Unavailable(format!(
                "it is not known whether this was stored: {error}"
            )));
        };
        let sql = "INSERT INTO receipts (node, number) VALUES (?, ?) ON CONFLICT DO NOTHING";
        // The probe is rolled back, so that it can be repeated if its answer is lost too.
        let probe = move |db: &Connection| {
            db.begin(Access::Write(&[])).and_then(|()| db.run(sql, values![node, number]))
        };
        loop {
            match self.server.call(probe).await {
                Err(StoreError::Unavailable(_)) => sleep(Duration::from_millis(200)).await,
                added => return if added? == 0 { Ok(()) } else { Err(error) },
            }
        }
    }
}

impl Failure {
    fn into_error(self) -> StoreError {
        let (Self::Refused(error) | Self::Final(error)) = self;
        error
    }
}

/// Begins a transaction and applies `batches`. When this succeeds, the server has taken every statement but the commit.
fn write_all(
    db: &Connection,
    batches: &[Arc<Batch>],
    receipt: Option<ReceiptKey>,
    node: Option<&str>,
) -> Result<Vec<Vec<Settled>>> {
    let (hot, rest): (Vec<Vec<&Change>>, Vec<Vec<&Change>>) = batches
        .iter()
        .map(|batch| batch.changes().iter().partition(|change| is_hot(change)))
        .unzip();
    let names = lock_names(&rest.concat());
    db.begin(Access::Write(&names.iter().map(String::as_str).collect::<Vec<_>>()))?;
    if let Some((node, number)) = receipt {
        db.write("INSERT INTO receipts (node, number) VALUES (?, ?)", values![node, number])?;
    }
    let settled = write::apply(db, rest, node)?;
    let names = lock_names(&hot.concat());
    if !names.is_empty() {
        db.lock(names.iter().map(String::as_str))?;
        write::apply(db, hot, None)?;
    }
    db.flush()?;
    Ok(settled)
}

/// Most turns of an agent add to the same few rows, so those are locked last, and for the least time.
fn is_hot(change: &Change) -> bool {
    matches!(
        change,
        Change::Count(..)
            | Change::Remember(..)
            | Change::Forget(..)
            | Change::Unremember { .. }
            | Change::KeepText { .. }
    )
}

/// Names each row that `changes` write. They are locked beforehand and in one order, so that no two commits deadlock.
fn lock_names(changes: &[&Change]) -> Vec<String> {
    let mut names = Vec::new();
    for change in changes {
        names.push(match change {
            Change::Accept(job, _) if job.followup.is_some() => continue,
            Change::Accept(job, _) => job.event.address.to_string(),
            Change::Redact(address) | Change::EraseTexts { chat: address, .. } => {
                address.to_string()
            }
            Change::Suspend { wait, .. } => wait.request.to_string(),
            Change::KeepText { text } => format!("text {}", text.key),
            Change::Trace(id, _)
            | Change::Conclude(id, ..)
            | Change::CountCrashes(id, _)
            | Change::Amend { request: id, .. }
            | Change::Resume { request: id, .. }
            | Change::Retry { request: id, .. }
            | Change::Stop(_, id) => id.to_string(),
            Change::Post(part) => part.key.request.to_string(),
            Change::Mark(part, ..) | Change::Revise(part, _) => part.request.to_string(),
            Change::Inquire(inquiry) => inquiry.id().to_string(),
            Change::Log(session, ..)
            | Change::Advance(session, ..)
            | Change::EraseSession(session)
            | Change::Rewrite { session, .. }
            | Change::MarkNoted(session, _) => session.to_string(),
            Change::SetTimer(timer) => timer.key.clone(),
            Change::Put(document) => document.key.clone(),
            Change::ClearTimer(key)
            | Change::TakeTimer(key)
            | Change::Delete(key)
            | Change::Count(_, key, _) => key.clone(),
            Change::Remember(scope, _)
            | Change::Forget(scope, _)
            | Change::Unremember { scope, .. } => scope.to_string(),
        });
    }
    names
}

/// Returns whether another node may have something to do because of `change`.
fn may_give_work(change: &Change) -> bool {
    match change {
        Change::Accept(job, _) => job.session.is_some(),
        Change::Post(_) | Change::Stop(..) | Change::Put(_) => true,
        Change::Resume { .. } | Change::Retry { .. } => true,
        _ => false,
    }
}
