//! Why a message was, or was not, answered.

use std::{collections::HashSet, sync::Arc};

use claw_protocol::{AccountId, AgentId, Chat, MessageId, Payload, Sender};
use jiff::Timestamp;
use serde::Serialize;

use crate::{Action, Batch, Fate, Id, Record, SessionKey, Step, Store, StoreError, Verdict};

/// The search for related records stops at this many. It is also the most that a store returns for one message id.
const MAX_RELATED: usize = 200;

/// A [`Record`] as `claw why` shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The id that logs and notices show.
    pub request_id: Id,
    /// `message`, `reaction`, `withdrawal`, `edit`, the kind of a notice, such as `poke`, or the cause of a followup, such as
    /// `decision`. It is `unknown` if only a newer release knows it.
    pub kind: &'static str,
    /// What a newer release calls its kind, if that is `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// The id of the message itself, of the message that was reacted to, or of the message that led to the followup.
    pub message_id: MessageId,
    /// The account that received it.
    pub account: AccountId,
    /// The chat that it was in.
    pub chat: Chat,
    /// Who sent it.
    pub sender: Sender,
    /// What it said.
    pub text: String,
    /// When it was sent, by the platform's clock.
    pub sent_at: Timestamp,
    /// When it was stored.
    pub received_at: Timestamp,
    /// Its outcome, and the reason.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The agent that it was routed to.
    pub agent: Option<AgentId>,
    /// The conversation that it entered.
    pub session: Option<SessionKey>,
    /// The message that it was taken to be about.
    pub anchor: Option<Anchoring>,
    /// What was done, including the delivery status of each part.
    pub steps: Vec<Step>,
    /// The records that followed from it: reactions to it and to its reply, and the followups that it led to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Explanation>,
}

/// The earlier message that a message was taken to be about.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Anchoring {
    /// How that was decided: `explicit`, `inferred` or `fallback`.
    pub level: String,
    /// The id of the earlier message.
    pub message_id: String,
}

/// Returns the records that `id` names. It is tried as a request id first, and then as the id of a received or sent message.
///
/// # Errors
///
/// Fails if the store cannot be read. An unknown id gives an empty list.
pub async fn find(store: &dyn Store, id: &str) -> Result<Vec<Record>, StoreError> {
    if let Ok(request) = id.parse()
        && let Some(record) = store.record(request).await?
    {
        return Ok(vec![record]);
    }
    let id = MessageId::from(id);
    let mut records = store.records_of(&id).await?;
    if !records.iter().any(is_message) {
        for part in store.parts_sent_as(&id).await? {
            records.extend(store.record(part.key.request).await?);
        }
        records.sort_by_key(|record| record.job.id);
    }
    Ok(records)
}

/// Explains the message or request `id`, once for each account and chat that saw it.
///
/// # Errors
///
/// Fails if the store cannot be read. An unknown id gives an empty list.
pub async fn explain(store: &dyn Store, id: &str) -> Result<Vec<Explanation>, StoreError> {
    let mut explanations = Vec::new();
    let mut shown = HashSet::new();
    for record in find(store, id).await? {
        if !shown.insert(record.job.id) {
            continue;
        }
        let (mut records, is_truncated) = with_related(store, record, &mut shown).await?;
        records.sort_by_key(|record| record.job.id);
        let mut explained = records.into_iter().map(Explanation::from);
        let Some(mut first) = explained.next() else { continue };
        if is_truncated {
            let note = format!(
                "{MAX_RELATED} or more records share its message ids, so some may not be shown"
            );
            add_note(&mut first.steps, note);
        }
        explanations.push(Explanation { related: explained.collect(), ..first });
    }
    Ok(explanations)
}

/// Returns `record` with the reactions and followups that it led to, and whether the search stopped at its limit.
///
/// Records whose ids are in `shown` are skipped, and those that are found are added to it.
async fn with_related(
    store: &dyn Store,
    record: Record,
    shown: &mut HashSet<Id>,
) -> Result<(Vec<Record>, bool), StoreError> {
    let mut found = vec![record];
    let mut searched_messages = HashSet::new();
    let mut next = 0;
    let mut is_truncated = false;
    // The turn after a decision can ask another question, so each record that is found is searched too.
    while next < found.len() && found.len() < MAX_RELATED {
        let current = &found[next];
        let current_id = current.job.id;
        let event = Arc::clone(&current.job.event);
        let sent = current.parts.iter().filter_map(|part| part.fate.message_id());
        let mut messages: Vec<_> = sent.chain([event.message_id()]).cloned().collect();
        messages.retain(|id| searched_messages.insert(id.clone()));
        for message in messages {
            let candidates = store.records_of(&message).await?;
            is_truncated |= candidates.len() >= MAX_RELATED;
            let in_this_chat = event.address.message(message.clone());
            for candidate in candidates {
                let job = &candidate.job;
                let is_same_chat = job.event.address.message(message.clone()) == in_this_chat;
                let is_child =
                    job.followup.as_ref().is_some_and(|followup| followup.parent == current_id);
                let is_related =
                    job.id > current_id && !is_message(&candidate) && (is_same_chat || is_child);
                if is_related && shown.insert(job.id) {
                    found.push(candidate);
                }
            }
        }
        next += 1;
    }
    is_truncated |= next < found.len();
    Ok((found, is_truncated))
}

