//! The state that a gateway shares with its HTTP API and its background tasks.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, OnceLock},
};

use claw_agent::{Engine, Health};
use claw_protocol::Secret;
use claw_store::Store;
use claw_world::Worlds;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    DataDir, Endpoint,
    call_rates::CallRates,
    config::Config,
    data_dir::DirLock,
    hourly_stats::HourlyStats,
    locale::Translator,
    lock,
    logins::Logins,
    mcp_servers::McpServers,
    metrics::Metrics,
    scans::Scans,
    terminal::{self, Channel},
    wiring::Wiring,
};

/// The most replays that the API runs at once.
pub(crate) const MAX_REPLAYS: usize = 4;

/// What the HTTP API and the background tasks work with.
pub(crate) struct Shared {
    pub(crate) engine: Engine,
    pub(crate) worlds: Worlds,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) terminal: Arc<Channel>,
    pub(crate) console: Arc<Channel>,
    pub(crate) hourly_stats: Arc<HourlyStats>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) call_rates: CallRates,
    /// It has a permit for each replay that may still start.
    pub(crate) replays: Semaphore,
    pub(crate) logins: Logins,
    /// It is made when someone first asks for Chinese.
    pub(crate) chinese: OnceLock<Translator>,
    pub(crate) scans: Mutex<Scans>,
    pub(crate) folder: DataDir,
    /// This is `None` while another node holds the lock.
    pub(crate) dir_lock: Mutex<Option<DirLock>>,
    pub(crate) address: SocketAddr,
    pub(crate) wiring: Wiring,
    pub(crate) live: Mutex<LiveConfig>,
    pub(crate) servers: Mutex<McpServers>,
    pub(crate) stopping: CancellationToken,
}

/// The part of the state that a reload changes.
pub(crate) struct LiveConfig {
    pub(crate) token: Secret,
    pub(crate) config: Arc<Config>,
    /// Why the last edit of the file was not applied, if it was not.
    pub(crate) reload_error: Option<String>,
}

impl Shared {
    pub(crate) fn endpoint(&self, live: &LiveConfig) -> Endpoint {
        Endpoint::new(self.address, live.token.clone(), self.wiring.terminal_only)
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.live).config)
    }

    pub(crate) fn token(&self) -> Secret {
        lock(&self.live).token.clone()
    }

    /// Returns the key of cookies, of the versions of files and of the marks of secrets.
    pub(crate) fn signing_key(&self) -> Secret {
        self.logins.key(self.token())
    }

    /// Returns the engine's health without the terminal and the console, since it is no fault that nobody has them
    /// open.
    pub(crate) fn health(&self) -> Health {
        let mut health = self.engine.health();
        let is_platform = |id: &_| !terminal::accounts().contains(id);
        health.accounts.retain(|id, _| is_platform(id));
        health.nodes.iter_mut().for_each(|node| node.accounts.retain(is_platform));
        health
    }
}

impl LiveConfig {
    pub(crate) fn new(config: &Config, generated_token: &Secret) -> Self {
        Self {
            token: config.gateway.token.as_ref().unwrap_or(generated_token).clone(),
            config: Arc::new(config.clone()),
            reload_error: None,
        }
    }
}
