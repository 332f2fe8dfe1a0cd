//! `review: true`: all that a turn says is held as one *draft*, until a person sends, edits or drops it.
//!
//! The words are in the turn's held parts. A document says that the draft is open and takes the decision, and a timer
//! has that carried out in the conversation's lane.

use std::time::Duration;

use claw_protocol::{Address, AgentId, Media, Segment, Sender, readable};
use claw_store::{Batch, Document, Fate, Id, Part, Record, Store, StoreError, Timer};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{clock::later, context::TurnContext, journal::Journal};

const PREFIX: &str = "draft:";
/// The most drafts that are listed. Those behind them are listed once these are decided.
pub const MAX_LISTED: u32 = 1000;
/// The most bytes in an edited text.
pub const MAX_TEXT_BYTES: usize = 64 << 10;

/// A reply that waits for review.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HeldDraft {
    /// The id of the request that it answers.
    pub id: Id,
    /// The chat that it is for.
    pub address: Address,
    /// The agent that wrote it.
    pub agent: Option<AgentId>,
    /// Who began its turn.
    pub sender: Sender,
    /// What began its turn.
    pub asked: String,
    /// Its words. An empty line stands between two messages.
    pub text: String,
    /// The names of its files and pictures. They go with it, whether or not it is edited.
    pub files: Vec<String>,
    /// When it expires.
    pub expires_at: Timestamp,
}

/// What is to become of a draft.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// It is sent as it is.
    Send,
    /// This text is sent in place of its words.
    Edit(String),
    /// It is not sent.
    Drop,
}

/// Why a draft could not be decided on.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum DraftError {
    /// No such draft waits: it never did, it has been decided on, or it has expired.
    #[error("no draft `{0}` is waiting for review")]
    NotWaiting(Id),
    /// The edited text is blank.
    #[error("the text is empty; to send nothing, drop the draft")]
    Empty,
    /// The edited text is too long.
    #[error("the text is longer than {MAX_TEXT_BYTES} bytes")]
    TooLong,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The document of an open draft. This is stored, so its names must not change.
#[derive(Deserialize, Serialize)]
pub(crate) struct OpenDraft {
    pub(crate) id: Id,
    pub(crate) address: Address,
    pub(crate) expires_at: Timestamp,
    /// Whether the admins have been told of it.
    pub(crate) is_announced: bool,
    /// What was decided, and by whom.
    pub(crate) decision: Option<(Decision, String)>,
    #[serde(skip)]
    version: u64,
}

/// The data of a draft's timer.
#[derive(Deserialize, Serialize)]
pub(crate) struct DraftTimer {
    pub(crate) draft: Id,
}

/// Returns the drafts that wait for a decision, oldest first. A draft waits from the end of its turn on.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn list(store: &dyn Store, now: Timestamp) -> Result<Vec<HeldDraft>, StoreError> {
    let mut drafts = Vec::new();
    for document in store.documents(PREFIX, MAX_LISTED).await? {
        let open = OpenDraft::of(&document)?;
        drafts.extend(open.record_if_waiting(store, now).await?.map(|record| open.show(&record)));
    }
    Ok(drafts)
}

/// Records `decision` on the draft `id`. `by` names the reviewer in `claw why`.
///
/// A running engine carries it out after its next [`scan`](crate::Engine::scan).
///
/// # Errors
///
/// Fails, and changes nothing, as the variants of [`DraftError`] say.
pub async fn decide(
    store: &dyn Store,
    id: Id,
    decision: Decision,
    by: &str,
    now: Timestamp,
) -> Result<(), DraftError> {
    loop {
        let mut batch = Batch::default();
        let open = OpenDraft::read(store, id).await?.ok_or(DraftError::NotWaiting(id))?;
        open.decide(store, decision.clone(), by, now, &mut batch).await?;
        match store.commit(batch.into()).await {
            // It was announced or decided on meanwhile.
            Err(StoreError::Conflict(_)) => {}
            result => return Ok(result.map(drop)?),
        }
    }
}

/// Adds to `batch` that the turn has a draft.
pub(crate) fn hold(turn: TurnContext<'_>, batch: &mut Batch) {
    let now = turn.journal.now();
    let ttl = Duration::from_secs(turn.account.policy.review_ttl_s.into());
    let open = OpenDraft {
        id: turn.job.id,
        address: turn.address().clone(),
        expires_at: later(now, ttl),
        is_announced: false,
        decision: None,
        version: 0,
    };
    batch.delete(key(open.id));
    open.save(now, batch);
}

