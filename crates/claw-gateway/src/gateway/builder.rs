//! Starts a gateway. Every step that can fail comes before anything runs.

use std::sync::{Arc, Mutex, OnceLock};

use claw_agent::{Engine, Report};
use claw_llm::Model;
use claw_protocol::{adapter::Platform, hook::Hook, tool::Tool};
use claw_store::{Store, StoreError};
use claw_world::Worlds;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::Gateway;
use crate::{
    Endpoint, Extensions, StartError,
    config::Source,
    database,
    hooks::Hooks,
    hourly_stats::HourlyStats,
    logging::LogHandle,
    logins::Logins,
    mcp_servers::McpServers,
    metrics::Metrics,
    observers::Observers,
    reload::{Reloader, Watch},
    state::{LiveConfig, MAX_REPLAYS, Shared},
    terminal::Channel,
    token,
    wiring::Wiring,
};

/// Chooses what a [`Gateway`] keeps for its whole life.
#[must_use]
pub struct GatewayBuilder {
    source: Source,
    extensions: Extensions,
    store: Option<Arc<dyn Store>>,
    observers: Observers,
    log: Option<LogHandle>,
    terminal_only: bool,
}

impl GatewayBuilder {
    pub(super) fn new(source: Source) -> Self {
        Self {
            source,
            extensions: Extensions::default(),
            store: None,
            observers: Observers::default(),
            log: None,
            terminal_only: false,
        }
    }

    /// Adds platforms, which the config then knows as `channels.NAME`. The names `console`, `terminal` and `world` are
    /// reserved.
    pub fn platforms(mut self, platforms: impl IntoIterator<Item = Arc<dyn Platform>>) -> Self {
        self.extensions.platforms.extend(platforms);
        self
    }

