//! One agent under one config. Nothing is read or created for it before its first message.

use std::sync::Arc;

use claw_llm::Chain;
use jiff::tz::TimeZone;

use crate::{AgentConfig, failure::Failure, setup::Setup, workspace::Workspace};

pub(crate) struct Agent {
    pub(crate) config: AgentConfig,
    pub(crate) workspace: Workspace,
    ready: std::sync::OnceLock<Ready>,
}

pub(crate) struct Ready {
    pub(crate) models: Chain,
    pub(crate) zone: TimeZone,
}

impl Agent {
    pub(crate) fn new(config: AgentConfig) -> Self {
        Self { workspace: Workspace::new(&config.workspace), config, ready: Default::default() }
    }

    pub(crate) fn ready(&self, setup: &Setup) -> Result<&Ready, Failure> {
        if let Some(ready) = self.ready.get() {
            return Ok(ready);
        }
        let settings = &self.config.settings;
        let unset = || {
            Failure::new(
                "no_model",
                "no model is configured: set agents.defaults.model to provider/model",
            )
        };
        let names = [settings.model.as_ref().ok_or_else(unset)?]
            .into_iter()
            .chain(&settings.fallback_models);
        let models = names.map(|name| setup.models.model(name)).collect::<Result<_, _>>();
        let models = Chain::new(
            models.map_err(|error| Failure::new("no_model", error))?,
            Arc::clone(&setup.cooldowns),
        );
        let zone = TimeZone::get(&settings.timezone)
            .map_err(|error| Failure::new("config_error", error))?;
        Ok(self.ready.get_or_init(|| Ready { models, zone }))
    }
}