fn is_message(record: &Record) -> bool {
    let job = &record.job;
    job.followup.is_none() && job.unknown.is_none() && job.event.message().is_some()
}

/// Returns a note for each thing in `record` that only a newer release knows, saying whether work waits for that release.
fn notes_on_unknown(record: &Record) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(name) = &record.job.unknown {
        let waits = if record.verdict.is_none() { ", so it waits for one" } else { "" };
        notes.push(format!("its kind is `{name}`, which only a newer release knows{waits}"));
    }
    for part in record.parts.iter().filter(|part| part.fate.is_open()) {
        let name = match &part.fate {
            Fate::Unknown { name, .. } => Some(name),
            _ => part.unknown.as_ref(),
        };
        if let Some(name) = name {
            let number = part.number;
            notes.push(format!("part {number} waits for a newer release, which knows `{name}`"));
        }
    }
    notes
}

/// Returns the name of an event's kind, and what a person would read in it.
fn kind_and_text(payload: &Payload) -> (&'static str, String) {
    match payload {
        Payload::Message(message) => ("message", message.text()),
        Payload::Reaction(reaction) if reaction.removed => {
            ("reaction", format!("{} (removed)", reaction.emoji))
        }
        Payload::Reaction(reaction) => ("reaction", reaction.emoji.to_string()),
        Payload::Withdrawal(_) => ("withdrawal", String::new()),
        Payload::Edit(message) => ("edit", message.text()),
        Payload::Notice(notice) => (notice.kind.as_str(), notice.text.clone()),
        _ => ("unknown", String::new()),
    }
}

/// Appends a note that has the time of the last step.
fn add_note(steps: &mut Vec<Step>, text: String) {
    steps.extend(steps.last().map(|last| Step::new(last.at, Action::Note { text })));
}

impl From<Record> for Explanation {
    fn from(record: Record) -> Self {
        let verdict = record.outcome();
        let notes = notes_on_unknown(&record);
        let Record { job, steps, parts, .. } = record;
        let stored_bytes = |step| serde_json::to_string(step).map_or(0, |line| line.len() + 1);
        let is_full = steps.iter().map(stored_bytes).sum::<usize>() >= Batch::MAX_TRACE_BYTES;
        // The store leaves out the `received` step when the id already holds its time.
        let has_received = steps.iter().any(|step| step.action == Action::Received);
        let received = (!has_received).then(|| Step::new(job.received_at(), Action::Received));
        let parts = parts.into_iter().map(|part| {
            let action = Action::Part {
                number: part.number,
                of: part.of,
                text: part.draft.text(),
                fate: part.fate,
            };
            Step { at: part.since, node: part.node, action }
        });
        let steps = steps.into_iter().filter(|step| !matches!(step.action, Action::Request { .. }));
        let mut steps: Vec<_> = received.into_iter().chain(steps).chain(parts).collect();
        steps.sort_by_key(|step| step.at.as_millisecond());
        for note in notes {
            add_note(&mut steps, note);
        }
        if is_full {
            add_note(
                &mut steps,
                "the record is full, so steps before its end may be missing".into(),
            );
        }
        let anchor = steps.iter().find_map(|step| match &step.action {
            Action::Anchored { level, message_id, .. } => {
                Some(Anchoring { level: level.clone(), message_id: message_id.clone() })
            }
            _ => None,
        });
        let (kind, text) = match &job.followup {
            Some(followup) => (followup.cause.as_str(), followup.text.clone()),
            None if job.unknown.is_some() => ("unknown", String::new()),
            None => kind_and_text(&job.event.payload),
        };
        Self {
            request_id: job.id,
            kind,
            unknown: job.unknown.clone(),
            message_id: job.event.message_id().clone(),
            account: job.event.address.account.clone(),
            chat: job.event.address.chat.clone(),
            sender: job.event.sender.clone(),
            text,
            sent_at: if job.followup.is_some() { job.received_at() } else { job.event.at },
            received_at: job.received_at(),
            verdict,
            agent: job.agent,
            session: job.session,
            anchor,
            steps,
            related: Vec::new(),
        }
    }
}
