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

/// A shared handle to the [`Entries`] of one trial.
#[derive(Clone, Default)]
pub(super) struct Ledger(Arc<Mutex<Entries>>);

/// What the load, the platforms and the model have written down.
#[derive(Default)]
pub(super) struct Entries {
    pub(super) messages: BTreeMap<Tag, UserMessage>,
    /// The messages whose answers reached the platform, in the order of those answers.
    pub(super) answered: Vec<Tag>,
    /// For each beat of the world, the time from its first model call to the end of its last.
    pub(super) beats: Vec<Range<Instant>>,
    /// The bot's posts that answer no message.
    pub(super) unexpected_posts: Vec<String>,
    /// The conversations that the model was shown with a message missing, repeated or misplaced.
    pub(super) garbled: Vec<String>,
    /// The failures that the model is to give in place of its next answers.
    pub(super) pending_failures: Vec<Reply>,
    /// Whether the model of the agent in [`outages`](super::outages) is out of credit.
    pub(super) is_model_out: bool,
    /// The bot's posts in each chat that belongs to a scenario. The load leaves these chats alone.
    pub(super) scenario_posts: BTreeMap<i64, Vec<ScenarioPost>>,
    /// The model requests that had a secret in them.
    pub(super) requests_with_secrets: Vec<ModelRequest>,
}

pub(super) struct ScenarioPost {
    pub(super) id: i64,
    pub(super) at: Instant,
    pub(super) text: String,
}

pub(super) struct ModelRequest {
    pub(super) at: Instant,
    pub(super) is_for_notes: bool,
    pub(super) text: String,
}

/// The word that identifies a message in its text and in its answer's, such as `c300001n7`.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Tag {
    pub(super) chat: i64,
    /// The message's position in its chat, counting from zero.
    pub(super) number: u32,
}

/// One message of the load.
pub(super) struct UserMessage {
    /// The id that the platform gave it.
    pub(super) id: i64,
    pub(super) sent_at: Instant,
    /// Whether the agent is to answer it with a question.
    pub(super) wants_question: bool,
    /// When each answer reached the platform.
    pub(super) answers: Vec<Instant>,
    /// What the agent said about each decision on its question.
    pub(super) decisions: Vec<String>,
    /// How many of the model calls for it were made to fail.
    pub(super) failures: u32,
}

impl Ledger {
    pub(super) fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap()
    }
}

impl Entries {
    pub(super) fn has_answered_all_before(&self, time: Instant) -> bool {
        self.messages.values().all(|message| message.sent_at > time || !message.answers.is_empty())
    }

    pub(super) fn has_decided_all(&self) -> bool {
        let mut questions = self.messages.values().filter(|message| message.wants_question);
        questions.all(|message| !message.decisions.is_empty())
    }

    pub(super) fn unanswered(&self) -> impl Iterator<Item = &UserMessage> {
        self.messages.values().filter(|message| message.answers.is_empty())
    }

    /// Returns the texts of the bot's posts in a scenario's chat, in order.
    pub(super) fn texts_in(&self, chat: i64) -> impl Iterator<Item = &String> {
        self.scenario_posts[&chat].iter().map(|post| &post.text)
    }

    pub(super) fn requests_with(&self, words: &str) -> impl Iterator<Item = &ModelRequest> {
        self.requests_with_secrets.iter().filter(move |request| request.text.contains(words))
    }

    /// Returns the longest wait for an answer among those that ended within `period`.
    pub(super) fn longest_wait(&self, period: &Range<Instant>) -> Duration {
        let wait = |message: &UserMessage| Some(message.sent_at..*message.answers.first()?);
        longest(self.messages.values().filter_map(wait), period)
    }

    /// Returns the longest pause between two beats among those that ended within `period`.
    pub(super) fn longest_pause(&self, period: &Range<Instant>) -> Duration {
        longest(self.beats.windows(2).map(|pair| pair[0].end..pair[1].start), period)
    }
}

impl Tag {
    /// Reads the first tag in `text`.
    pub(super) fn find(text: &str) -> Option<Self> {
        text.split(|character: char| !character.is_ascii_alphanumeric()).find_map(|word| {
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

impl UserMessage {
    pub(super) fn new(id: i64, wants_question: bool) -> Self {
        Self {
            id,
            sent_at: Instant::now(),
            wants_question,
            answers: Vec::new(),
            decisions: Vec::new(),
            failures: 0,
        }
    }
}

fn longest(spans: impl Iterator<Item = Range<Instant>>, period: &Range<Instant>) -> Duration {
    let spans = spans.filter(|span| period.contains(&span.end));
    spans.map(|span| span.end - span.start).max().unwrap_or_default()
}
