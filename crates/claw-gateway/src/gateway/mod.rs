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
/// Dropping it gives up the work in hand, as a crash would; the next gateway on its folder goes on from there.
pub struct Gateway {
    shared: Arc<Shared>,
    /// The tasks that give the engine work.
    feeders: JoinSet<()>,
    server: JoinSet<()>,
    close_server: DropGuard,
    _unclaim: Unclaim,
}

/// Frees the data folder with the gateway, though a task that is being aborted may hold the rest a little longer.
struct Unclaim(Arc<Shared>);

impl Drop for Unclaim {
    fn drop(&mut self) {
        self.0.stopping.cancel();
        lock(&self.0.claim).take();
    }
}

impl Gateway {
    /// Begins a gateway that runs the config at `source`.
    pub fn builder(source: Source) -> GatewayBuilder {
        GatewayBuilder::new(source)
    }

    /// Returns how to reach the HTTP API from this machine.
    pub fn endpoint(&self) -> Endpoint {
        self.shared.endpoint(&lock(&self.shared.live))
    }

    /// Returns whether the API's token was made up at the start, so that nobody knows it yet.
    pub fn has_made_up_token(&self) -> bool {
        self.shared.config().gateway.token.is_none()
    }

    /// Returns how the store and the configured accounts are doing.
    pub fn health(&self) -> Health {
        self.shared.health()
    }

    /// Returns how much work there is, from events at the door to parts that wait to be sent.
    pub fn pending(&self) -> usize {
        self.shared.engine.pending()
    }

    /// Waits until [`pending`](Self::pending) is zero.
    pub async fn drain(&self) {
        self.shared.engine.drain().await;
    }

    /// Waits until the other nodes have given this one up, as they do if it is frozen or cut off for some seconds.
    ///
    /// It does nothing from then on. Shut it down and start another, which joins them anew.
    pub async fn evicted(&self) {
        self.shared.engine.stopped().await;
    }

    /// Finishes the work in hand for up to `gateway.shutdown_grace_s`, and stops. What is left stays in the store.
    pub async fn shutdown(self) {
        let grace = Duration::from_secs(self.shared.config().gateway.shutdown_grace_s);
        self.shutdown_within(grace).await;
    }

    /// Does as [`shutdown`](Self::shutdown) does, with another limit than the configured one.
    pub async fn shutdown_within(mut self, grace: Duration) {
        tracing::info!(pending = self.pending(), grace_s = grace.as_secs(), "stopping");
        self.shared.stopping.cancel();
        while self.feeders.join_next().await.is_some() {}
        // A beat is stopped at once, but its last commit waits for as long as the store is unavailable.
        let began = Instant::now();
        _ = timeout(grace, self.shared.worlds.shutdown()).await;
        self.shared.engine.shutdown(grace.saturating_sub(began.elapsed())).await;
        _ = timeout(HTTP_GRACE, self.shared.hours.save(&*self.shared.store)).await;
        let servers = lock(&self.shared.servers).clone();
        servers.retire(&McpServers::default()).await;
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
        let (mut feeders, mut server) = (JoinSet::new(), JoinSet::new());
        feeders.spawn(reload);
        feeders.spawn(tasks::take_up_outside_work(Arc::clone(&shared)));
        feeders.spawn(tasks::save_hours(Arc::clone(&shared)));
        let close = CancellationToken::new();
        server.spawn(http::serve(listener, Arc::clone(&shared), close.clone()));
        let _unclaim = Unclaim(Arc::clone(&shared));
        Self { shared, feeders, server, close_server: close.drop_guard(), _unclaim }
    }
}
