//! What a [`MemoryStore`](super::MemoryStore) holds, and how a batch changes it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt::Display,
    sync::Arc,
};

use claw_protocol::{Address, Draft, Event, Payload, adapter::LastSeen, transcript::Entry};
use claw_store::{
    Action, Batch, Cause, Change, Document, Id, Inquiry, Job, Logged, Outcome, Part, PartKey,
    Record, Session, SessionKey, Settled, SharedText, Step, StoreError, Timer, Wait,
};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::Offset};

/// How far a platform's clock may be ahead of ours before its times count as wrong.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// All but the memories. A batch is applied to a copy, so the large values are shared between copies.
#[derive(Clone, Default)]
pub(super) struct State {
    pub(super) records: BTreeMap<Id, Arc<Record>>,
    pub(super) chats: HashMap<Address, LastSeen>,
    /// Each session's positions. Its `window` is empty, since the entries are in `logs`.
    pub(super) sessions: HashMap<SessionKey, Session>,
    pub(super) logs: BTreeMap<SessionKey, Arc<Vec<Logged>>>,
    pub(super) inquiries: BTreeMap<Id, Inquiry>,
    pub(super) timers: BTreeMap<String, Timer>,
    pub(super) documents: BTreeMap<String, Document>,
    pub(super) counters: BTreeMap<(Date, String), u64>,
    /// The jobs that are suspended, or have been.
    pub(super) waits: BTreeMap<Id, Wait>,
    pub(super) texts: HashMap<i64, Arc<SharedText>>,
}

impl State {
    /// Returns the state after `batch`, and the events that it settled.
    pub(super) fn after(&self, batch: &Batch) -> Result<(Self, Vec<Settled>), StoreError> {
        let mut next = self.clone();
        let mut touched = BTreeSet::new();
        // A part may come before its event in the batch, and here it is kept inside the event's record.
        let (events, others): (Vec<_>, Vec<_>) =
            batch.changes().iter().partition(|change| matches!(change, Change::Accept(..)));
        for change in events.into_iter().chain(others) {
            next.apply(change)?;
            touched.extend(match change {
                Change::Conclude(id, ..) => Some(*id),
                Change::Post(Part { key, .. }) | Change::Mark(key, ..) => Some(key.request),
                _ => None,
            });
        }
        let settled = touched
            .into_iter()
            .filter(|id| next.is_settled(*id) && !self.is_settled(*id))
            .map(|id| Settled { id, verdict: next.records[&id].outcome() })
            .collect();
        Ok((next, settled))
    }

    /// Returns the id of the record that holds `event` already.
    pub(super) fn find_event(&self, event: &Event) -> Option<Id> {
        let is_same = |other: &Event| {
            other.message_id() == event.message_id()
                && other.key == event.key
                && other.message().is_some() == event.message().is_some()
                && is_same_chat(&other.address, &event.address)
        };
        let mut received = self.jobs().filter(|job| job.followup.is_none());
        received.find(|job| is_same(&job.event)).map(|job| job.id)
    }

    /// Returns every job, oldest first.
    pub(super) fn jobs(&self) -> impl DoubleEndedIterator<Item = &Job> {
        self.records.values().map(|record| &record.job)
    }

    /// Returns the parts that pass `test`, oldest first.
    pub(super) fn parts(&self, test: impl Fn(&Part) -> bool) -> Vec<Part> {
        let all = self.records.values().flat_map(|record| &record.parts);
        let mut parts: Vec<_> = all.filter(|part| test(part)).cloned().collect();
        parts.sort_by_key(|part| part.key.id);
        parts
    }

    /// Deletes up to `limit` old settled records. Once none is left, it also deletes old chats, questions and counters.
    pub(super) fn prune(&mut self, before: Timestamp, limit: usize) -> usize {
        let has_open_question = |id: &Id| {
            let mut open = self.inquiries.values().filter(|inquiry| inquiry.closed.is_none());
            open.any(|inquiry| inquiry.part.request == *id)
        };
        let old = self.records.range(..Id::at(before)).map(|(id, _)| *id);
        let pruned: Vec<_> =
            old.filter(|id| self.is_settled(*id) && !has_open_question(id)).take(limit).collect();
        for id in &pruned {
            self.records.remove(id);
        }
        if pruned.len() < limit {
            self.chats.retain(|_, seen| seen.at >= before);
            self.inquiries.retain(|_, inquiry| inquiry.closed.is_none_or(|(at, _)| at >= before));
            // One more day is kept, because a counter's day is in its owner's time zone.
            let first_day = Offset::UTC.to_datetime(before).date().yesterday().unwrap_or_default();
            self.counters.retain(|(day, _), _| *day >= first_day);
            self.texts.retain(|_, kept| Offset::UTC.to_datetime(kept.used).date() >= first_day);
            self.waits.retain(|request, _| self.records.contains_key(request));
        }
        pruned.len()
    }

