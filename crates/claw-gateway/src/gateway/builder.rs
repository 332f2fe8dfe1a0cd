//! Starting: all that can fail comes before anything runs.

use std::sync::{Arc, Mutex};

use claw_agent::{Engine, Report};
use claw_protocol::{adapter::Platform, tool::Tool};
use claw_store::Store;
use claw_world::Worlds;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Gateway;
use crate::{
    Endpoint, StartError,
    config::Source,
    database,
    hourly_stats::HourlyStats,
    logging::LogHandle,
    mcp_servers::McpServers,
    metrics::Metrics,
    reload::{Reloader, Watch},
    state::{Live, Shared},
    terminal::Channel,
    token,
    wiring::Wiring,
};

/// Chooses what a [`Gateway`] keeps for its whole life.
#[must_use]
pub struct GatewayBuilder(Wiring);

impl GatewayBuilder {
    pub(super) fn new(source: Source) -> Self {
        let (platforms, tools) = (Vec::new(), Vec::new());
        Self(Wiring { source, platforms, tools, log: None, terminal_only: false })
    }

    /// Adds platforms, each of which the config then knows as `channels.NAME`. `console`, `terminal` and `world` are taken.
    pub fn platforms(mut self, platforms: impl IntoIterator<Item = Arc<dyn Platform>>) -> Self {
        self.0.platforms.extend(platforms);
        self
    }

    /// Adds tools, which presets can then name. One that has the name of a file, shell or web tool replaces it.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.0.tools.extend(tools);
        self
    }

    /// Keeps `log` in step with the config: its level, its format and the secrets to mask.
    pub fn log(mut self, log: LogHandle) -> Self {
        self.0.log = Some(log);
        self
    }

    /// Runs only the terminal, on a free loopback port, and logs only errors. No world runs.
    ///
    /// The other accounts' work stays in the store for a later gateway.
    pub fn terminal_only(mut self) -> Self {
        self.0.terminal_only = true;
        self
    }

    /// Reads the config, takes the data folder and every port, and only then runs.
    pub async fn start(self) -> Result<Gateway, StartError> {
        let wiring = self.0;
        let watch = Watch::new(wiring.source.path()).and(wiring.source.secrets().path());
        let bytes = wiring.source.read()?;
        let config = wiring.parse(&bytes)?;
        wiring.apply_to_log(&config);

        let folder = config.data_dir();
        let claim = match folder.clone().claim().await {
            // Nodes may share a folder. Commands then find the one that has the lock.
            Err(StartError::InUse(_)) if folder.is_shared() && !wiring.terminal_only => None,
            claim => Some(claim?),
        };
        let name = config.gateway.node.clone().unwrap_or_else(database::default_node_name);
        let address = config.gateway.listen;
        let cannot_listen = |error| StartError::Listen { address, error };
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let running = wiring.open(config, None).await?;
        let store: Arc<dyn Store> = Arc::new(folder.store_for(Some(&name)).await?);
        let spare_token = token::generate().map_err(StartError::Token)?;
        let live = Live::new(&running.config, &spare_token);
        let terminal_only = wiring.terminal_only;
        let endpoint = Endpoint::new(address, live.token.clone(), terminal_only);
        claim.iter().try_for_each(|claim| claim.publish(&endpoint))?;

        let (metrics, hours) = (Arc::new(Metrics::new()), Arc::new(HourlyStats::default()));
        let channels = Channel::both(&store);
        let observer = {
            let (metrics, hours, channels) =
                (Arc::clone(&metrics), Arc::clone(&hours), channels.clone());
            move |report: Report<'_>| {
                metrics.count(&report);
                hours.count(&report, Timestamp::now());
                if let Report::Settled(settled, _) = report {
                    channels
                        .iter()
                        .for_each(|channel| channel.settled(settled.id, &settled.verdict));
                }
            }
        };
        let servers = McpServers::default().next(&running.config);
        let engine = Engine::builder(Arc::clone(&store)).observer(observer);
        let engine =
            engine.start(wiring.engine_config(&running, &servers, channels.each_ref())).await;
        let engine = engine.map_err(|error| folder.store_error(error))?;
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            config = %wiring.source.path().display(),
            data_dir = %folder.path().display(),
            listen = %address,
            node = store.node().map(|_| name),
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

        let (live, stopping) = (Mutex::new(live), CancellationToken::new());
        let [terminal, console] = channels;
        let shared = Arc::new(Shared {
            engine,
            worlds,
            store,
            terminal,
            console,
            hours,
            metrics,
            folder,
            claim: Mutex::new(claim),
            address,
            wiring,
            live,
            servers: Mutex::new(servers),
            stopping,
        });
        let reloader = Reloader { shared: Arc::clone(&shared), running, bytes, spare_token };
        Ok(Gateway::run(shared, listener, reloader.follow(watch)))
    }
}
