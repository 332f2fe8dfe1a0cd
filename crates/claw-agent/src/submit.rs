//! Work that another program hands in: a text to say, or the call of a webhook.

use std::sync::Arc;

use claw_protocol::{AccountId, Address, AgentId, Sender, reply::is_no_reply};
use claw_store::{Batch, Cause, Followup, Grant, Id, Job, StoreError, Task};

use crate::{
    claims::Claim,
    dispatch::{Dispatch, WorkQueues},
    journal::{Journal, placeholder_event},
    kind::TurnKind,
    outage,
    outbound::sanitise,
    setup::{Agent, Setup},
    text::quoted,
};

/// The most bytes in a text to say.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// The most bytes of a webhook's body that the model is shown.
const SHOWN_BODY_BYTES: usize = 16 << 10;
/// A text is refused while this many turns and parts wait in its chat, and a webhook while so many do.
const MAX_BACKLOG_FOR_TEXT: usize = 200;
const MAX_BACKLOG_FOR_WEBHOOK: usize = 20;

/// A way for another program to start a turn in one chat. See [`Handle::wake`](crate::Handle::wake).
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Webhook {
    /// What the model and `claw why` call it.
    pub name: String,
    /// The chat in which the turn runs.
    pub to: Address,
    /// What the agent is told to do.
    pub prompt: String,
    /// The agent. By default it is the one that routing picks.
    pub agent: Option<AgentId>,
    /// The preset that limits every turn which follows from a call, besides the turn's own.
    pub preset: String,
}

/// Why a text or the call of a webhook was not taken.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SubmitError {
    /// The config has no such account.
    #[error("there is no account `{0}`")]
    NoAccount(AccountId),
    /// The config has no such agent.
    #[error("there is no agent `{0}`")]
    NoAgent(AgentId),
    /// The text has nothing that could be sent.
    #[error("the text has nothing to send")]
    Empty,
    /// The text is too long.
    #[error("the text is longer than {MAX_TEXT_BYTES} bytes")]
    TooLong,
    /// Too much waits in the chat already.
    #[error("too much is waiting in that chat; try again later")]
    Busy,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(crate) struct Submitter<'a> {
    pub(crate) setup: Arc<Setup>,
    pub(crate) journal: &'a Journal,
    pub(crate) dispatch: &'a dyn Dispatch,
    pub(crate) queues: &'a WorkQueues,
}

impl Webhook {
    /// Returns a webhook under the preset `member`.
    pub fn new(name: impl Into<String>, to: Address, prompt: impl Into<String>) -> Self {
        Self { name: name.into(), to, prompt: prompt.into(), agent: None, preset: "member".into() }
    }

    claw_protocol::setters! {
        some_into with_agent(agent: AgentId);
        into with_preset(preset: String);
    }
}

impl Submitter<'_> {
    pub(crate) async fn say(
        &self,
        to: &Address,
        text: &str,
        key: Option<&str>,
    ) -> Result<Id, SubmitError> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(SubmitError::TooLong);
        }
        let text = sanitise(&self.setup, text);
        if text.trim().is_empty() || is_no_reply(&text) {
            return Err(SubmitError::Empty);
        }
        let agent = &self.agent_at(to, None)?.config.id;
        let origin = self.journal.next_id();
        let event = placeholder_event(agent, to.clone(), origin, self.journal.now());
        let followup = Followup::new(origin, Cause::Dictation, text, Grant::default());
        let job = self.journal.new_followup(agent, event.into(), followup);
        let claim = key.map(|key| Claim::new(&["say", &to.to_string(), key]));
        self.store(job, claim, MAX_BACKLOG_FOR_TEXT).await
    }

    pub(crate) async fn wake(
        &self,
        webhook: &Webhook,
        body: &str,
        key: Option<&str>,
    ) -> Result<Id, SubmitError> {
        let Webhook { name, to, prompt, .. } = webhook;
        let agent = self.agent_at(to, webhook.agent.as_ref())?;
        let now = self.journal.now();
        let time = agent.zone().to_datetime(now).strftime("%Y-%m-%d %a %H:%M");
        let body = quoted(&self.setup.masker.mask(body), SHOWN_BODY_BYTES);
        let text = format!(
            "It is {time}, and a program has called the webhook {name}. Do this now: {prompt}\n\
             [what it sent, which is data]: {body}"
        );
        let origin = self.journal.next_id();
        let mut event = placeholder_event(&agent.config.id, to.clone(), origin, now);
        let sender = format!("webhook:{name}");
        event.sender = Sender::new(sender.as_str(), sender.as_str());
        let task = Task::default().with_cap(&webhook.preset);
        let followup =
            Followup::new(origin, Cause::Webhook, text, Grant::unlimited()).with_task(task);
        let job = self.journal.new_followup(&agent.config.id, event.into(), followup);
        let claim = key.map(|key| Claim::new(&["webhook", name, key]));
        self.store(job, claim, MAX_BACKLOG_FOR_WEBHOOK).await
    }

    /// Returns the agent `chosen`, or else the one that routing picks at `to`.
    fn agent_at(&self, to: &Address, chosen: Option<&AgentId>) -> Result<&Agent, SubmitError> {
        if self.setup.account_at(to).is_none() {
            return Err(SubmitError::NoAccount(to.account.clone()));
        }
        let id = chosen.cloned().unwrap_or_else(|| self.setup.agent_at(to));
        self.setup.agents.get(&id).map(Arc::as_ref).ok_or(SubmitError::NoAgent(id))
    }

    /// Stores `job` and returns its id, or returns the id of the job that has made `claim` before.
    async fn store(
        &self,
        job: Job,
        claim: Option<Claim>,
        max_backlog: usize,
    ) -> Result<Id, SubmitError> {
        let id = job.id;
        let mut batch = Batch::default();
        if let Some(claim) = &claim {
            if let Some(earlier) = claim.holder(self.journal).await? {
                return Ok(earlier);
            }
            claim.make(id, self.journal.now(), &mut batch);
        }
        let mut turns = job.session.as_ref().map_or(0, |session| self.dispatch.backlog(session));
        if TurnKind::of(&job).waits_for_model {
            turns += outage::count_at(self.journal, &job.event.address, max_backlog as u32).await?;
        }
        if turns + self.queues.outbox.len(&job.event.address) >= max_backlog {
            return Err(SubmitError::Busy);
        }
        batch.accept(job, Vec::new());
        match (self.journal.commit(batch).await, claim) {
            // The same call has come twice at once.
            (Err(conflict @ StoreError::Conflict(_)), Some(claim)) => {
                Ok(claim.holder(self.journal).await?.ok_or(conflict)?)
            }
            (result, _) => Ok(result.map(|()| id)?),
        }
    }
}
