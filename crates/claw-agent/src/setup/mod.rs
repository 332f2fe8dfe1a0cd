//! The config, made ready for use. A reload makes a new [`Setup`], and a turn keeps the one that it began with.

mod account;
mod agent;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use claw_llm::{Catalog, Cooldowns};
use claw_memory::{Backend, Embedder};
use claw_protocol::{
    AccountId, Address, AgentId, Event, Masker,
    hook::Hook,
    tool::{Tool, Toolbox},
};
use tokio::sync::{Semaphore, watch};

pub(crate) use self::{
    account::{Account, AccountState},
    agent::Agent,
};
use crate::{
    byte_budget::ByteBudget,
    config::{AgentConfig, EngineConfig, Language, Notice, Preset, Routes},
};

/// The most turns that a config can allow at once.
const MAX_TURNS: u32 = 1 << 20;

/// Holds the setup that is in force.
pub(crate) struct CurrentSetup(watch::Sender<Arc<Setup>>);

/// One generation of the config. [`EngineConfig`] describes most of its fields.
pub(crate) struct Setup {
    pub(crate) models: Arc<dyn Catalog>,
    /// The models among which an admin can choose for a chat.
    pub(crate) model_names: BTreeSet<String>,
    pub(crate) cooldowns: Arc<Cooldowns>,
    pub(crate) agents: HashMap<AgentId, Arc<Agent>>,
    pub(crate) routes: Routes,
    pub(crate) accounts: HashMap<AccountId, Arc<Account>>,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) toolboxes: Vec<Arc<dyn Toolbox>>,
    pub(crate) hooks: Vec<Arc<dyn Hook>>,
    pub(crate) presets: BTreeMap<String, Preset>,
    pub(crate) embedders: BTreeMap<AgentId, Arc<dyn Embedder>>,
    pub(crate) backends: BTreeMap<AgentId, Arc<dyn Backend>>,
    pub(crate) masker: Masker,
    language: Language,
    pub(crate) max_turns: u32,
    /// Has one permit for each turn that may run. It outlasts a reload that leaves `max_turns` as it is.
    pub(crate) turn_slots: Arc<Semaphore>,
    /// It outlasts every reload.
    pub(crate) bytes_in_flight: Arc<ByteBudget>,
    pub(crate) max_age: Duration,
    pub(crate) outage_wait: Duration,
    pub(crate) retention: Duration,
    pub(crate) leave_other_accounts: bool,
}

impl CurrentSetup {
    pub(crate) fn new(setup: Setup) -> Self {
        Self(watch::Sender::new(Arc::new(setup)))
    }

    pub(crate) fn get(&self) -> Arc<Setup> {
        Arc::clone(&self.0.borrow())
    }

    pub(crate) fn replace(&self, setup: Setup) {
        self.0.send_replace(Arc::new(setup));
    }

    /// Returns a receiver that is woken by each reload.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<Setup>> {
        self.0.subscribe()
    }

    /// See [`Setup::account_at`].
    pub(crate) fn account_at(&self, address: &Address) -> Option<Arc<Account>> {
        self.0.borrow().account_at(address).cloned()
    }

    /// Returns `text` without any configured secret.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.get().masker.mask(text).into_owned()
    }

    /// Returns `notice` in the configured language.
    pub(crate) fn say(&self, notice: Notice<'_>) -> String {
        self.get().say(notice)
    }
}

impl Setup {
    /// Makes `config` ready. What must outlast a reload is taken over from `old`.
    pub(crate) fn new(config: EngineConfig, old: Option<&Self>) -> Self {
        let accounts = config.accounts.into_iter().map(|account| {
            let old_account = old.and_then(|old| old.accounts.get(&account.id));
            let state = old_account.map(|old| Arc::clone(&old.state)).unwrap_or_default();
            (account.id.clone(), Arc::new(Account::new(account, state)))
        });
        let mut model_names = BTreeSet::from_iter(config.model_names);
        for AgentConfig { settings, .. } in &config.agents {
            model_names.extend(settings.model.iter().chain(&settings.fallback_models).cloned());
        }
        let agents =
            config.agents.into_iter().map(|agent| (agent.id.clone(), Arc::new(Agent::new(agent))));
        let max_turns = config.max_concurrent_turns.clamp(1, MAX_TURNS);
        let turn_slots = match old {
            Some(old) if old.max_turns == max_turns => Arc::clone(&old.turn_slots),
            _ => Arc::new(Semaphore::new(max_turns as usize)),
        };
        Self {
            models: config.models,
            model_names,
            cooldowns: Arc::default(),
            agents: agents.collect(),
            routes: config.routes,
            accounts: accounts.collect(),
            tools: config.tools,
            toolboxes: config.toolboxes,
            hooks: config.hooks,
            presets: config.presets,
            embedders: config.embedders,
            backends: config.backends,
            masker: config.masker,
            language: config.language,
            max_turns,
            turn_slots,
            bytes_in_flight: old.map(|old| Arc::clone(&old.bytes_in_flight)).unwrap_or_default(),
            max_age: config.max_age,
            outage_wait: if config.leave_other_accounts {
                Duration::ZERO
            } else {
                config.outage_wait
            },
            retention: config.retention,
            leave_other_accounts: config.leave_other_accounts,
        }
    }

    /// Returns the account of `address`, under the policy that holds in that chat.
    pub(crate) fn account_at(&self, address: &Address) -> Option<&Arc<Account>> {
        self.accounts.get(&address.account).map(|account| account.at(address))
    }

    /// Returns the agent that routing picks at `address` when nobody has written. A private chat stands for its person.
    pub(crate) fn agent_at(&self, address: &Address) -> AgentId {
        let person = if address.chat.is_private() { address.chat.id.as_str() } else { "" };
        self.routes.route(address, &person.into()).agent
    }

    /// Returns whether two events of one chat belong together. On a direct account, each agent has a conversation of its own.
    pub(crate) fn is_same_conversation(&self, one: &Event, other: &Event) -> bool {
        let agent_of = |event: &Event| self.routes.route(&event.address, &event.sender.id).agent;
        one.address == other.address
            && (!self.is_direct(&one.address) || agent_of(one) == agent_of(other))
    }

    pub(crate) fn is_direct(&self, address: &Address) -> bool {
        self.account_at(address).is_some_and(|account| account.is_direct)
    }

    /// Returns whether this engine is to finish the stored work of `account`.
    pub(crate) fn is_responsible_for(&self, account: &AccountId) -> bool {
        !self.leave_other_accounts || self.accounts.contains_key(account)
    }

    /// Returns `notice` in the configured language.
    pub(crate) fn say(&self, notice: Notice<'_>) -> String {
        self.language.say(notice)
    }

    /// Returns a sentence for each agent whose turns keep failing, and each platform that has stopped answering.
    pub(crate) fn problems(&self) -> Vec<String> {
        let of_agents = self.agents.values().filter_map(|agent| agent.problem());
        let of_accounts = self.accounts.values().filter_map(|account| account.problem());
        let mut problems: Vec<_> = of_agents.chain(of_accounts).collect();
        problems.sort();
        problems
    }
}