/// Returns the ids of the open drafts in the chat at `address` and its threads.
pub(crate) async fn in_chat(journal: &Journal, address: &Address) -> Result<Vec<Id>, StoreError> {
    let mut ids = Vec::new();
    for document in journal.read(|store| store.documents(PREFIX, u32::MAX)).await? {
        let open = OpenDraft::of(&document)?;
        ids.extend(open.address.is_same_chat(address).then_some(open.id));
    }
    Ok(ids)
}

/// Adds to `batch` the removal of the document and the timer of the draft `id`.
pub(crate) fn remove(id: Id, batch: &mut Batch) {
    batch.delete(key(id));
    batch.clear_timer(key(id));
}

pub(crate) fn held_parts(record: &Record) -> impl Iterator<Item = &Part> {
    record.parts.iter().filter(|part| part.fate == Fate::Held)
}

/// Returns the words of the held parts, without the mention with which the gateway may have begun them.
pub(crate) fn text_of(record: &Record) -> String {
    let words_of = |part: &Part| {
        let answered = part.draft.answers.as_ref();
        let segments = match part.draft.segments.split_first() {
            Some((Segment::Mention { user, .. }, rest)) if Some(user) == answered => rest,
            _ => &part.draft.segments,
        };
        let words = segments.iter().map(|segment| match segment {
            Segment::Media(media) => media.transcript.clone().unwrap_or_default(),
            segment => readable([segment]),
        });
        words.collect::<String>().trim().to_owned()
    };
    let texts: Vec<_> = held_parts(record).map(words_of).filter(|text| !text.is_empty()).collect();
    texts.join("\n\n")
}

/// Returns the files of the held parts. A recording of the agent's words is none, since an edit replaces those.
pub(crate) fn files_of(record: &Record) -> impl Iterator<Item = &Media> {
    held_parts(record).flat_map(|part| &part.draft.segments).filter_map(|segment| match segment {
        Segment::Media(media) if media.transcript.is_none() => Some(media),
        _ => None,
    })
}

impl OpenDraft {
    pub(crate) async fn read(store: &dyn Store, id: Id) -> Result<Option<Self>, StoreError> {
        store.document(&key(id)).await?.as_ref().map(Self::of).transpose()
    }

    /// Adds `decision` to `batch`. The commit is a conflict if the draft has changed since it was read.
    pub(crate) async fn decide(
        mut self,
        store: &dyn Store,
        decision: Decision,
        by: &str,
        now: Timestamp,
        batch: &mut Batch,
    ) -> Result<(), DraftError> {
        let record =
            self.record_if_waiting(store, now).await?.ok_or(DraftError::NotWaiting(self.id))?;
        let decision = match decision {
            Decision::Edit(text) if text.trim().is_empty() => return Err(DraftError::Empty),
            Decision::Edit(text) if text.len() > MAX_TEXT_BYTES => return Err(DraftError::TooLong),
            Decision::Edit(text) if text.trim() == text_of(&record) => Decision::Send,
            decision => decision,
        };
        self.decision = Some((decision, by.to_owned()));
        self.save(now, batch);
        Ok(())
    }

    /// Adds to `batch` the document as it is now, and has its timer fire at `due`.
    pub(crate) fn save(&self, due: Timestamp, batch: &mut Batch) {
        batch.put(Document { key: key(self.id), value: json!(self), version: self.version });
        batch.set_timer(Timer {
            key: key(self.id),
            due,
            data: json!(DraftTimer { draft: self.id }),
        });
    }

    pub(crate) fn show(&self, record: &Record) -> HeldDraft {
        let job = &record.job;
        let asked = match &job.followup {
            Some(followup) => format!("[{}]", followup.cause.as_str()),
            None => job.event.message().map(|message| message.text()).unwrap_or_default(),
        };
        HeldDraft {
            id: self.id,
            address: self.address.clone(),
            agent: job.agent.clone(),
            sender: job.event.sender.clone(),
            asked,
            text: text_of(record),
            files: files_of(record).map(|media| media.name.clone()).collect(),
            expires_at: self.expires_at,
        }
    }

    fn of(document: &Document) -> Result<Self, StoreError> {
        Ok(Self { version: document.version, ..document.parse()? })
    }

    async fn record_if_waiting(
        &self,
        store: &dyn Store,
        now: Timestamp,
    ) -> Result<Option<Record>, StoreError> {
        if self.decision.is_some() || now >= self.expires_at {
            return Ok(None);
        }
        Ok(store.record(self.id).await?.filter(Record::is_concluded))
    }
}

fn key(id: Id) -> String {
    format!("{PREFIX}{id}")
}
