//! The store for several nodes: PostgreSQL, which also coordinates them.

mod committer;
mod connection;
mod dialect;
mod error;
mod link;
mod node;
mod server;
mod tls;

use std::sync::Arc;

use self::{committer::Committer, node::Member, server::Server};
use super::{
    Backend, SqlStore,
    damage::Damage,
    db::{Db, Result},
    migrate,
    reader::Read,
};
use crate::{Batch, Node, Settled, StoreError};

pub(super) struct Postgres {
    server: Arc<Server>,
    member: Option<Arc<Member>>,
    committer: Arc<Committer>,
}

impl SqlStore {
    /// The most connections that a store in PostgreSQL opens for its calls. One that writes takes a blocking thread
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
        Ok(Self(Backend::Postgres(Postgres::new(server, None))))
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
        Ok(Self(Backend::Postgres(Postgres::new(server, member))))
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
    fn new(server: Arc<Server>, member: Option<Arc<Member>>) -> Self {
        let committer = Committer::new(Arc::clone(&server), member.clone());
        Self { server, member, committer }
    }

    pub(super) async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.server.call(|db| call(db)).await
    }

    pub(super) async fn read<T: Send + 'static>(&self, read: impl Read<T>) -> Result<T> {
        self.server.read(read).await
    }

    pub(super) async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Settled>> {
        self.committer.commit(batch).await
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
