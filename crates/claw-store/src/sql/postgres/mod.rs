//! The store for several nodes: PostgreSQL, which also coordinates them.

mod connection;
mod node;
mod server;
mod tls;

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use self::{connection::Connection, node::Member, server::Server};
use super::{
    Backend, SqlStore,
    damage::Damage,
    db::{Access, Db, Result, values},
    migrate, write,
};
use crate::{Batch, Change, Node, Settled, StoreError};

pub(super) struct Postgres {
    server: Arc<Server>,
    member: Option<Arc<Member>>,
}

impl SqlStore {
    /// The most connections that a store in PostgreSQL opens for its calls, each of which takes a blocking thread
    /// while it is in use. A node has one more.
    pub const CONNECTIONS: usize = 8;

    /// Connects to the PostgreSQL database at `url`, creating or migrating the tables as needed, and takes on no work.
    ///
    /// `sslmode` and `sslrootcert` in the URL mean what they do to `psql`. No error repeats the URL.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreError::Misconfigured`] if the URL is wrong, with [`StoreError::Unavailable`] if the database
    /// cannot be reached, and with [`StoreError::TooNew`] if a later release has written it.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let server = Server::reach(url).await?;
        Ok(Self(Backend::Postgres(Postgres { server, member: None })))
    }

    /// Like [`connect`](Self::connect), and also makes this process the [`Node`] called `name`.
    ///
    /// If the store is dropped without [leaving](Node::leave), the other nodes treat that as a crash.
    ///
    /// # Errors
    ///
    /// Fails as [`connect`](Self::connect) does, and if the node cannot join the others.
    pub async fn join(url: &str, name: &str) -> Result<Self, StoreError> {
        let server = Server::reach(url).await?;
        let member = Some(Member::join(Arc::clone(&server), name).await?);
        Ok(Self(Backend::Postgres(Postgres { server, member })))
    }

    /// Checks the form of a URL for [`connect`](Self::connect), without any I/O.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreError::Misconfigured`], without repeating the URL.
    pub fn check_url(url: &str) -> Result<(), StoreError> {
        server::parse(url).map(drop)
    }
}

impl Postgres {
    pub(super) async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.server.call(|db| call(db)).await
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(read).await
    }

    /// Commits `batch`. A node's commit that fails has changed nothing: if the result is in doubt, this waits until it
    /// is known.
    pub(super) async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Settled>> {
        let has_work = batch.changes().iter().any(may_give_work);
        let receipt = self.member.as_ref().map(Member::receipt);
        let receipt_and_node =
            receipt.as_ref().map(|receipt| (receipt.key(), receipt.name().to_owned()));
        let attempt = move |db: &Connection| {
            // Most turns of an agent add to the same few rows, so those are locked last, and for the least time.
            let is_hot = |change: &&Change| {
                matches!(
                    change,
                    Change::Count(..)
                        | Change::Remember(..)
                        | Change::Forget(..)
                        | Change::Unremember { .. }
                        | Change::KeepText { .. }
                )
            };
            let (hot, rest): (Vec<_>, Vec<_>) = batch.changes().iter().partition(is_hot);
            db.begin(Access::Write(
                &lock_names(&rest).iter().map(String::as_str).collect::<Vec<_>>(),
            ))?;
            if let Some(((node, number), _)) = receipt_and_node {
                let sql = "INSERT INTO receipts (node, number) VALUES (?, ?)";
                db.run(sql, values![node, number])?;
            }
            let settled =
                write::apply(db, rest, receipt_and_node.as_ref().map(|(_, name)| &**name))?;
            if !hot.is_empty() {
                db.lock(lock_names(&hot).iter().map(String::as_str))?;
                write::apply(db, hot, None)?;
            }
            Ok((settled, db.commit()))
        };
        let (settled, committed) = self.server.call(attempt).await?;
        match (committed, &receipt) {
            (Ok(()), _) => {}
            (Err(_), Some(receipt)) if self.has_committed(receipt.key()).await? => {}
            (Err(error), Some(_)) => return Err(error),
            (Err(error), None) => {
                return Err(StoreError::Unavailable(format!(
                    "it is not known whether this was stored: {error}"
                )));
            }
        }
        if let Some(member) = self.member.as_ref().filter(|_| has_work) {
            member.announce();
        }
        Ok(settled)
    }

    /// Finds out whether a commit whose answer was lost went through.
    ///
    /// That commit has written its receipt, so writing the same receipt waits until it has committed or rolled back.
    async fn has_committed(&self, (node, number): (i64, i64)) -> Result<bool> {
        let sql = "INSERT INTO receipts (node, number) VALUES (?, ?) ON CONFLICT DO NOTHING";
        loop {
            // The probe is rolled back, so that it can be repeated if its answer is lost too.
            let probe = move |db: &dyn Db| {
                db.begin(Access::Write(&[])).and_then(|()| db.run(sql, values![node, number]))
            };
            match self.call(probe).await {
                Err(StoreError::Unavailable(_)) => sleep(Duration::from_millis(200)).await,
                result => return result.map(|added| added == 0),
            }
        }
    }

    pub(super) async fn changed_elsewhere(&self) -> Result<bool> {
        Ok(true)
    }

    pub(super) async fn check_integrity(&self) -> Result<()> {
        for table in migrate::tables() {
            // Turning a row into text reads all of it, even the values that are stored outside its page.
            let sql = format!("SELECT count(whole::text) FROM {table} AS whole");
            self.call(move |db| db.run(&sql, &[])).await?;
        }
        Ok(())
    }

    pub(super) fn damage(&self) -> &Damage {
        &self.server.damage
    }

    pub(super) async fn nodes(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM nodes WHERE until > now() ORDER BY name";
        self.call(|db| db.all(sql, &[], |row| row.name(0))).await
    }

    pub(super) fn node(&self) -> Option<Arc<dyn Node>> {
        self.member.clone().map(|member| member as _)
    }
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
