//! One generation of the config, made ready for use. A turn keeps the generation that it began with.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use claw_llm::{Catalog, Cooldowns};
use claw_memory::{Backend, Embedder};
use claw_protocol::{AccountId, AgentId, Masker, tool::Toolbox};
use tokio::sync::Semaphore;

use crate::{
    EngineConfig, Language, Preset, Routes,
    account::Account,
    agent::Agent,
    tools::{self, Handler},
};

pub(crate) struct Setup {
    pub(crate) models: Arc<dyn Catalog>,
    pub(crate) cooldowns: Arc<Cooldowns>,
    pub(crate) agents: HashMap<AgentId, Arc<Agent>>,
    pub(crate) routes: Routes,
    pub(crate) accounts: HashMap<AccountId, Arc<Account>>,
    pub(crate) tools: Vec<Arc<dyn Handler>>,
    pub(crate) toolboxes: Vec<Arc<dyn Toolbox>>,
    pub(crate) presets: BTreeMap<String, Preset>,
    pub(crate) embedders: BTreeMap<AgentId, Arc<dyn Embedder>>,
    pub(crate) backends: BTreeMap<AgentId, Arc<dyn Backend>>,
    pub(crate) masker: Masker,
    pub(crate) language: Language,
    /// One permit for each turn that may run, and how many there are in all.
    pub(crate) slots: (Arc<Semaphore>, u32),
    pub(crate) max_age: Duration,
    pub(crate) retention: Duration,
    pub(crate) leave_other_accounts: bool,
}

impl Setup {
    pub(crate) fn new(config: EngineConfig, old: Option<&Self>) -> Self {
        let accounts = config.accounts.into_iter().map(|account| {
            let state =
                old.and_then(|old| old.accounts.get(&account.id)).map(|old| Arc::clone(&old.state));
            let (id, policy, adapter) = (account.id, account.policy, account.adapter);
            (
                id.clone(),
                Arc::new(Account { id, policy, adapter, state: state.unwrap_or_default() }),
            )
        });
        let turns = config.max_concurrent_turns.clamp(1, 1 << 20);
        let slots = old.map(|old| old.slots.clone()).filter(|(_, count)| *count == turns);
        Self {
            models: config.models,
            cooldowns: Arc::default(),
            agents: config
                .agents
                .into_iter()
                .map(|agent| (agent.id.clone(), Arc::new(Agent::new(agent))))
                .collect(),
            routes: config.routes,
            accounts: accounts.collect(),
            tools: tools::built_in()
                .into_iter()
                .chain(config.tools.into_iter().map(|tool| Arc::new(tool) as _))
                .collect(),
            toolboxes: config.toolboxes,
            presets: config.presets,
            embedders: config.embedders,
            backends: config.backends,
            masker: config.masker,
            language: config.language,
            slots: slots.unwrap_or_else(|| (Arc::new(Semaphore::new(turns as usize)), turns)),
            max_age: config.max_age,
            retention: config.retention,
            leave_other_accounts: config.leave_other_accounts,
        }
    }

    /// Returns whether this engine is to finish the stored work of `account`.
    pub(crate) fn answers_for(&self, account: &AccountId) -> bool {
        !self.leave_other_accounts || self.accounts.contains_key(account)
    }
}
