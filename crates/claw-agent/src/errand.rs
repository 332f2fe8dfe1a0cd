//! Turns that no message starts, for a program that lets an agent act by itself.

use std::sync::Arc;

use async_trait::async_trait;
use claw_llm::{Chain, Completion, Model, Request};
use claw_memory::{Isolation, Memory, Recall, Scope};
use claw_protocol::{AccountId, Address, AgentId, Chat, Emoji, Event, Message, Sender, tool::Tool};
use claw_store::{
    Batch, Cause, Followup, Grant, Id, Job, Lease, Record, SessionKey, Store, StoreError, Verdict,
};

use crate::{
    AgentConfig, Clock, Policy, Report, account::Account, budget, conversation::Direct, core::Core,
    lane, lock,
};

/// The channel of an agent's errands, which no platform may be called.
pub(crate) const CHANNEL: &str = "world";

/// An [`Engine`](crate::Engine), as code that runs beside it uses it.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Core>);

/// One turn of an agent alone, under the preset of its `world` scene.
///
/// It starts with an empty conversation, its last words go to no chat, and after a crash it is not taken up again.
#[async_trait]
pub trait Errand: Send + Sync {
    /// Returns text for the end of the system prompt.
    fn instructions(&self) -> &str;

    /// Returns the models to use.
    fn models(&self) -> &Chain;

    /// Returns tools that only errands have.
    fn tools(&self) -> Vec<Arc<dyn Tool>>;

    /// Returns the chats that `message` may write to.
    fn speak_to(&self) -> &[Address];

    /// Is asked before each message. An error is what the model is told in place of its being sent.
    async fn may_speak(&self, to: &Address, text: &str) -> Result<(), String>;

    /// Is asked after each round of tool calls whether the model is to be called again.
    async fn goes_on(&self) -> bool;

    /// Is told the model's last words.
    fn ends_with(&self, words: &str);

    /// Resolves when the turn is to stop.
    async fn stopped(&self);
}

