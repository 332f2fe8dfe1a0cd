//! One agent under one config. Nothing is read or created for it before its first message.

use std::sync::{Arc, OnceLock, atomic::AtomicBool};

use claw_llm::{Chain, Model};
use jiff::tz::TimeZone;

use crate::{AgentConfig, failure::Failure, setup::Setup, workspace::Workspace};

pub(crate) struct Agent {
    pub(crate) config: AgentConfig,
    pub(crate) workspace: Workspace,
    /// Whether the log has said that it has more tools than a request takes.
    pub(crate) has_warned_of_tools: AtomicBool,
    zone: OnceLock<Option<TimeZone>>,
    models: OnceLock<Chain>,
}

impl Agent {
    pub(crate) fn new(config: AgentConfig) -> Self {
        Self {
            workspace: Workspace::new(&config.workspace),
            config,
            has_warned_of_tools: AtomicBool::new(false),
            zone: OnceLock::new(),
            models: OnceLock::new(),
        }
    }

    /// Returns the models that take its turns, once its settings are known to be usable.
    pub(crate) fn models(&self, setup: &Setup) -> Result<&Chain, Failure> {
        if let Some(models) = self.models.get() {
            return Ok(models);
        }
        TimeZone::get(&self.config.settings.timezone)
            .map_err(|error| Failure::new("config_error", error))?;
        let models = self.chain(setup, None)?;
        Ok(self.models.get_or_init(|| models))
    }

    /// Returns the models that take its notes.
    pub(crate) fn scribe(&self, setup: &Setup) -> Result<Chain, Failure> {
        self.chain(setup, self.config.settings.memory.model.as_ref())
    }

    /// Returns its time zone. With one that is unknown it takes no turn, and this is UTC.
    pub(crate) fn zone(&self) -> &TimeZone {
        static UTC: TimeZone = TimeZone::UTC;
        self.zone
            .get_or_init(|| TimeZone::get(&self.config.settings.timezone).ok())
            .as_ref()
            .unwrap_or(&UTC)
    }

    fn chain(&self, setup: &Setup, first: Option<&String>) -> Result<Chain, Failure> {
        Ok(Chain::new(self.catalogued(setup, first)?, Arc::clone(&setup.cooldowns)))
    }

    /// Returns `first`, or else its own model, and then its fallbacks.
    pub(crate) fn catalogued(
        &self,
        setup: &Setup,
        first: Option<&String>,
    ) -> Result<Vec<Arc<dyn Model>>, Failure> {
        let settings = &self.config.settings;
        let unset = || {
            Failure::new(
                "no_model",
                "no model is configured: set agents.defaults.model to provider/model, such as ollama/qwen3, \
                 or set a provider's key, such as DEEPSEEK_API_KEY",
            )
        };
        let names = [first.or(settings.model.as_ref()).ok_or_else(unset)?]
            .into_iter()
            .chain(&settings.fallback_models);
        let models = names.map(|name| setup.models.model(name)).collect::<Result<_, _>>();
        models.map_err(|error| Failure::new("no_model", error))
    }
}