    pub(super) fn is_open(&self, id: Id) -> bool {
        self.records.get(&id).is_some_and(|record| record.verdict.is_none())
    }

    fn is_settled(&self, id: Id) -> bool {
        self.records.get(&id).is_some_and(|record| record.outcome().outcome != Outcome::Pending)
    }

    fn apply(&mut self, change: &Change) -> Result<(), StoreError> {
        match change.clone() {
            Change::Accept(job, steps) => self.accept(job, steps)?,
            Change::Trace(id, steps) => {
                if let Ok(record) = self.record(id)
                    && serde_json::to_vec(&record.steps)?.len() < Batch::MAX_TRACE_BYTES
                {
                    record.steps.extend(steps);
                }
            }
            Change::Conclude(id, verdict, steps) => {
                let record = self.record(id)?;
                record.verdict = Some(verdict);
                record.steps.extend(steps);
            }
            Change::CountCrashes(id, crashes) => self.record(id)?.job.crashes = crashes,
            Change::Stop(_, id) => {
                if let Ok(record) = self.record(id) {
                    record.job.stopped = true;
                }
                self.resume(id)?;
            }
            Change::Suspend { wait, steps, .. } => self.suspend(wait, steps)?,
            Change::Resume { request, .. } => require(self.resume(request)?, request)?,
            Change::Retry { request, steps, .. } => {
                self.waits.remove(&request);
                let record = self.record(request)?;
                require(record.outcome().outcome == Outcome::Failed, request)?;
                record.verdict = None;
                record.job.crashes = 0;
                record.steps.extend(steps);
            }
            Change::KeepText { text, .. } => {
                let used = text.used;
                let kept = Arc::make_mut(self.texts.entry(text.key).or_insert_with(|| text.into()));
                kept.used = kept.used.max(used);
            }
            Change::EraseTexts { chat, request, mark, .. } => {
                self.erase_texts(&chat, |kept| {
                    kept.request == request || kept.text.contains(&mark)
                });
            }
            Change::Post(part) => {
                require(self.part(part.key).is_err(), part.key.id)?;
                let parts = &mut self.record(part.key.request)?.parts;
                parts.push(part);
                parts.sort_by_key(|part| part.key.id);
            }
            Change::Mark(key, fate, at) => {
                let part = self.part(key)?;
                part.fate = fate;
                part.since = at;
            }
            Change::Revise(key, draft) => self.part(key)?.draft = draft,
            Change::Amend { request, message, .. } => {
                if let Ok(record) = self.record(request) {
                    Arc::make_mut(&mut record.job.event).payload = message.into();
                }
            }
            Change::Rewrite { session, position, entry, .. } => {
                let log = self.logs.get_mut(&session).map(Arc::make_mut);
                let logged = log.and_then(|log| log.get_mut(position as usize));
                logged.ok_or_else(|| conflict(session))?.entry = entry;
            }
            Change::Redact(chat) => self.redact(&chat),
            Change::Log(key, position, request, mut entry) => {
                if let Entry::User(input) = &mut entry {
                    input.images.clear();
                }
                let log = Arc::make_mut(self.logs.entry(key.clone()).or_default());
                require(position == log.len() as u64, format_args!("the log of {key}"))?;
                log.push(Logged { request, entry });
            }
            Change::Advance(key, start, heard) => {
                let session = self.sessions.entry(key).or_default();
                session.start = session.start.max(start);
                session.heard = session.heard.max(heard);
            }
            Change::MarkNoted(key, position) => {
                self.sessions.entry(key).or_default().noted = position;
            }
            Change::EraseSession(key) => {
                self.sessions.remove(&key);
                self.logs.remove(&key);
            }
            Change::Inquire(inquiry) => {
                let version = self.inquiries.get(&inquiry.id()).map_or(0, |stored| stored.version);
                require(inquiry.version == version, inquiry.id())?;
                self.inquiries.insert(inquiry.id(), inquiry.with_version(version + 1));
            }
            Change::SetTimer(timer) => _ = self.timers.insert(timer.key.clone(), timer),
            Change::ClearTimer(key) => _ = self.timers.remove(&key),
            Change::TakeTimer(key) => require(self.timers.remove(&key).is_some(), key)?,
            Change::Put(mut document) => {
                let version = self.documents.get(&document.key).map_or(0, |stored| stored.version);
                require(document.version == version, &document.key)?;
                document.version += 1;
                self.documents.insert(document.key.clone(), document);
            }
            Change::Delete(key) => _ = self.documents.remove(&key),
            Change::Count(day, key, amount) => {
                let count = self.counters.entry((day, key)).or_default();
                *count = count.saturating_add(amount);
            }
            // These go to the archive, once the rest of the batch is known to apply.
            Change::Remember(..) | Change::Forget(..) | Change::Unremember { .. } => {}
            _ => return Err(StoreError::Unreadable("the batch has an unknown change".into())),
        }
        Ok(())
    }

