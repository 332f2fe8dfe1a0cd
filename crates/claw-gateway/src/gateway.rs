//! A running gateway.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_agent::{Engine, Health};
use claw_protocol::Secret;
use claw_store::Store;
use claw_world::Worlds;
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    DataDir, Endpoint, GatewayBuilder,
    config::{Config, Source},
    data_dir::Claim,
    hours::Hours,
    http, lock,
    metrics::Metrics,
    servers::Servers,
    terminal::{self, Channel},
    wiring::Wiring,
};

/// How often the store is asked whether another process, such as `claw resend`, has left work in it.
const SCAN_EVERY: Duration = Duration::from_millis(500);
/// How often hourly figures are stored.
const SAVE_EVERY: Duration = Duration::from_secs(30);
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

/// What the HTTP API and the background tasks work with.
pub(crate) struct Shared {
    pub(crate) engine: Engine,
    pub(crate) worlds: Worlds,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) terminal: Arc<Channel>,
    pub(crate) console: Arc<Channel>,
    pub(crate) hours: Arc<Hours>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) folder: DataDir,
    /// Absent while another node has the folder.
    pub(crate) claim: Mutex<Option<Claim>>,
    pub(crate) address: SocketAddr,
    pub(crate) wiring: Wiring,
    pub(crate) live: Mutex<Live>,
    pub(crate) servers: Mutex<Servers>,
    pub(crate) stopping: CancellationToken,
}

/// The part of that which a reload changes.
pub(crate) struct Live {
    pub(crate) token: Secret,
    pub(crate) config: Arc<Config>,
    /// Why the file's present contents are not in force.
    pub(crate) reload_error: Option<String>,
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
        servers.retire(&Servers::default()).await;
        drop(self.close_server);
        _ = timeout(HTTP_GRACE, self.server.join_next()).await;
        self.server.shutdown().await;
        tracing::info!("stopped");
    }

    pub(crate) fn run(
        shared: Arc<Shared>,
        listener: TcpListener,
        reload: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let (mut feeders, mut server) = (JoinSet::new(), JoinSet::new());
        feeders.spawn(reload);
        feeders.spawn(take_up_outside_work(Arc::clone(&shared)));
        feeders.spawn(save_hours(Arc::clone(&shared)));
        let close = CancellationToken::new();
        server.spawn(http::serve(listener, Arc::clone(&shared), close.clone()));
        let _unclaim = Unclaim(Arc::clone(&shared));
        Self { shared, feeders, server, close_server: close.drop_guard(), _unclaim }
    }
}

impl Shared {
    pub(crate) fn endpoint(&self, live: &Live) -> Endpoint {
        Endpoint::new(self.address, live.token.clone(), self.wiring.terminal_only)
    }

    /// Tells terminals of outcomes that other nodes reached, and takes the folder if its holder has gone.
    async fn follow_other_nodes(&self) {
        self.terminal.look_for_outcomes().await;
        self.console.look_for_outcomes().await;
        if lock(&self.claim).is_none()
            && let Ok(claim) = self.folder.clone().claim().await
        {
            if let Err(error) = claim.publish(&self.endpoint(&lock(&self.live))) {
                tracing::warn!(%error, "commands will not find this node");
            }
            *lock(&self.claim) = Some(claim);
        }
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.live).config)
    }

    pub(crate) fn token(&self) -> Secret {
        lock(&self.live).token.clone()
    }

    /// The terminal and the console are left out, since it is no fault that nobody has one open.
    pub(crate) fn health(&self) -> Health {
        let mut health = self.engine.health();
        let is_platform = |id: &_| !terminal::accounts().contains(id);
        health.accounts.retain(|id, _| is_platform(id));
        health.nodes.iter_mut().for_each(|node| node.accounts.retain(is_platform));
        health
    }
}

impl Live {
    pub(crate) fn new(config: &Config, spare_token: &Secret) -> Self {
        Self {
            token: config.gateway.token.as_ref().unwrap_or(spare_token).clone(),
            config: Arc::new(config.clone()),
            reload_error: None,
        }
    }
}

async fn take_up_outside_work(shared: Arc<Shared>) {
    let scan = async {
        let mut failing = false;
        loop {
            sleep(SCAN_EVERY).await;
            // A change is told only once, so a scan that failed is owed.
            let result = match shared.store.changed_elsewhere().await {
                Ok(changed) if changed || failing => {
                    shared.worlds.poke().await;
                    shared.engine.scan().await
                }
                result => result.map(drop),
            };
            if !failing && let Err(error) = &result {
                tracing::error!(%error, "cannot look for work from other processes; still trying");
            }
            failing = result.is_err();
            if shared.folder.is_shared() {
                shared.follow_other_nodes().await;
            }
        }
    };
    shared.stopping.run_until_cancelled(scan).await;
}

async fn save_hours(shared: Arc<Shared>) {
    while shared.stopping.run_until_cancelled(sleep(SAVE_EVERY)).await.is_some() {
        // The engine reports a store that fails, and the figures wait.
        _ = shared.stopping.run_until_cancelled(shared.hours.save(&*shared.store)).await;
    }
}
