//! The record of beats.

use claw_protocol::AgentId;
use claw_store::{Batch, Document, Id, Store, StoreError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How many lines are kept: some days' worth at the default settings.
const KEPT: u32 = 5000;

/// What came of a beat.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BeatOutcome {
    /// The agent used a tool, or an act of its was settled.
    Acted,
    /// The model answered, and did nothing.
    Idle,
    /// The agent is in a `wait`. No model was called.
    Waiting,
    /// The beat before was still running.
    SkippedOverlap,
    /// There were no calls or tokens to spend.
    Budget,
    /// The model or the store failed.
    Failed,
}

/// One line of the log: a beat, or a run of beats that cost nothing and had the same outcome.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Beat {
    /// When it, or the first of them, began.
    pub at: Timestamp,
    /// What came of it.
    pub outcome: BeatOutcome,
    /// How many beats the line stands for.
    pub count: u32,
    /// The model calls that it made.
    pub calls: u32,
    /// The tokens that those used, as far as the provider said.
    pub tokens: u64,
    /// The turn, which `claw why` explains, if there was one.
    pub request: Option<Id>,
    /// The tools that it used, or what went wrong.
    pub detail: String,
}

/// Writes one agent's log.
#[derive(Default)]
pub(crate) struct Writer {
    last: Option<(Document, Beat)>,
}

impl BeatOutcome {
    /// Returns the word that the log and the metrics use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Acted => "acted",
            Self::Idle => "idle",
            Self::Waiting => "waiting",
            Self::SkippedOverlap => "skipped_overlap",
            Self::Budget => "budget",
            Self::Failed => "failed",
        }
    }
}

impl Beat {
    pub(crate) fn free(at: Timestamp, outcome: BeatOutcome, detail: impl Into<String>) -> Self {
        Self { at, outcome, count: 1, calls: 0, tokens: 0, request: None, detail: detail.into() }
    }
}

/// Returns the last `limit` lines of an agent's log, oldest first.
pub async fn log(store: &dyn Store, agent: &AgentId, limit: u32) -> Result<Vec<Beat>, StoreError> {
    store.documents(&prefix(agent), limit).await?.iter().rev().map(Document::parse).collect()
}

impl Writer {
    /// Returns the batch that adds `beat`. If it does not commit, the writer must be replaced.
    pub(crate) fn add(&mut self, agent: &AgentId, id: Id, beat: Beat) -> Result<Batch, StoreError> {
        let (key, version, beat) = match self.last.take() {
            Some((document, last))
                if beat == Beat { at: beat.at, count: 1, ..last.clone() } && beat.calls == 0 =>
            {
                (document.key, document.version + 1, Beat { count: last.count + 1, ..last })
            }
            // Keys count down in time, so that the newest lines are the first ones.
            _ => (
                format!("{}{:016x}:{id}", prefix(agent), i64::MAX - id.time().as_millisecond()),
                0,
                beat,
            ),
        };
        let (document, mut batch) = (Document::new(key, &beat, version)?, Batch::default());
        batch.put(document.clone());
        self.last = Some((document, beat));
        Ok(batch)
    }
}

/// Returns the batch that deletes the lines which are no longer kept.
pub(crate) async fn prune(store: &dyn Store, agent: &AgentId) -> Result<Batch, StoreError> {
    let mut batch = Batch::default();
    store
        .documents(&prefix(agent), 4 * KEPT)
        .await?
        .into_iter()
        .skip(KEPT as usize)
        .for_each(|line| batch.delete(line.key));
    Ok(batch)
}

fn prefix(agent: &AgentId) -> String {
    format!("beat:{agent}:")
}