    fn accept(&mut self, mut job: Job, mut steps: Vec<Step>) -> Result<(), StoreError> {
        if let Some(Cause::Unknown { name, .. }) = job.cause() {
            job.unknown = Some(name.clone());
        }
        let event = &job.event;
        let is_redelivery = job.followup.is_none() && self.find_event(event).is_some();
        require(!is_redelivery && !self.records.contains_key(&job.id), job.id)?;
        if let Some(message) = event.message().filter(|_| job.followup.is_none()) {
            // An older message does not replace a newer one, unless that one is dated in the future.
            let future = job.received_at().checked_add(MAX_CLOCK_SKEW).unwrap_or(Timestamp::MAX);
            let last = self.chats.get(&event.address);
            if last.is_none_or(|last| last.at <= event.at || last.at > future) {
                let seen = LastSeen::new(event.address.chat.clone(), message.id.clone(), event.at);
                self.chats.insert(event.address.clone(), seen);
            }
        }
        if job.received_at() != job.id.time() {
            steps.insert(0, Step::new(job.received_at(), Action::Received));
        }
        self.records.insert(job.id, Record::new(job, None, steps, Vec::new()).into());
        Ok(())
    }

    fn suspend(&mut self, mut wait: Wait, steps: Vec<Step>) -> Result<(), StoreError> {
        let record = self.record(wait.request)?;
        require(record.verdict.is_none() && !record.job.stopped, wait.request)?;
        record.verdict = Some(Wait::verdict());
        record.steps.extend(steps);
        wait.since = self.waits.get(&wait.request).map_or(wait.since, |earlier| earlier.since);
        self.waits.insert(wait.request, wait);
        Ok(())
    }

    /// Returns whether the job was suspended.
    fn resume(&mut self, request: Id) -> Result<bool, StoreError> {
        let Some(wait) = self.waits.get_mut(&request).filter(|wait| !wait.is_resumed) else {
            return Ok(false);
        };
        wait.is_resumed = true;
        self.record(request)?.verdict.take_if(|verdict| *verdict == Wait::verdict());
        Ok(true)
    }

    fn erase_texts(&mut self, chat: &Address, test: impl Fn(&SharedText) -> bool) {
        let is_in_chat =
            |kept: &SharedText| kept.chat.as_ref().is_some_and(|own| is_same_chat(own, chat));
        self.texts.retain(|_, kept| !(is_in_chat(kept) && test(kept)));
    }

    fn redact(&mut self, chat: &Address) {
        self.erase_texts(chat, |_| true);
        self.inquiries.retain(|_, inquiry| !is_same_chat(&inquiry.origin.address, chat));
        let records = self.records.values_mut();
        for record in records.filter(|record| is_same_chat(&record.job.event.address, chat)) {
            let record = Arc::make_mut(record);
            for part in record.parts.iter_mut().filter(|part| !part.fate.is_open()) {
                part.draft = Draft::default();
            }
            if record.verdict.is_none() {
                continue;
            }
            record.steps.clear();
            match &mut Arc::make_mut(&mut record.job.event).payload {
                Payload::Message(message) | Payload::Edit(message) => {
                    message.segments.clear();
                    message.quote = None;
                }
                Payload::Notice(notice) => notice.text.clear(),
                _ => {}
            }
            if let Some(followup) = &mut record.job.followup {
                followup.text.clear();
                followup.task.askers.clear();
                if let Cause::Approved(call) = &mut followup.cause {
                    call.arguments.clear();
                }
            }
        }
    }

    fn record(&mut self, id: Id) -> Result<&mut Record, StoreError> {
        self.records.get_mut(&id).map(Arc::make_mut).ok_or_else(|| conflict(id))
    }

    fn part(&mut self, key: PartKey) -> Result<&mut Part, StoreError> {
        let parts = &mut self.record(key.request)?.parts;
        parts.iter_mut().find(|part| part.key == key).ok_or_else(|| conflict(key.id))
    }
}

/// Returns whether two addresses differ in no more than their threads.
fn is_same_chat(a: &Address, b: &Address) -> bool {
    a.account == b.account && a.chat.kind == b.chat.kind && a.chat.id == b.chat.id
}

fn require(is_as_expected: bool, subject: impl Display) -> Result<(), StoreError> {
    if is_as_expected { Ok(()) } else { Err(conflict(subject)) }
}

fn conflict(subject: impl Display) -> StoreError {
    StoreError::Conflict(format!("{subject} is not as the batch expects"))
}