/// Why an agent could not be used.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// The config has no such agent, or its settings cannot work.
    #[error("{0}")]
    Unusable(String),
    /// Its tokens for today are used up.
    #[error("today's budget of tokens is used up")]
    Budget,
    /// Its model failed.
    #[error(transparent)]
    Model(#[from] claw_llm::ModelError),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Handle {
    /// Returns the engine's store. Commit through [`commit`](Self::commit).
    pub fn store(&self) -> &dyn Store {
        &*self.0.store
    }

    /// Returns the engine's clock.
    pub fn clock(&self) -> Clock {
        self.0.clock
    }

    /// Returns a new id.
    pub fn next_id(&self) -> Id {
        self.0.next_id()
    }

    /// Commits `batch`, waiting while the store is unavailable, and starts the work that it holds.
    pub async fn commit(&self, batch: Batch) -> Result<(), StoreError> {
        self.0.commit(batch).await
    }

    /// Waits until no other node of the deployment has `lease`, and takes it. A node without others has every lease.
    pub async fn lease(&self, lease: Lease) -> crate::Held {
        self.0.lease(lease).await
    }

    /// Drives `work` only while this node's leases hold, and drops it if the node is evicted. Whatever acts under a
    /// [`lease`](Self::lease), other than by a commit, belongs in here.
    pub async fn fenced<T>(&self, work: impl Future<Output = T>) -> Result<T, StoreError> {
        let Some(node) = self.0.store.node() else { return Ok(work.await) };
        let work = crate::cluster::fenced(Some(node), work);
        self.0.halted.run_until_cancelled(work).await.ok_or(StoreError::Evicted)
    }

    /// Returns `text` without any configured secret.
    pub fn mask(&self, text: &str) -> String {
        self.0.setup().masker.mask(text).into_owned()
    }

    /// Returns an agent's config as it is now.
    pub fn agent(&self, agent: &AgentId) -> Result<AgentConfig, AgentError> {
        Ok(self.find(agent)?.config.clone())
    }

    /// Returns the tokens that an agent has used today, as its budget counts them.
    pub async fn tokens_today(&self, agent: &AgentId) -> Result<u64, AgentError> {
        Ok(budget::used(&self.0, &*self.find(agent)?).await?)
    }

    /// Answers the question `id` as `operator`, whoever was asked. Returns what came of it, if there is such a question.
    pub async fn answer(&self, id: Id, emoji: Emoji) -> Result<Option<Verdict>, StoreError> {
        crate::questions::overrule(&self.0, id, emoji).await
    }

    /// Returns the index that turns search, which takes no second copy of it in memory.
    pub fn recall(&self) -> &Recall {
        &self.0.mind.recall
    }

    /// Returns an agent's model and then its fallbacks, unless its tokens for today are used up.
    pub async fn models(&self, agent: &AgentId) -> Result<Vec<Arc<dyn Model>>, AgentError> {
        let agent = self.find(agent)?;
        if budget::is_spent(&self.0, &agent).await? {
            return Err(AgentError::Budget);
        }
        agent
            .catalogued(&self.0.setup(), None)
            .map_err(|failure| AgentError::Unusable(failure.to_string()))
    }

    /// Makes one model call that is no turn, and counts it against the agent's budget.
    pub async fn complete(
        &self,
        agent: &AgentId,
        models: &Chain,
        request: &Request<'_>,
    ) -> Result<Completion, AgentError> {
        let (core, found, mut batch) = (&self.0, self.find(agent)?, Batch::default());
        let mut request = *request;
        // A local server loads its model again whenever it is told another window.
        request.context_tokens.get_or_insert(models.window(found.config.settings.context_tokens));
        let completion = models
            .complete(&request, &mut |attempt| (core.observer)(Report::Model(agent, &attempt)))
            .await?;
        let bytes = request.system.len()
            + request.entries.iter().map(|entry| entry.text().len()).sum::<usize>();
        budget::spend_behind(core, &found, budget::cost(&completion, bytes / 3), &mut batch);
        core.commit(batch).await?;
        Ok(completion)
    }

    /// Runs one turn of `agent` on `input`, and returns its record. The future must be driven to its end.
    pub async fn run(
        &self,
        agent: &AgentId,
        input: String,
        errand: &dyn Errand,
    ) -> Result<Record, StoreError> {
        let (core, id, _busy) = (&self.0, self.next_id(), self.0.busy());
        let mut job = Job::new(id, own_event(agent, address(), id));
        let session = SessionKey::new(agent, &address()).subagent(id);
        let _lease = core.lease(Lease::session(&session)).await;
        (job.agent, job.session) = (Some(agent.clone()), Some(session));
        job.followup = Some(Followup::new(id, Cause::Beat, input, Grant::unlimited()));
        let mut batch = Batch::default();
        batch.accept(job.clone(), Vec::new());
        core.commit(batch).await?;
        lane::run_errand(core, &job, errand).await;
        core.retrying(|store| store.record(id))
            .await?
            .ok_or_else(|| StoreError::Unreadable(format!("{id} is gone")))
    }

    /// Adds to `batch` a memory of something that the agent did by itself.
    pub fn remember(
        &self,
        agent: &AgentId,
        text: &str,
        batch: &mut Batch,
    ) -> Result<(), AgentError> {
        let (config, id) = (self.agent(agent)?, self.next_id());
        let mut memory = Memory::new(id.to_string(), self.mask(text));
        memory.speaker = Some(config.name.unwrap_or_else(|| agent.to_string()));
        (memory.time, memory.conversation) =
            (Some(id.time()), Some(SessionKey::new(agent, &address()).to_string()));
        batch.remember(config.settings.memory.isolation.writes(agent, &address()), memory);
        Ok(())
    }

    /// Returns whether the agent's errands and the chat at `address` are allowed to know of each other's words.
    pub fn shares_memory(&self, agent: &AgentId, address: &Address) -> bool {
        let isolation = self
            .find(agent)
            .map_or(Isolation::Chat, |agent| agent.config.settings.memory.isolation);
        !address.chat.is_private() && isolation.writes(agent, address) == Scope::shared(agent)
    }

    /// Sets what the agent is told of its own day with each message, in chats that may read its shared memory.
    pub fn set_day(&self, agent: &AgentId, text: Option<String>) {
        let mut days = lock(&self.0.days);
        match text {
            Some(text) => days.insert(agent.clone(), text),
            None => days.remove(agent),
        };
    }

    fn find(&self, agent: &AgentId) -> Result<Arc<crate::agent::Agent>, AgentError> {
        self.0
            .setup()
            .agents
            .get(agent)
            .cloned()
            .ok_or_else(|| AgentError::Unusable(format!("there is no agent `{agent}`")))
    }
}

/// Stands for the chat of an errand, which has none. It counts as a group, and so shares the groups' memory.
fn address() -> Address {
    Address { account: AccountId::new(CHANNEL, "default"), chat: Chat::group("life") }
}

pub(crate) fn account() -> Arc<Account> {
    Arc::new(Account {
        id: address().account,
        policy: Policy::default(),
        adapter: Arc::new(Direct),
        state: Arc::default(),
    })
}

/// Stands for the message that a job goes back to, where there is none. `origin` then names it.
pub(crate) fn own_event(agent: &AgentId, address: Address, origin: Id) -> Event {
    Event::new(
        address,
        Sender::new(agent.as_str(), ""),
        origin.time(),
        Message::new(origin.to_string(), Vec::new()),
    )
}
