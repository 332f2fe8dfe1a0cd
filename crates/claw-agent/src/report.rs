//! What an engine tells whoever runs it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use claw_binding::anchor::Level;
use claw_llm::Attempt;
use claw_protocol::{
    AccountId, AgentId,
    adapter::{BadInput, Link},
};
use claw_store::Settled;
use jiff::Timestamp;
use serde::Serialize;

/// A function that is called with each [`Report`]. It runs on the path of a message, so it must be quick.
pub(crate) type Observer = Arc<dyn Fn(Report<'_>) + Send + Sync>;

/// Something worth counting.
#[non_exhaustive]
pub enum Report<'a> {
    /// An event got its outcome, this long after it was stored.
    Settled(&'a Settled, Duration),
    /// An agent's model answered or failed.
    Model(&'a AgentId, &'a Attempt<'a>),
    /// It was found out, at this level, which message a message is about.
    Anchor(Level),
    /// An adapter could not use what its platform sent.
    BadInput(&'a AccountId, BadInput),
}

/// How an engine is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// Why the store's last call failed, if it did.
    pub store_error: Option<String>,
    /// Each account's connection.
    pub accounts: BTreeMap<AccountId, Link>,
    /// What is wrong with memory, by the agent and the part of it that last failed, and with each knowledge folder.
    /// Messages are answered meanwhile.
    pub memory_errors: BTreeMap<String, String>,
    /// Each configured model, as this node's last call found it.
    pub models: BTreeMap<String, ModelHealth>,
    /// How many turns wait in the store for a model, on all nodes together. They do not count as pending.
    pub waiting_for_model: u64,
    /// The nodes of the deployment, this one first. An account is up if any of them has its connection.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeHealth>,
    /// The same as [`Engine::pending`](crate::Engine::pending).
    pub pending: usize,
    /// How many jobs and parts this node has left in the store, because only a newer release can do them.
    pub left_for_newer: usize,
    /// What else is wrong, a sentence each: a recent panic, a damaged store, an agent that fails every turn or
    /// waits for its models, or a platform that has stopped answering.
    pub problems: Vec<String>,
}

/// How one model is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelHealth {
    /// What its last call has shown.
    pub state: ModelState,
    /// Since when its calls have shown that.
    pub since: Option<Timestamp>,
    /// The last call's error, unless it is up.
    pub error: Option<String>,
}

/// What the last call of a model has shown.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(into = "&'static str")]
#[non_exhaustive]
pub enum ModelState {
    /// It has not been called since the start.
    Untried,
    /// It answers.
    Up,
    /// It cannot be reached, or its server fails.
    Down,
    /// It has had too many requests.
    Limited,
    /// Its account has no credit left.
    OutOfCredit,
    /// Its key, URL or name is refused.
    Misconfigured,
}

/// One node of a deployment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeHealth {
    /// Its name.
    pub name: String,
    /// Whether it is the one that reports.
    pub is_this: bool,
    /// Whether it is shutting down.
    pub is_stopping: bool,
    /// The release that it runs.
    pub version: String,
    /// The accounts that it has a connection for.
    pub accounts: Vec<AccountId>,
}

/// Gives the word that health and metrics use.
impl From<ModelState> for &'static str {
    fn from(state: ModelState) -> Self {
        match state {
            ModelState::Untried => "untried",
            ModelState::Up => "up",
            ModelState::Down => "down",
            ModelState::Limited => "limited",
            ModelState::OutOfCredit => "out_of_credit",
            ModelState::Misconfigured => "misconfigured",
        }
    }
}

impl Health {
    /// Returns whether the store works, every account is connected, and there are no [`problems`](Self::problems).
    pub fn is_good(&self) -> bool {
        let all_connected = self.accounts.values().all(|link| *link == Link::Up);
        self.store_error.is_none() && all_connected && self.problems.is_empty()
    }
}
