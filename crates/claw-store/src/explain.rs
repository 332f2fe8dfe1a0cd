//! Why a message was, or was not, answered.

use std::{collections::HashSet, sync::Arc};

use claw_protocol::{AccountId, AgentId, Chat, MessageId, Sender};
use jiff::Timestamp;
use serde::Serialize;

use crate::{Action, Batch, Fate, Id, Record, SessionKey, Step, Store, StoreError, Verdict};

/// Past this many related records, no more are looked for. It is also the most that a store finds for one message id.
const MAX_RELATED: usize = 200;

/// A [`Record`] as `claw why` shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The id that logs and notices show.
    pub request_id: Id,
    /// `message`, `reaction`, or the cause of a followup, such as `decision`. It is `unknown` if only a newer release knows it.
    pub kind: &'static str,
    /// What a newer release calls its kind, if that is `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// The message that it is, is on, or goes back to.
    pub message_id: MessageId,
    /// The account that heard it.
    pub account: AccountId,
    /// The chat that it was in.
    pub chat: Chat,
    /// Who sent it.
    pub sender: Sender,
    /// What it said.
    pub text: String,
    /// When it was stored.
    pub received_at: Timestamp,
    /// What became of it.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The agent that it was routed to.
    pub agent: Option<AgentId>,
    /// The conversation that it entered.
    pub session: Option<SessionKey>,
    /// The message that it was taken to be about.
    pub anchor: Option<Anchoring>,
    /// What was done, with each part's fate.
    pub steps: Vec<Step>,
    /// What came of it: reactions to it and to its reply, and turns that go back to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Explanation>,
}

/// Which message another one is about.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Anchoring {
    /// `explicit`, `inferred` or `fallback`.
    pub level: String,
    /// That message.
    pub message_id: String,
}

/// Returns the records that `id` names: as a request id, else as a message that was received or sent.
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
pub async fn explain(store: &dyn Store, id: &str) -> Result<Vec<Explanation>, StoreError> {
    let (mut explanations, mut shown) = (Vec::new(), HashSet::new());
    for record in find(store, id).await? {
        if !shown.insert(record.job.id) {
            continue;
        }
        let mut family = vec![record];
        let mut asked = HashSet::new();
        let (mut next, mut is_cut) = (0, false);
        // A decision can ask a question of its own, so those that are found are searched in their turn.
        while let Some(member) = family.get(next).filter(|_| family.len() < MAX_RELATED) {
            let (event, since) = (Arc::clone(&member.job.event), member.job.id);
            let sent = member.parts.iter().filter_map(|part| part.fate.message_id());
            let messages: Vec<_> = sent
                .chain([event.message_id()])
                .filter(|id| asked.insert((*id).clone()))
                .cloned()
                .collect();
            for message in messages {
                let here = |other: &Record| {
                    other.job.event.address.message(message.clone())
                        == event.address.message(message.clone())
                };
                let others = store.records_of(&message).await?.into_iter();
                is_cut |= others.len() >= MAX_RELATED;
                family.extend(others.filter(|it| {
                    it.job.id > since
                        && !is_message(it)
                        && (here(it)
                            || it.job.followup.as_ref().is_some_and(|it| it.parent == since))
                        && shown.insert(it.job.id)
                }));
            }
            next += 1;
        }
        is_cut |= next < family.len();
        family.sort_by_key(|record| record.job.id);
        let mut family = family.into_iter().map(Explanation::from);
        if let Some(mut first) = family.next() {
            if is_cut {
                add_note(
                    &mut first.steps,
                    format!(
                        "{MAX_RELATED} or more records share its message ids, so some may not be shown"
                    ),
                );
            }
            explanations.push(Explanation { related: family.collect(), ..first });
        }
    }
    Ok(explanations)
}

fn is_message(record: &Record) -> bool {
    let job = &record.job;
    job.followup.is_none() && job.unknown.is_none() && job.event.message().is_some()
}

/// Says what in `record` only a newer release knows, and whether work waits for one.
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

fn add_note(steps: &mut Vec<Step>, text: String) {
    steps.extend(steps.last().map(|last| Step::new(last.at, Action::Note { text })));
}

impl From<Record> for Explanation {
    fn from(record: Record) -> Self {
        let verdict = record.outcome();
        let notes = notes_on_unknown(&record);
        let Record { job, steps, parts, .. } = record;
        let stored = |step| serde_json::to_string(step).map_or(0, |line| line.len() + 1);
        let is_full = steps.iter().map(stored).sum::<usize>() >= Batch::MAX_TRACE_BYTES;
        // The store keeps this step only if it says more than the id does.
        let is_kept = steps.iter().any(|step| step.action == Action::Received);
        let received = (!is_kept).then(|| Step::new(job.received_at(), Action::Received));
        let parts = parts.into_iter().map(|part| {
            let action = Action::Part {
                number: part.number,
                of: part.of,
                text: part.draft.text(),
                fate: part.fate,
            };
            Step { at: part.since, node: part.node, action }
        });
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
        let (kind, text) = match (&job.followup, job.event.reaction()) {
            (Some(followup), _) => (followup.cause.as_str(), followup.text.clone()),
            (None, _) if job.unknown.is_some() => ("unknown", String::new()),
            (None, Some(reaction)) => (
                "reaction",
                format!("{}{}", reaction.emoji, if reaction.removed { " (removed)" } else { "" }),
            ),
            (None, None) => {
                ("message", job.event.message().map(|message| message.text()).unwrap_or_default())
            }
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
