//! Turns a config into the accounts, tools and settings that the engine runs.

use std::{sync::Arc, time::Duration};

use claw_agent::{AccountConfig, AgentConfig, AgentSettings, EngineConfig};
use claw_protocol::{
    adapter::{AccountSettings, Adapter, SettingsError},
    tool::Tool,
};

use crate::{
    Extensions,
    config::{Config, ConfigError, Env, Source, process_env},
    hooks::Hooks,
    logging::{LogHandle, LogLevel},
    mcp_servers::McpServers,
    terminal::Channel,
};

/// What the program chose, which no reload changes.
pub(crate) struct Wiring {
    pub(crate) source: Source,
    pub(crate) extensions: Extensions,
    pub(crate) hooks: Hooks,
    pub(crate) log: Option<LogHandle>,
    pub(crate) terminal_only: bool,
}

/// A config and the adapters of its accounts, in the same order.
pub(crate) struct Generation {
    pub(crate) config: Config,
    adapters: Vec<Arc<dyn Adapter>>,
}

impl Wiring {
    pub(crate) fn parse(&self, bytes: &[u8]) -> Result<Config, ConfigError> {
        self.parse_in(bytes, &process_env)
    }

    pub(crate) fn parse_in(&self, bytes: &[u8], env: Env<'_>) -> Result<Config, ConfigError> {
        let mut config = Config::parse_with(&self.source, bytes, &self.extensions, env)?;
        if self.terminal_only {
            config.accounts.clear();
            config.worlds.clear();
            config.gateway.listen = ([127, 0, 0, 1], 0).into();
            config.gateway.log_level = LogLevel::Error;
        }
        Ok(config)
    }

    pub(crate) fn apply_to_log(&self, config: &Config) {
        if let Some(log) = &self.log {
            log.apply(config);
        }
    }

    /// Opens each account that `running` does not have with the same settings. If one fails, those just opened are
    /// closed.
    pub(crate) async fn open(
        &self,
        mut config: Config,
        running: Option<&Generation>,
    ) -> Result<Generation, SettingsError> {
        if let Some(running) = running {
            config.keep_loaded(&running.config);
        }
        let mut adapters = Vec::new();
        for account in &config.accounts {
            adapters.push(match running.and_then(|running| running.adapter(&account.settings)) {
                Some(adapter) => adapter,
                None => self.open_account(&account.settings).await.map_err(|mut error| {
                    error.message = config.masker.mask(&error.message).into_owned();
                    error
                })?,
            });
        }
        announce_models(&config, running.map(|running| &running.config));
        Ok(Generation { config, adapters })
    }

    pub(crate) fn engine_config(
        &self,
        Generation { config, adapters }: &Generation,
        servers: &McpServers,
        [terminal, console]: [&Arc<Channel>; 2],
    ) -> EngineConfig {
        // The constructor needs an agent. This placeholder is replaced by the config's agents, of which there is at
        // least one.
        let placeholder = AgentConfig::new("", "", AgentSettings::default());
        let mut engine = EngineConfig::new(Arc::clone(&config.providers) as _, placeholder);
        engine.agents.clone_from(&config.agents);
        for AgentConfig { id, .. } in &config.agents {
            engine.embedders.extend(config.embedder(id).map(|embedder| (id.clone(), embedder)));
            engine
                .backends
                .extend(config.memories.backend(id).map(|service| (id.clone(), service)));
        }
        engine.routes = Channel::routes(config);
        let accounts = config.accounts.iter().zip(adapters).map(|(account, adapter)| {
            let id = account.settings.id().clone();
            let policy = account.policy.clone();
            AccountConfig::new(id, Arc::clone(adapter), policy).with_chats(account.chats.clone())
        });
        let console = (!self.terminal_only).then(|| console.account(config));
        engine.accounts = accounts.chain([terminal.account(config)]).chain(console).collect();
        engine.model_names.clone_from(&config.model_names);
        engine.presets.clone_from(&config.presets);
        engine.tools = self.all_tools(config);
        engine.hooks = self.hooks.start(&config.hooks);
        engine.toolboxes = servers.toolboxes();
        engine.masker = config.masker.clone();
        let settings = &config.gateway;
        engine.max_concurrent_turns = settings.max_concurrent_turns.try_into().unwrap_or(u32::MAX);
        engine.language = settings.language;
        engine.max_age = Duration::from_secs(settings.max_age_s);
        engine.outage_wait = Duration::from_secs(settings.outage_wait_s.unwrap_or(0));
        engine.retention = Duration::from_hours(24) * settings.retention_days;
        engine.leave_other_accounts = self.terminal_only;
        engine
    }

    fn all_tools(&self, config: &Config) -> Vec<Arc<dyn Tool>> {
        let secrets = self.source.secrets();
        let private =
            [self.source.path(), secrets.path(), &config.gateway.data_dir].map(Into::into);
        self.extensions.tools_after(config.tools.built_in(&private))
    }

    pub(crate) async fn open_account(
        &self,
        account: &AccountSettings,
    ) -> Result<Arc<dyn Adapter>, SettingsError> {
        let mut platforms = self.extensions.platforms.iter();
        match platforms.find(|platform| platform.name() == account.id().channel()) {
            Some(platform) => platform.open(account).await,
            None => Err(account.error("enabled", "its platform is not registered")),
        }
    }
}

impl Generation {
    fn adapter(&self, settings: &AccountSettings) -> Option<Arc<dyn Adapter>> {
        let mut accounts = self.config.accounts.iter().zip(&self.adapters);
        accounts.find(|(own, _)| own.settings == *settings).map(|(_, adapter)| Arc::clone(adapter))
    }
}

/// Logs which models are used by default, unless that was already logged for the `earlier` config.
fn announce_models(config: &Config, earlier: Option<&Config>) {
    if let Some(model) = &config.default_model
        && earlier.is_none_or(|earlier| earlier.default_model != config.default_model)
    {
        tracing::info!("agents without a `model` use {}, since {}", model.name, model.reason);
    }
    if config.uses_starter() && !earlier.is_some_and(Config::uses_starter) {
        tracing::warn!("{}", crate::starter::WARNING);
    }
}