    /// Adds tools, which presets can then name. A tool with the name of a file, shell or web tool replaces that tool.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.extensions.tools.extend(tools);
        self
    }

    /// Adds hooks, which see, change or stop what passes through a turn. They run in order, before the config's own.
    pub fn hooks(mut self, hooks: impl IntoIterator<Item = Arc<dyn Hook>>) -> Self {
        self.extensions.hooks.extend(hooks);
        self
    }

    /// Adds models, which the config then knows by their [names](Model::name), such as `mine/large`.
    ///
    /// One wins over a provider's model of the same name. The first is the model of every agent that names none.
    pub fn models(mut self, models: impl IntoIterator<Item = Arc<dyn Model>>) -> Self {
        self.extensions.models.extend(models);
        self
    }

    /// Adds platforms, tools, hooks and models at once.
    pub fn extensions(self, extensions: Extensions) -> Self {
        let Extensions { platforms, tools, hooks, models } = extensions;
        self.platforms(platforms).tools(tools).hooks(hooks).models(models)
    }

    /// Keeps everything in `store`, in place of the SQLite file in the data folder. The config must not set
    /// `gateway.store`.
    ///
    /// The console and the HTTP API show this store. Commands that open the data folder, such as `claw why`, do not.
    pub fn store(mut self, store: Arc<dyn Store>) -> Self {
        self.store = Some(store);
        self
    }

    /// Adds a function that is told of outcomes, model calls and bad input.
    ///
    /// It runs on the path of a message, so it must be quick. If it panics, that shows in health and the message goes on.
    pub fn observer(mut self, observer: impl Fn(&Report<'_>) + Send + Sync + 'static) -> Self {
        self.observers.add(observer);
        self
    }

    /// Keeps `log` in step with the config: its level, its format and the secrets to mask.
    pub fn log(mut self, log: LogHandle) -> Self {
        self.log = Some(log);
        self
    }

    /// Runs only the terminal, on a free loopback port, and logs only errors. No world runs.
    ///
    /// The other accounts' work stays in the store for a later gateway.
    pub fn terminal_only(mut self) -> Self {
        self.terminal_only = true;
        self
    }

    /// Reads the config, locks the data folder, binds every port, and only then starts to work.
    ///
    /// # Errors
    ///
    /// Fails if the config has mistakes, or if the data folder, the store, a port or an account cannot be opened.
    /// [`StartError`] says which.
    pub async fn start(self) -> Result<Gateway, StartError> {
        let Self { source, extensions, store: own_store, observers, log, terminal_only } = self;
        let hooks = Hooks::new(extensions.hooks.clone());
        let wiring = Wiring { source, extensions, hooks, log, terminal_only };
        let watch = Watch::new(wiring.source.path()).and(wiring.source.secrets().path());
        let bytes = wiring.source.read()?;
        let config = wiring.parse(&bytes)?;
        wiring.apply_to_log(&config);

        let folder = config.data_dir();
        let has_own_store = own_store.is_some();
        if has_own_store && folder.is_shared() {
            let message = "this program has a store of its own; remove the key".into();
            return Err(StartError::Database(StoreError::Misconfigured(message)));
        }
        let dir_lock = match folder.clone().lock().await {
            // Several nodes may share a folder. Commands then find the node that holds the lock.
            Err(StartError::InUse(_)) if folder.is_shared() && !wiring.terminal_only => None,
            result => Some(result?),
        };
        let name = config.gateway.node.clone().unwrap_or_else(database::default_node_name);
        let address = config.gateway.listen;
        let cannot_listen = |error| StartError::Listen { address, error };
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let running = wiring.open(config, None).await?;
        let store = match own_store {
            Some(store) => store,
            None => Arc::new(folder.store_for(Some(&name)).await?),
        };
        let generated_token = token::generate().map_err(StartError::Token)?;
        let live = LiveConfig::new(&running.config, &generated_token);
        let logins = Logins::new(generated_token.clone(), folder.key()?);
        let endpoint = Endpoint::new(address, live.token.clone(), terminal_only);
        if let Some(dir_lock) = &dir_lock {
            dir_lock.publish(&endpoint)?;
        }

        let metrics = Arc::new(Metrics::new());
        let hourly_stats = Arc::new(HourlyStats::default());
        let channels = Channel::both(&store);
        let observer = {
            let metrics = Arc::clone(&metrics);
            let hourly_stats = Arc::clone(&hourly_stats);
            let channels = channels.clone();
            move |report: Report<'_>| {
                metrics.count(&report);
                hourly_stats.count(&report, Timestamp::now());
                if let Report::Settled(settled, _) = report {
                    for channel in &channels {
                        channel.settled(settled.id, &settled.verdict);
                    }
                }
                // This comes last, since it may panic.
                observers.tell(&report);
            }
        };
        let servers = McpServers::default().next(&running.config);
        let engine = Engine::builder(Arc::clone(&store)).observer(observer);
        let engine =
            engine.start(wiring.engine_config(&running, &servers, channels.each_ref())).await;
        let engine = engine.map_err(|error| match has_own_store {
            true => StartError::OwnStore { error },
            false => folder.store_error(error),
        })?;
        logins.refresh(&*store).await.map_err(|error| folder.store_error(error))?;
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            config = %wiring.source.path().display(),
            data_dir = %folder.path().display(),
            listen = %address,
            node = store.node().map(|node| node.name().to_owned()),
            accounts = running.config.accounts.len(),
            "started"
        );
        for warning in running.config.warnings() {
            tracing::warn!("{warning}");
        }
        if running.config.accounts.is_empty() {
            tracing::warn!(
                "no channel is configured, so only the console and `claw chat` reach the agents"
            );
        }

        let worlds = Worlds::new(engine.handle(), {
            let metrics = Arc::clone(&metrics);
            move |agent, outcome| metrics.count_beat(agent, outcome)
        });
        worlds.configure(running.config.worlds.clone()).await;

        let live = Mutex::new(live);
        let stopping = CancellationToken::new();
        let [terminal, console] = channels;
        let shared = Arc::new(Shared {
            engine,
            worlds,
            store,
            terminal,
            console,
            hourly_stats,
            metrics,
            call_rates: Default::default(),
            logins,
            chinese: OnceLock::new(),
            scans: Mutex::default(),
            replays: Semaphore::new(MAX_REPLAYS),
            folder,
            dir_lock: Mutex::new(dir_lock),
            address,
            wiring,
            live,
            servers: Mutex::new(servers),
            stopping,
        });
        let reloader = Reloader { shared: Arc::clone(&shared), running, bytes, generated_token };
        Ok(Gateway::run(shared, listener, reloader.follow(watch)))
    }
}
