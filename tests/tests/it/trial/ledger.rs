//! What was said and seen during a trial, and when.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use claw_llm::stand_in::Reply;
use tokio::time::Instant;

/// The word that names a message: its chat, and its place there from 0.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Tag {
    pub(super) chat: i64,
    pub(super) number: u32,
}

/// One message of the load.
pub(super) struct Said {
    /// The platform's.
    pub(super) id: i64,
    pub(super) at: Instant,
    /// Whether the agent is to answer it with a question.
    pub(super) asks: bool,
    /// When each answer reached the platform.
    pub(super) answers: Vec<Instant>,
    /// What the agent said of each decision on its question.
    pub(super) decisions: Vec<String>,
    /// How many of the model's calls for it were made to fail.
    pub(super) mishaps: u32,
}

#[derive(Default)]
pub(super) struct Entries {
    pub(super) said: BTreeMap<Tag, Said>,
    /// Whose answers reached the platform, in that order.
    pub(super) answered: Vec<Tag>,
    /// From each beat's first call of the model to the end of its last.
    pub(super) beats: Vec<Range<Instant>>,
    /// What the platform was sent that nothing called for.
    pub(super) strays: Vec<String>,
    /// The conversations that the model was shown with a message missing, repeated or misplaced.
    pub(super) garbled: Vec<String>,
    /// What the model is to give in place of its next answers.
    pub(super) mishaps: Vec<Reply>,
}

/// Its clones are one ledger.
#[derive(Clone, Default)]
pub(super) struct Ledger(Arc<Mutex<Entries>>);

impl Tag {
    /// Reads the first tag in `text`.
    pub(super) fn find(text: &str) -> Option<Self> {
        text.split(|it: char| !it.is_ascii_alphanumeric()).find_map(|word| {
            let (chat, number) = word.strip_prefix('c')?.split_once('n')?;
            Some(Self { chat: chat.parse().ok()?, number: number.parse().ok()? })
        })
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "c{}n{}", self.chat, self.number)
    }
}

impl Said {
    pub(super) fn new(id: i64, asks: bool) -> Self {
        let (answers, decisions) = Default::default();
        Self { id, at: Instant::now(), asks, answers, decisions, mishaps: 0 }
    }
}

impl Ledger {
    pub(super) fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap()
    }
}

impl Entries {
    pub(super) fn has_answered_all_before(&self, time: Instant) -> bool {
        self.said.values().all(|said| said.at > time || !said.answers.is_empty())
    }

    pub(super) fn has_decided_all(&self) -> bool {
        self.said.values().all(|said| !said.asks || !said.decisions.is_empty())
    }

    /// Returns the longest wait for an answer among those that ended `during` that time.
    pub(super) fn longest_wait(&self, during: &Range<Instant>) -> Duration {
        longest(self.said.values().filter_map(|said| Some(said.at..*said.answers.first()?)), during)
    }

    /// Returns the longest pause between two beats among those that ended `during` that time.
    pub(super) fn longest_pause(&self, during: &Range<Instant>) -> Duration {
        longest(self.beats.windows(2).map(|pair| pair[0].end..pair[1].start), during)
    }
}

fn longest(spans: impl Iterator<Item = Range<Instant>>, during: &Range<Instant>) -> Duration {
    let spans = spans.filter(|span| during.contains(&span.end));
    spans.map(|span| span.end - span.start).max().unwrap_or_default()
}
