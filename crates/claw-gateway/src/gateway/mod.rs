//! A running gateway.

mod builder;
mod tasks;

use std::{sync::Arc, time::Duration};

use claw_agent::Health;
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::builder::GatewayBuilder;
use crate::{Endpoint, config::Source, http, lock, mcp_servers::McpServers, state::Shared};

/// How long HTTP requests get to end, once the engine has stopped.
const HTTP_GRACE: Duration = Duration::from_secs(1);

/// The engine with its store, its accounts, the worlds, the HTTP API and a watch on the config.
///
/// Dropping it abandons the work in progress, as a crash would. The next gateway on its folder resumes that work.
pub struct Gateway {
    shared: Arc<Shared>,
    /// The tasks that reload the config, look for work from other processes and save statistics.
    background: JoinSet<()>,
    server: JoinSet<()>,
    close_server: DropGuard,
    _unlock: UnlockOnDrop,
}

/// Unlocks the data folder when the gateway is dropped, even if a task that is being aborted still holds the state.
struct UnlockOnDrop(Arc<Shared>);

impl Drop for UnlockOnDrop {
    fn drop(&mut self) {
        self.0.stopping.cancel();
        lock(&self.0.dir_lock).take();
    }
}

impl Gateway {
    /// Returns a builder for a gateway that runs the config at `source`.
    pub fn builder(source: Source) -> GatewayBuilder {
        GatewayBuilder::new(source)
    }

    /// Returns how to reach the HTTP API from this machine.
    pub fn endpoint(&self) -> Endpoint {
        self.shared.endpoint(&lock(&self.shared.live))
    }

    /// Returns whether the API's token was generated at the start, because the config sets none.
    #[doc(alias = "has_generated_token")]
    pub fn has_made_up_token(&self) -> bool {
        self.shared.config().gateway.token.is_none()
    }

    /// Returns how the store and the configured accounts are doing.
    pub fn health(&self) -> Health {
        self.shared.health()
    }

    /// Returns how much work is unfinished, from events that are not stored yet to parts that wait to be sent.
    pub fn pending(&self) -> usize {
        self.shared.engine.pending()
    }

    /// Waits until [`pending`](Self::pending) is zero.
    pub async fn drain(&self) {
        self.shared.engine.drain().await;
    }

    /// Waits until the other nodes have evicted this one, as they do if it is frozen or cut off for some seconds.
    ///
    /// An evicted gateway does no more work. Shut it down and start another, which joins the nodes again.
    pub async fn evicted(&self) {
        self.shared.engine.stopped().await;
    }

    /// Lets running work finish for up to `gateway.shutdown_grace_s`, and stops. Unfinished work stays in the store.
    pub async fn shutdown(self) {
        let grace = Duration::from_secs(self.shared.config().gateway.shutdown_grace_s);
        self.shutdown_within(grace).await;
    }

    /// Like [`shutdown`](Self::shutdown), but waits for up to `grace` in place of the configured time.
    pub async fn shutdown_within(mut self, grace: Duration) {
        tracing::info!(pending = self.pending(), grace_s = grace.as_secs(), "stopping");
        self.shared.stopping.cancel();
        while self.background.join_next().await.is_some() {}
        // A beat is stopped at once, but its last commit waits for as long as the store is unavailable.
        let began = Instant::now();
        _ = timeout(grace, self.shared.worlds.shutdown()).await;
        self.shared.engine.shutdown(grace.saturating_sub(began.elapsed())).await;
        _ = timeout(HTTP_GRACE, self.shared.hourly_stats.save(&*self.shared.store)).await;
        let servers = lock(&self.shared.servers).clone();
        let no_servers = McpServers::default();
        tokio::join!(servers.retire(&no_servers), self.shared.wiring.hooks.stop());
        drop(self.close_server);
        _ = timeout(HTTP_GRACE, self.server.join_next()).await;
        self.server.shutdown().await;
        tracing::info!("stopped");
    }

    fn run(
        shared: Arc<Shared>,
        listener: TcpListener,
        reload: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let mut background = JoinSet::new();
        let mut server = JoinSet::new();
        background.spawn(reload);
        background.spawn(tasks::scan_for_outside_work(Arc::clone(&shared)));
        background.spawn(tasks::keep_books(Arc::clone(&shared)));
        let close = CancellationToken::new();
        server.spawn(http::serve(listener, Arc::clone(&shared), close.clone()));
        let _unlock = UnlockOnDrop(Arc::clone(&shared));
        Self { shared, background, server, close_server: close.drop_guard(), _unlock }
    }
}
