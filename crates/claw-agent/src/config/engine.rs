//! What an engine is given to run.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use claw_llm::Catalog;
use claw_memory::{Backend, Embedder};
use claw_protocol::{
    AccountId, AgentId, Masker,
    adapter::Adapter,
    hook::Hook,
    tool::{Tool, Toolbox},
};

use super::{AgentConfig, Language, Policy, Preset, Routes};

/// Everything that can change while an [`Engine`](crate::Engine) runs.
#[derive(Clone)]
#[non_exhaustive]
pub struct EngineConfig {
    /// Where the agents' models come from.
    pub models: Arc<dyn Catalog>,
    /// The agents.
    pub agents: Vec<AgentConfig>,
    /// Which agent takes which message.
    pub routes: Routes,
    /// The bots.
    pub accounts: Vec<AccountConfig>,
    /// Tools besides the built-in ones. Each is offered only where a preset lists it, as `admin` lists all.
    ///
    /// A tool that has the name of a built-in one takes its place.
    pub tools: Vec<Arc<dyn Tool>>,
    /// Code that sees, changes or stops what passes through a turn. Hooks run in this order.
    pub hooks: Vec<Arc<dyn Hook>>,
    /// Tools that come and go.
    pub toolboxes: Vec<Arc<dyn Toolbox>>,
    /// The presets that the agents' scenes name.
    pub presets: BTreeMap<String, Preset>,
    /// The agents that recall by meaning as well as by words, and their models for that.
    pub embedders: BTreeMap<AgentId, Arc<dyn Embedder>>,
    /// The agents that also use a memory service, and their services.
    pub backends: BTreeMap<AgentId, Arc<dyn Backend>>,
    /// Keeps secrets out of the journal, the models' input and the chats.
    pub masker: Masker,
    /// The language of the engine's own notices in chats.
    pub language: Language,
    /// The most turns that run at once.
    pub max_concurrent_turns: u32,
    /// How long a message may wait for its turn, and a part for its connection.
    pub max_age: Duration,
    /// How long settled records and received files are kept.
    pub retention: Duration,
    /// Whether stored work of accounts that are not listed is left for another engine, rather than given up.
    pub leave_other_accounts: bool,
}

/// One bot.
#[derive(Clone)]
#[non_exhaustive]
pub struct AccountConfig {
    /// Its name.
    pub id: AccountId,
    /// Its connection. The engine runs it, and keeps it running for as long as each new config has this same one.
    pub adapter: Arc<dyn Adapter>,
    /// Whom it listens to, and how it answers.
    pub policy: Policy,
}

impl EngineConfig {
    /// One agent that takes every message, with no account yet.
    pub fn new(models: Arc<dyn Catalog>, agent: AgentConfig) -> Self {
        Self {
            models,
            routes: Routes::new(Vec::new(), agent.id.clone()),
            agents: vec![agent],
            accounts: Vec::new(),
            tools: Vec::new(),
            hooks: Vec::new(),
            toolboxes: Vec::new(),
            embedders: BTreeMap::new(),
            backends: BTreeMap::new(),
            presets: Preset::built_in(),
            masker: Masker::default(),
            language: Language::default(),
            max_concurrent_turns: 256,
            max_age: Duration::from_secs(3600),
            retention: Duration::from_secs(30 * 86_400),
            leave_other_accounts: false,
        }
    }
}

impl AccountConfig {
    /// The bot `id`, reached through `adapter`.
    pub fn new(id: AccountId, adapter: Arc<dyn Adapter>, policy: Policy) -> Self {
        Self { id, adapter, policy }
    }
}
