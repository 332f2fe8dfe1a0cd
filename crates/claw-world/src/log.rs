//! The record of beats.

use claw_protocol::AgentId;
use claw_store::{Batch, Document, Id, Store, StoreError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How many lines of the log are kept. At the default settings, they cover several days.
const MAX_LINES: u32 = 5000;

/// How a [`Beat`] ended.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BeatOutcome {
    /// The agent used a tool, or one of its acts was settled.
    Acted,
    /// The model answered, and did nothing.
    Idle,
    /// The agent is in a `wait`. No model was called.
    Waiting,
    /// The previous beat was still running.
    SkippedOverlap,
    /// There were no calls or tokens to spend.
    Budget,
    /// The model or the store failed.
    Failed,
}

/// One line of a world's log. A *beat* is a turn that the agent takes by itself, at a fixed interval.
///
/// Consecutive beats that made no model call and ended in the same way share one line.
#[doc(alias = "tick")]
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Beat {
    /// When the beat began. If the line covers several beats, this is when the first one began.
    pub at: Timestamp,
    /// How the beat ended.
    pub outcome: BeatOutcome,
    /// How many beats the line stands for.
    pub count: u32,
    /// The model calls that it made.
    pub calls: u32,
    /// The tokens that those calls used, as far as the provider reported them.
    pub tokens: u64,
    /// The request id of the beat's turn, if it had one. `claw why` explains it.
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
    /// Returns a beat that has made no model call.
    pub(crate) fn new(at: Timestamp, outcome: BeatOutcome, detail: impl Into<String>) -> Self {
        Self { at, outcome, count: 1, calls: 0, tokens: 0, request: None, detail: detail.into() }
    }
}

/// Returns the last `limit` lines of an agent's log, oldest first.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn log(store: &dyn Store, agent: &AgentId, limit: u32) -> Result<Vec<Beat>, StoreError> {
    let newest_first = store.documents(&prefix(agent), limit).await?;
    newest_first.iter().rev().map(Document::parse).collect()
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
            _ => {
                // Keys count down in time, so that the newest lines sort first.
                let countdown = i64::MAX - id.time().as_millisecond();
                let key = format!("{}{countdown:016x}:{id}", prefix(agent));
                (key, 0, beat)
            }
        };
        let document = Document::new(key, &beat, version)?;
        let mut batch = Batch::default();
        batch.put(document.clone());
        self.last = Some((document, beat));
        Ok(batch)
    }
}

/// Returns the batch that deletes the lines beyond the newest [`MAX_LINES`].
pub(crate) async fn prune(store: &dyn Store, agent: &AgentId) -> Result<Batch, StoreError> {
    let mut batch = Batch::default();
    let lines = store.documents(&prefix(agent), 4 * MAX_LINES).await?;
    for line in lines.into_iter().skip(MAX_LINES as usize) {
        batch.delete(line.key);
    }
    Ok(batch)
}

fn prefix(agent: &AgentId) -> String {
    format!("beat:{agent}:")
}
