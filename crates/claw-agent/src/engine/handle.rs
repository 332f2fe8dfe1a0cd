//! The engine as code that runs beside it sees it.

use std::sync::Arc;

use claw_llm::{Attempt, Chain, Completion, Model, Request};
use claw_memory::Recall;
use claw_protocol::{Address, AgentId, Emoji, UserId};
use claw_store::{Batch, Id, Lease, Record, Store, StoreError, Verdict};
use jiff::Timestamp;

use super::Parts;
use crate::{
    budget,
    clock::Clock,
    config::AgentConfig,
    dispatch::Held,
    errand::{self, ChatLine, Errand, ErrandDriver},
    memory::DIARY,
    report::Report,
    setup::Agent,
    submit::{SubmitError, Submitter, Webhook},
};

/// A cheap reference to an [`Engine`](crate::Engine), for code that runs beside it.
#[derive(Clone)]
#[doc(alias = "EngineHandle")]
pub struct Handle(pub(super) Arc<Parts>);

/// Why an agent could not be used.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// The config has no such agent, or its settings cannot work.
    #[error("{0}")]
    Unusable(String),
    /// Its tokens or its money for today are used up.
    #[error("today's budget is used up")]
    Budget,
    /// Its model failed.
    #[error(transparent)]
    Model(#[from] claw_llm::ModelError),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Handle {
    /// Returns the engine's store. Commit through [`commit`](Self::commit), so that the engine hears of the changes.
    pub fn store(&self) -> &dyn Store {
        &*self.0.journal.store
    }

    /// Returns the engine's clock.
    pub fn clock(&self) -> Clock {
        self.0.journal.clock
    }

    /// Returns a new id.
    pub fn next_id(&self) -> Id {
        self.0.journal.next_id()
    }

    /// Commits `batch`, waiting while the store is unavailable, and starts the work that it holds.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreError::Conflict`] if the batch was made for a state that has changed, and with any other error
    /// of the store that waiting cannot mend. Nothing is changed then.
    pub async fn commit(&self, batch: Batch) -> Result<(), StoreError> {
        self.0.journal.commit(batch).await
    }

    /// Waits until no other node of the deployment has `lease`, and takes it. A node without others has every lease.
    pub async fn lease(&self, lease: Lease) -> Held {
        self.0.dispatch.lease(lease).await
    }

    /// Drives `work` only while this node's leases hold, and drops it if the node is evicted.
    ///
    /// Whatever acts under a [`lease`](Self::lease), other than by a commit, belongs in here.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreError::Evicted`] if `work` was dropped.
    pub async fn fenced<T>(&self, work: impl Future<Output = T>) -> Result<T, StoreError> {
        self.0.supervisor.fenced(work).await.ok_or(StoreError::Evicted)
    }

    /// Returns `text` without any configured secret.
    pub fn mask(&self, text: &str) -> String {
        self.0.setup.mask(text)
    }

    /// Returns an agent's config as it is now.
    ///
    /// # Errors
    ///
    /// Fails with [`AgentError::Unusable`] if the config has no such agent.
    pub fn agent(&self, agent: &AgentId) -> Result<AgentConfig, AgentError> {
        Ok(self.find(agent)?.config.clone())
    }

    /// Returns the tokens that an agent has used today, as its budget counts them.
    ///
    /// # Errors
    ///
    /// Fails with [`AgentError::Unusable`] if the config has no such agent, and with [`AgentError::Store`] if the store
    /// cannot be read.
    pub async fn tokens_today(&self, agent: &AgentId) -> Result<u64, AgentError> {
        let agent = self.find(agent)?;
        Ok(budget::used(&self.0.journal, &agent).await?)
    }

    /// Returns what an agent's model calls have cost today, as far as its models have prices.
    ///
    /// # Errors
    ///
    /// Fails as [`tokens_today`](Self::tokens_today) does.
    pub async fn cost_today(&self, agent: &AgentId) -> Result<f64, AgentError> {
        let agent = self.find(agent)?;
        Ok(budget::cost_today(&self.0.journal, &agent).await?)
    }

    /// Returns what `user` is called in the chat at `address`, or without a user what the chat is called.
    ///
    /// A private chat has its person's name. The platform may be asked, for up to three seconds.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read.
    pub async fn name(
        &self,
        address: &Address,
        user: Option<UserId>,
    ) -> Result<Option<String>, StoreError> {
        let account = self.0.setup.account_at(address);
        self.0.names.for_operator(self.store(), account.as_deref(), address, user).await
    }

    /// Answers the question `id` as `operator`, whoever was asked. Returns what came of it, if there is such a question.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read or written.
    pub async fn answer(&self, id: Id, emoji: Emoji) -> Result<Option<Verdict>, StoreError> {
        self.0.questions.answer_as_operator(id, emoji).await
    }

    /// Returns the index that turns search. Using it saves a second copy in memory.
    pub fn recall(&self) -> &Recall {
        &self.0.memories.index
    }

    /// Returns an agent's model and then its fallbacks, unless its tokens for today are used up.
    ///
    /// # Errors
    ///
    /// Fails with [`AgentError::Unusable`] if the config has no such agent or one of its models cannot be used, with
    /// [`AgentError::Budget`] if its tokens are used up, and with [`AgentError::Store`] if the store cannot be read.
    pub async fn models(&self, agent: &AgentId) -> Result<Vec<Arc<dyn Model>>, AgentError> {
        let agent = self.find(agent)?;
        if budget::is_spent(&self.0.journal, &agent).await? {
            return Err(AgentError::Budget);
        }
        let models = agent.look_up_models(&self.0.setup.get(), None);
        models.map_err(|failure| AgentError::Unusable(failure.detail))
    }

    /// Makes one model call that is no turn, and counts it against the agent's budget.
    ///
    /// # Errors
    ///
    /// Fails with [`AgentError::Unusable`] if the config has no such agent, with [`AgentError::Model`] if no model
    /// answers, and with [`AgentError::Store`] if the tokens cannot be counted.
    pub async fn complete(
        &self,
        agent: &AgentId,
        models: &Chain,
        request: &Request<'_>,
    ) -> Result<Completion, AgentError> {
        let journal = &self.0.journal;
        let found = self.find(agent)?;
        let mut request = *request;
        // A local server loads its model again whenever it is told another window.
        request.context_tokens.get_or_insert(models.window(found.config.settings.context_tokens));
        let entry_bytes: usize = request.entries.iter().map(|entry| entry.text().len()).sum();
        let prompt_tokens = (request.system.len() + entry_bytes) / 3;
        let mut batch = Batch::default();
        let mut record = |attempt: Attempt<'_>| {
            journal.report(Report::Model(agent, &attempt));
            if let Some(spending) = budget::Spending::of(models, &attempt, prompt_tokens) {
                spending.count_for_agent(journal, &found, &mut batch);
            }
        };
        let completion = models.complete(&request, &mut record).await;
        journal.commit(batch).await?;
        Ok(completion?)
    }

    /// Says `text` as the bot in the chat at `to`, and returns the request's id once it is stored. No model is called.
    ///
    /// The text enters the conversation of the chat's agent. For a day, a call with the same `key` only returns the
    /// first one's id.
    ///
    /// # Errors
    ///
    /// Fails, and stores nothing, as the variants of [`SubmitError`] say.
    pub async fn say(
        &self,
        to: &Address,
        text: &str,
        key: Option<&str>,
    ) -> Result<Id, SubmitError> {
        self.submitter().say(to, text, key).await
    }

    /// Starts a turn for a call of `webhook`, and returns the request's id once it is stored. `body` is shown as data.
    ///
    /// For a day, a call of this webhook with the same `key` only returns the first one's id.
    ///
    /// # Errors
    ///
    /// Fails, and stores nothing, as the variants of [`SubmitError`] say.
    pub async fn wake(
        &self,
        webhook: &Webhook,
        body: &str,
        key: Option<&str>,
    ) -> Result<Id, SubmitError> {
        self.submitter().wake(webhook, body, key).await
    }

    /// Runs one turn of `agent` on `input`, and returns its record. The future must be driven to its end.
    ///
    /// # Errors
    ///
    /// Fails only if the store does. A turn that fails is a record with that outcome.
    pub async fn run(
        &self,
        agent: &AgentId,
        input: String,
        errand: &dyn Errand,
    ) -> Result<Record, StoreError> {
        let journal = &self.0.journal;
        let _busy = self.0.supervisor.busy();
        let job = errand::new_job(journal, agent, input);
        self.0.lanes.drive(&job, &ErrandDriver(errand)).await?;
        let record = journal.read(|store| store.record(job.id)).await?;
        record.ok_or_else(|| StoreError::Unreadable(format!("{} is gone", job.id)))
    }

    /// Adds to `batch` a memory of something that the agent did by itself.
    ///
    /// # Errors
    ///
    /// Fails with [`AgentError::Unusable`] if the config has no such agent.
    pub fn remember(
        &self,
        agent: &AgentId,
        text: &str,
        batch: &mut Batch,
    ) -> Result<(), AgentError> {
        let agent = self.find(agent)?;
        errand::remember(&self.0.journal, &agent, self.mask(text), batch);
        Ok(())
    }

    /// Adds to `batch` the memory of an entry in the agent's diary. Only its errands recall that, unless it is
    /// [shared](Self::share_diary).
    ///
    /// # Errors
    ///
    /// Fails with [`AgentError::Unusable`] if the config has no such agent.
    pub fn remember_diary(
        &self,
        agent: &AgentId,
        entry: &str,
        batch: &mut Batch,
    ) -> Result<(), AgentError> {
        self.remember(agent, &format!("{DIARY}{entry}"), batch)
    }

    /// Sets whether the agent's turns in chats may recall its diary. At first they may not.
    pub fn share_diary(&self, agent: &AgentId, is_shared: bool) {
        self.0.memories.share_diary(agent, is_shared);
    }

    /// Returns the last `limit` lines of the chat at `address` from the time `since` on, oldest first.
    ///
    /// They are found among the last [`Filter::MAX_SCANNED`](claw_store::Filter::MAX_SCANNED) events of all chats. The
    /// caller must see to it that a private chat's words reach nobody else.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read.
    pub async fn recent_lines(
        &self,
        address: &Address,
        since: Timestamp,
        limit: u32,
    ) -> Result<Vec<ChatLine>, StoreError> {
        errand::recent_lines(&self.0.journal, address, since, limit).await
    }

    /// Returns whether someone in the group at `address` has addressed the agent since the id `since` was made.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read.
    pub async fn was_addressed(
        &self,
        agent: &AgentId,
        address: &Address,
        since: Id,
    ) -> Result<bool, StoreError> {
        errand::was_addressed(&self.0.setup.get(), &self.0.journal, agent, address, since).await
    }

    /// Returns whether the agent's errands and the chat at `address` are allowed to know of each other's words.
    pub fn shares_memory(&self, agent: &AgentId, address: &Address) -> bool {
        let is_shared = |agent: Arc<Agent>| agent.write_scope(address).is_shared();
        !address.chat.is_private() && self.find(agent).is_ok_and(is_shared)
    }

    /// Sets what the agent is told of its own day with each message, in chats that may read its shared memory.
    pub fn set_day(&self, agent: &AgentId, text: Option<String>) {
        self.0.memories.set_briefing(agent, text.as_deref().map(errand::day_line));
    }

    fn submitter(&self) -> Submitter<'_> {
        let Parts { setup, journal, dispatch, queues, .. } = &*self.0;
        Submitter { setup: setup.get(), journal, dispatch: &**dispatch, queues }
    }

    fn find(&self, agent: &AgentId) -> Result<Arc<Agent>, AgentError> {
        let found = self.0.setup.get().agents.get(agent).cloned();
        found.ok_or_else(|| AgentError::Unusable(format!("there is no agent `{agent}`")))
    }
}
