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

use super::{AgentConfig, ChatPolicies, Language, Policy, Preset, Routes};

/// Everything that can change while an [`Engine`](crate::Engine) runs.
#[derive(Clone)]
#[non_exhaustive]
pub struct EngineConfig {
    /// Where the agents' models come from.
    pub models: Arc<dyn Catalog>,
    /// The models that `/model` offers, besides those that the agents name.
    pub model_names: Vec<String>,
    /// The agents.
    pub agents: Vec<AgentConfig>,
    /// Which agent takes which message.
    pub routes: Routes,
    /// The bot accounts.
    pub accounts: Vec<AccountConfig>,
    /// Tools in addition to the built-in ones. Each is offered only where a preset lists it. The `admin` preset lists all tools.
    ///
    /// A tool that has the name of a built-in one takes its place.
    pub tools: Vec<Arc<dyn Tool>>,
    /// Code that sees, changes or stops what passes through a turn. Hooks run in this order.
    pub hooks: Vec<Arc<dyn Hook>>,
    /// Sources of tools whose list can change at run time, such as MCP servers.
    pub toolboxes: Vec<Arc<dyn Toolbox>>,
    /// The presets that the agents' scenes name.
    pub presets: BTreeMap<String, Preset>,
    /// The embedding model of each agent that searches its memory by meaning as well as by words.
    pub embedders: BTreeMap<AgentId, Arc<dyn Embedder>>,
    /// The external memory service of each agent that uses one.
    pub backends: BTreeMap<AgentId, Arc<dyn Backend>>,
    /// Keeps secrets out of the journal, the models' input and the chats.
    pub masker: Masker,
    /// The language of the engine's own notices in chats.
    pub language: Language,
    /// The most turns that run at once.
    pub max_concurrent_turns: u32,
    /// How long a message may wait for its turn, and how long an outgoing message may wait for a connection.
    pub max_age: Duration,
    /// How long a turn waits in the store while all its models are down, limited or out of credit. With zero it fails at
    /// once, as it does under [`leave_other_accounts`](Self::leave_other_accounts).
    pub outage_wait: Duration,
    /// How long settled records and received files are kept.
    pub retention: Duration,
    /// What happens to the stored work of accounts that are not listed. If set, it is left for another engine. Otherwise it is given up.
    pub leave_other_accounts: bool,
}

/// One bot account on a chat platform.
#[derive(Clone)]
#[non_exhaustive]
pub struct AccountConfig {
    /// Its name.
    pub id: AccountId,
    /// Its connection, which the engine runs. It keeps running across a reload if the new config has the same `Arc`.
    pub adapter: Arc<dyn Adapter>,
    /// Whom it listens to, and how it answers.
    pub policy: Policy,
    /// The chats in which another policy holds.
    pub chats: ChatPolicies,
    /// Whether it is the operator's or a program's own line to the agents, as a terminal is. Its turns report an outage
    /// at once instead of waiting it out, it gets no notices for admins, and its answers and `/stop` reach only the agent
    /// that their sender is routed to.
    pub is_direct: bool,
}

impl EngineConfig {
    /// Returns a config in which one agent takes every message. It has no account yet.
    pub fn new(models: Arc<dyn Catalog>, agent: AgentConfig) -> Self {
        Self {
            models,
            model_names: Vec::new(),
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
            outage_wait: Duration::ZERO,
            retention: Duration::from_secs(30 * 86_400),
            leave_other_accounts: false,
        }
    }

    claw_protocol::setters! {
        list with_model_names(model_names: String);
        set with_routes(routes: Routes);
        set with_toolboxes(toolboxes: Vec<Arc<dyn Toolbox>>);
        set with_presets(presets: BTreeMap<String, Preset>);
        set with_embedders(embedders: BTreeMap<AgentId, Arc<dyn Embedder>>);
        set with_backends(backends: BTreeMap<AgentId, Arc<dyn Backend>>);
        set with_masker(masker: Masker);
        set with_language(language: Language);
        set with_max_concurrent_turns(max_concurrent_turns: u32);
        set with_max_age(max_age: Duration);
        set with_outage_wait(outage_wait: Duration);
        set with_retention(retention: Duration);
        set with_leave_other_accounts(leave_other_accounts: bool);
    }

    /// Adds an agent. It gets only the messages that [`routes`](Self::routes) gives it.
    #[must_use]
    pub fn with_agent(mut self, agent: AgentConfig) -> Self {
        self.agents.push(agent);
        self
    }

    /// Adds an account.
    #[must_use]
    pub fn with_account(mut self, account: AccountConfig) -> Self {
        self.accounts.push(account);
        self
    }

    /// Adds a tool for admins, and for the presets that name it.
    #[must_use]
    pub fn with_tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Adds a tool and names it in the preset `member`, which by default is that of everyone but an admin in private.
    #[must_use]
    pub fn with_member_tool(mut self, tool: impl Tool + 'static) -> Self {
        let member = self.presets.entry("member".into()).or_default();
        member.tools.push(tool.spec().name.clone());
        self.with_tool(tool)
    }

    /// Adds a hook, which runs after those that were added before it.
    #[must_use]
    pub fn with_hook(mut self, hook: impl Hook + 'static) -> Self {
        self.hooks.push(Arc::new(hook));
        self
    }
}

impl AccountConfig {
    /// Returns the account `id`, which connects through `adapter`.
    pub fn new(id: AccountId, adapter: Arc<dyn Adapter>, policy: Policy) -> Self {
        Self { id, adapter, policy, chats: ChatPolicies::default(), is_direct: false }
    }

    claw_protocol::setters! {
        set with_chats(chats: ChatPolicies);
        set with_is_direct(is_direct: bool);
    }
}
