//! Asks a model what a past turn asked, and compares the answers. Nothing is sent, run or stored.
//!
//! The request is the stored one, with the agent's persona as it is today. A tool call gets the result that the same
//! call had then.

mod comparison;
mod run;

use std::sync::Arc;

use claw_llm::{Catalog, Model, ModelError};
use claw_protocol::{AgentId, Masker, transcript::Entry};
use claw_store::{Action, Filter, Id, Record, Store, StoreError, records_since};
use jiff::Timestamp;

pub use self::{
    comparison::{Comparison, Ending, Side, Tokens},
    run::Replay,
};
use crate::{
    config::AgentConfig,
    kind::{Destination, TurnKind},
    requests::{self, StoredRequest},
    workspace::Workspace,
};

/// The most entries of one turn that are read from the log.
const MAX_ENTRIES: u32 = 10_000;

/// What past turns are replayed with.
pub struct Replayer<'a> {
    store: &'a dyn Store,
    models: &'a dyn Catalog,
    agents: &'a [AgentConfig],
    masker: &'a Masker,
}

/// Why a turn cannot be replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// It is no finished turn in a chat, or none of its requests is stored.
    #[error(
        "request {0} is no finished turn in a chat that has asked a model, or its requests are erased"
    )]
    NoRequest(Id),
    /// Its agent is no longer in the config, or has no model.
    #[error("the config has no agent `{0}` with a model")]
    NoAgent(AgentId),
    /// The model cannot be used.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The agent's workspace cannot be read.
    #[error("the workspace cannot be read")]
    Workspace(#[from] std::io::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Returns whether [`Replayer::prepare`] takes `record`.
pub fn is_replayable(record: &Record) -> bool {
    record.is_concluded()
        && TurnKind::of(&record.job).destination == Destination::Chat
        && record.steps.iter().any(|step| matches!(step.action, Action::Request { .. }))
}

/// Returns the newest `limit` turns from the time `since` on that can be replayed, oldest first. With `agent`, only its own.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn replayable_since(
    store: &dyn Store,
    since: Timestamp,
    agent: Option<AgentId>,
    limit: usize,
) -> Result<Vec<Record>, StoreError> {
    let mut filter = Filter::default();
    filter.agent = agent;
    records_since(store, filter, since, limit, is_replayable).await
}

impl<'a> Replayer<'a> {
    /// Returns a replayer for the turns in `store`. `masker` keeps secrets out of its results.
    pub fn new(
        store: &'a dyn Store,
        models: &'a dyn Catalog,
        agents: &'a [AgentConfig],
        masker: &'a Masker,
    ) -> Self {
        Self { store, models, agents, masker }
    }

    /// Reads all that a replay of `record` needs. It is for `model`, or else for the one that its agent has today.
    ///
    /// # Errors
    ///
    /// Fails as the variants of [`ReplayError`] say. No model is called.
    pub async fn prepare(
        &self,
        record: &Record,
        model: Option<&str>,
    ) -> Result<Replay, ReplayError> {
        let job = &record.job;
        let no_request = || ReplayError::NoRequest(job.id);
        let session =
            job.session.as_ref().filter(|_| is_replayable(record)).ok_or_else(no_request)?;
        let mut request =
            opening(requests::read(self.store, record).await?).ok_or_else(no_request)?;

        let id = session.agent();
        let no_agent = || ReplayError::NoAgent(id.clone());
        let agent = self.agents.iter().find(|agent| agent.id == id).ok_or_else(no_agent)?;
        let model: Arc<dyn Model> =
            self.models.model(model.or(agent.settings.model.as_deref()).ok_or_else(no_agent)?)?;
        let workspace = Workspace::new(&agent.workspace);
        if let Some(len) = request.identity_len {
            request.system.replace_range(..len, &workspace.character().await?.identity(agent));
        }

        let log = self.store.log(session, request.place.turn_position, MAX_ENTRIES).await?;
        let turn: Vec<Entry> = log
            .into_iter()
            .take_while(|logged| logged.request == job.id)
            .map(|logged| logged.entry)
            .collect();
        let before = Side::recorded(record, &turn, self.models);
        let asked = match &job.followup {
            Some(followup) => followup.text.clone(),
            None => job.event.message().map(|message| message.text()).unwrap_or_default(),
        };
        let masker = self.masker.clone();
        Ok(Replay {
            id: job.id,
            asked,
            request,
            turn,
            before,
            model,
            workspace,
            settings: agent.settings.clone(),
            masker,
        })
    }
}

/// Returns the request from which the turn's last try took its first answer, or else its first request.
fn opening(mut requests: Vec<StoredRequest>) -> Option<StoredRequest> {
    let position = requests.last()?.place.turn_position;
    requests.retain(|request| request.place.turn_position == position);
    let first_round = requests.iter().map(|request| request.place.round).min()?;
    requests.retain(|request| request.place.round == first_round);
    let index = requests.iter().rposition(|request| request.is_answered).unwrap_or(0);
    Some(requests.swap_remove(index))
}
