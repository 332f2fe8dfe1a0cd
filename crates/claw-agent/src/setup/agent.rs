//! One agent under one config. Nothing is read or created for it before its first message.

use std::sync::{Arc, Mutex, OnceLock, atomic::AtomicBool};

use claw_llm::{Chain, Model};
use claw_memory::Scope;
use claw_protocol::Address;
use claw_store::SessionKey;
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::Setup;
use crate::{config::AgentConfig, failure::Failure, sync::lock, workspace::Workspace};

/// The health report names an agent once it has failed this many turns in a row.
const FAILED_TURNS: u32 = 3;

const NO_MODEL: &str = "no model is configured: set agents.defaults.model to provider/model, such as ollama/qwen3, \
or set a provider's key, such as DEEPSEEK_API_KEY";

pub(crate) struct Agent {
    pub(crate) config: AgentConfig,
    pub(crate) workspace: Workspace,
    /// Whether the log has said that it has more tools than a request takes.
    pub(crate) has_warned_of_tools: AtomicBool,
    zone: OnceLock<Option<TimeZone>>,
    models: OnceLock<Chain>,
    outage: Mutex<Option<Outage>>,
}

/// The turns that the agent has failed since one last succeeded.
struct Outage {
    turns: u32,
    last_session: SessionKey,
    last_failure: Failure,
}

impl Agent {
    pub(super) fn new(config: AgentConfig) -> Self {
        Self {
            workspace: Workspace::new(&config.workspace),
            config,
            has_warned_of_tools: AtomicBool::new(false),
            zone: OnceLock::new(),
            models: OnceLock::new(),
            outage: Mutex::default(),
        }
    }

    /// Returns what the agent is called in its memories.
    pub(crate) fn name(&self) -> &str {
        self.config.name.as_deref().unwrap_or(self.config.id.as_str())
    }

    /// Returns the models that take its turns. It fails if its settings cannot work.
    pub(crate) fn models(&self, setup: &Setup) -> Result<&Chain, Failure> {
        if let Some(models) = self.models.get() {
            return Ok(models);
        }
        TimeZone::get(&self.config.settings.timezone)
            .map_err(|error| Failure::caused_by("config_error", &error))?;
        let models = self.chain(setup, None)?;
        Ok(self.models.get_or_init(|| models))
    }

    /// Returns the models that take its notes.
    pub(crate) fn note_models(&self, setup: &Setup) -> Result<Chain, Failure> {
        self.chain(setup, self.config.settings.memory.model.as_ref())
    }

    /// Returns the model `first`, or else the agent's own, and then its fallbacks.
    pub(crate) fn look_up_models(
        &self,
        setup: &Setup,
        first: Option<&String>,
    ) -> Result<Vec<Arc<dyn Model>>, Failure> {
        let settings = &self.config.settings;
        let first = first.or(settings.model.as_ref());
        let first = first.ok_or_else(|| Failure::new("no_model", NO_MODEL))?;
        let names = std::iter::once(first).chain(&settings.fallback_models);
        let models = names.map(|name| setup.models.model(name)).collect::<Result<_, _>>();
        models.map_err(|error| Failure::caused_by("no_model", &error))
    }

    /// Returns its time zone. If that is unknown the agent takes no turn, and this returns UTC.
    pub(crate) fn zone(&self) -> &TimeZone {
        static UTC: TimeZone = TimeZone::UTC;
        let zone = self.zone.get_or_init(|| TimeZone::get(&self.config.settings.timezone).ok());
        zone.as_ref().unwrap_or(&UTC)
    }

    /// Returns the date at `time` in its time zone.
    pub(crate) fn date_at(&self, time: Timestamp) -> Date {
        self.zone().to_datetime(time).date()
    }

    /// Returns where it remembers what is said at `address`.
    pub(crate) fn write_scope(&self, address: &Address) -> Scope {
        self.config.settings.memory.isolation.writes(&self.config.id, address)
    }

    /// Returns the memories that it may read at `address`.
    pub(crate) fn read_scopes(&self, address: &Address) -> Vec<Scope> {
        self.config.settings.memory.isolation.reads(&self.config.id, address)
    }

    pub(crate) fn turn_succeeded(&self) {
        *lock(&self.outage) = None;
    }

    /// Counts a turn in `session` that has ended in `failure`, if that is a fault of the agent's.
    pub(crate) fn turn_failed(&self, session: &SessionKey, failure: &Failure) {
        let mut outage = lock(&self.outage);
        // One person who keeps sending what a provider refuses must not make the gateway look broken.
        let is_same_session = outage.as_ref().is_some_and(|outage| outage.last_session == *session);
        if !failure.is_fault_of_agent() || (failure.may_be_about_input && is_same_session) {
            return;
        }
        let earlier_turns = outage.as_ref().map_or(0, |outage| outage.turns);
        *outage = Some(Outage {
            turns: earlier_turns.saturating_add(1),
            last_session: session.clone(),
            last_failure: failure.clone(),
        });
    }

    pub(super) fn problem(&self) -> Option<String> {
        let outage = lock(&self.outage);
        let Outage { turns, last_failure, .. } =
            outage.as_ref().filter(|outage| outage.turns >= FAILED_TURNS)?;
        let id = &self.config.id;
        let reason = last_failure.reason();
        Some(format!("agent {id} has failed its last {turns} turns ({reason}): {last_failure}"))
    }

    /// Returns a chain of the models that [`look_up_models`](Self::look_up_models) finds.
    pub(crate) fn chain(&self, setup: &Setup, first: Option<&String>) -> Result<Chain, Failure> {
        Ok(Chain::new(self.look_up_models(setup, first)?, Arc::clone(&setup.cooldowns)))
    }
}
