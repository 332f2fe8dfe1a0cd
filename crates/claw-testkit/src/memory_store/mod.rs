//! A [`Store`] in plain collections.

mod archive;
mod state;

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use async_trait::async_trait;
use claw_memory::InMemoryArchive;
use claw_protocol::{AccountId, Address, Event, MessageId, MessageRef, adapter::LastSeen};
use claw_store::{
    Batch, Change, Document, Filter, Id, Inquiry, Job, Listing, Logged, OpenJob, Part, PartKey,
    Record, Session, SessionKey, Settled, Store, StoreError, Timer, Wait, WaitFilter,
};
use jiff::{Timestamp, civil::Date};

use self::state::State;

/// The most records or parts that are returned for one message id.
const MAX_BY_MESSAGE: u32 = 200;

/// A [`Store`] in plain collections, written with nothing but the public API of `claw-store`.
///
/// Read it to write a store of your own. It is made for clarity: a read scans what it needs, and a commit changes a
/// copy, so each takes time in proportion to what is stored. It has no limit on its size, and no other nodes.
pub struct MemoryStore {
    state: Mutex<State>,
    archive: InMemoryArchive,
}

impl MemoryStore {
    /// Returns an empty store.
    pub fn new() -> Self {
        // Without a limit the archive never fails, so a batch cannot be applied in part.
        let archive = InMemoryArchive::new().with_max_bytes(usize::MAX);
        Self { state: Mutex::default(), archive }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Settled>, StoreError> {
        // Other tasks get to run here, as they do while a database writes.
        tokio::task::yield_now().await;
        let mut state = self.state();
        let (next, settled) = state.after(&batch)?;
        for change in batch.changes() {
            match change {
                Change::Remember(scope, memory) => {
                    self.archive.remember(scope, memory.clone()).expect("the archive has no limit");
                }
                Change::Forget(scope, conversation) => {
                    self.archive.forget(scope, conversation.as_deref());
                }
                Change::Unremember { scope, id, .. } => self.archive.remove(scope, id),
                _ => {}
            }
        }
        *state = next;
        Ok(settled)
    }

    fn can_amend(&self) -> bool {
        true
    }

    fn can_suspend(&self) -> bool {
        true
    }

    async fn waits(&self, filter: &WaitFilter, limit: u32) -> Result<Vec<Wait>, StoreError> {
        Ok(first(self.state().waits.values().filter(|wait| filter.matches(wait)), limit))
    }

    async fn wait_ahead(&self, wait: &Wait) -> Result<Option<Wait>, StoreError> {
        let state = self.state();
        let older = || state.waits.range(..wait.request).map(|(_, other)| other);
        let has_cause = |other: &&Wait| !other.is_resumed && other.cause == wait.cause;
        let is_in_work = |other: &&Wait| {
            other.is_resumed && other.session == wait.session && state.is_open(other.request)
        };
        Ok(older().find(has_cause).or_else(|| older().find(is_in_work)).cloned())
    }

    async fn wait_counts(&self) -> Result<Vec<(String, u64)>, StoreError> {
        let mut counts = BTreeMap::new();
        for wait in self.state().waits.values().filter(|wait| !wait.is_resumed) {
            *counts.entry(wait.cause.clone()).or_default() += 1;
        }
        Ok(counts.into_iter().collect())
    }

    fn keeps_texts(&self) -> bool {
        true
    }

    async fn text(&self, key: i64) -> Result<Option<String>, StoreError> {
        Ok(self.state().texts.get(&key).map(|kept| kept.text.clone()))
    }

    async fn find_events(&self, events: Vec<Arc<Event>>) -> Result<Vec<Option<Id>>, StoreError> {
        let state = self.state();
        Ok(events.iter().map(|event| state.find_event(event)).collect())
    }

    async fn record(&self, id: Id) -> Result<Option<Record>, StoreError> {
        Ok(self.state().records.get(&id).map(|record| Record::clone(record)))
    }

    async fn records_of(&self, id: &MessageId) -> Result<Vec<Record>, StoreError> {
        let state = self.state();
        let records = state.records.values().filter(|record| record.job.event.message_id() == id);
        Ok(last(records.map(Arc::as_ref), MAX_BY_MESSAGE))
    }

    async fn journal(&self, filter: &Filter, limit: u32) -> Result<Listing, StoreError> {
        let state = self.state();
        let max_scanned = Filter::MAX_SCANNED as usize;
        let newest_first = state.records.values().rev().map(Arc::as_ref);
        let scanned = newest_first
            .skip_while(|record| filter.before.is_some_and(|before| record.job.id >= before))
            .take(max_scanned);
        let oldest = scanned.clone().nth(max_scanned - 1).map(|record| record.job.id);
        let records = first(scanned.filter(|record| filter.matches(record)), limit);
        Ok(Listing::new(records, limit, oldest))
    }

    async fn received(&self, message: &MessageRef) -> Result<Option<Job>, StoreError> {
        let is_it = |job: &&Job| {
            is_message(job) && job.event.address.message(job.event.message_id().clone()) == *message
        };
        Ok(self.state().jobs().rfind(is_it).cloned())
    }

    async fn open_jobs(&self) -> Result<Vec<OpenJob>, StoreError> {
        let state = self.state();
        let open = state.records.values().filter(|record| record.verdict.is_none());
        let jobs = open.map(|record| &record.job).filter_map(|job| {
            let open = OpenJob::new(job.id, job.session.clone()?, job.event.address.clone());
            Some(open.with_stopped(job.stopped))
        });
        Ok(jobs.collect())
    }

    async fn heard_elsewhere(
        &self,
        slot: u8,
        after: Id,
        limit: u32,
    ) -> Result<Vec<Job>, StoreError> {
        let is_heard = |job: &&Job| job.id > after && job.id.slot() != slot && is_message(job);
        Ok(last(self.state().jobs().filter(is_heard), limit))
    }

    async fn overheard(
        &self,
        address: &Address,
        session: &SessionKey,
        (after, before): (Id, Id),
        limit: u32,
    ) -> Result<Vec<Job>, StoreError> {
        let is_overheard = |job: &&Job| {
            job.audible
                && job.event.address == *address
                && job.session.as_ref() != Some(session)
                && after < job.id
                && job.id < before
        };
        Ok(last(self.state().jobs().filter(is_overheard), limit))
    }

    async fn recent_chats(
        &self,
        account: &AccountId,
        since: Timestamp,
        limit: usize,
    ) -> Result<Vec<LastSeen>, StoreError> {
        let state = self.state();
        let chats = state
            .chats
            .iter()
            .filter(|(address, seen)| address.account == *account && seen.at >= since);
        let mut recent: Vec<_> = chats.map(|(_, seen)| seen.clone()).collect();
        recent.sort_by_key(|seen| Reverse(seen.at));
        recent.truncate(limit);
        Ok(recent)
    }

    async fn last_message(&self, address: &Address) -> Result<Option<MessageId>, StoreError> {
        Ok(self.state().chats.get(address).map(|seen| seen.message_id.clone()))
    }

    async fn session(&self, key: &SessionKey) -> Result<Session, StoreError> {
        let state = self.state();
        let session = state.sessions.get(key).cloned().unwrap_or_default();
        let window = entries(&state, key, session.start, u32::MAX);
        let session = session.with_window(window);
        let requests = session.last_requests();
        let is_wanted =
            |part: &Part| part.fate.is_undelivered() && requests.contains(&part.key.request);
        Ok(session.with_undelivered(state.parts(is_wanted)))
    }

    async fn log(
        &self,
        key: &SessionKey,
        start: u64,
        limit: u32,
    ) -> Result<Vec<Logged>, StoreError> {
        Ok(entries(&self.state(), key, start, limit))
    }

    async fn sessions(&self, prefix: &str) -> Result<Vec<SessionKey>, StoreError> {
        Ok(self
            .state()
            .logs
            .keys()
            .filter(|key| key.as_str().starts_with(prefix))
            .cloned()
            .collect())
    }

    async fn part(&self, key: PartKey) -> Result<Option<Part>, StoreError> {
        Ok(self.state().parts(|part| part.key == key).pop())
    }

    async fn parts_sent_as(&self, id: &MessageId) -> Result<Vec<Part>, StoreError> {
        let parts = self.state().parts(|part| part.fate.message_id() == Some(id));
        Ok(last(parts.iter(), MAX_BY_MESSAGE))
    }

    async fn sent(&self, message: &MessageRef) -> Result<Option<Part>, StoreError> {
        let is_it = |part: &Part| {
            part.fate.message_id().is_some_and(|id| part.address.message(id.clone()) == *message)
        };
        Ok(self.state().parts(is_it).pop())
    }

    async fn open_parts(&self) -> Result<Vec<(PartKey, Address)>, StoreError> {
        let parts = self.state().parts(|part| part.fate.is_open());
        Ok(parts.into_iter().map(|part| (part.key, part.address)).collect())
    }

    async fn inquiry(&self, id: Id) -> Result<Option<Inquiry>, StoreError> {
        Ok(self.state().inquiries.get(&id).cloned())
    }

    async fn inquiries(
        &self,
        chats: Vec<Address>,
        since: Timestamp,
    ) -> Result<Vec<Inquiry>, StoreError> {
        let is_wanted = |inquiry: &&Inquiry| {
            chats.contains(&inquiry.origin.address)
                && inquiry.closed.is_none_or(|(at, _)| at > since)
        };
        Ok(self.state().inquiries.values().filter(is_wanted).cloned().collect())
    }

    async fn open_inquiries(&self, limit: u32) -> Result<Vec<Inquiry>, StoreError> {
        Ok(first(self.state().inquiries.values().filter(|inquiry| inquiry.closed.is_none()), limit))
    }

    async fn timers(&self, prefix: &str, limit: u32) -> Result<Vec<Timer>, StoreError> {
        let state = self.state();
        let mut timers: Vec<_> =
            state.timers.values().filter(|timer| timer.key.starts_with(prefix)).collect();
        timers.sort_by_key(|timer| timer.due);
        Ok(first(timers.into_iter(), limit))
    }

    async fn document(&self, key: &str) -> Result<Option<Document>, StoreError> {
        Ok(self.state().documents.get(key).cloned())
    }

    async fn documents(&self, prefix: &str, limit: u32) -> Result<Vec<Document>, StoreError> {
        let state = self.state();
        Ok(first(
            state.documents.values().filter(|document| document.key.starts_with(prefix)),
            limit,
        ))
    }

    async fn counts(&self, day: Date, keys: Vec<String>) -> Result<Vec<u64>, StoreError> {
        let state = self.state();
        let count = |key| state.counters.get(&(day, key)).copied().unwrap_or(0);
        Ok(keys.into_iter().map(count).collect())
    }

    async fn counters(&self, day: Date, prefix: &str) -> Result<Vec<(String, u64)>, StoreError> {
        let state = self.state();
        let counters =
            state.counters.iter().filter(|((on, key), _)| *on == day && key.starts_with(prefix));
        Ok(counters.map(|((_, key), count)| (key.clone(), *count)).collect())
    }

    async fn newest_id(&self) -> Result<Id, StoreError> {
        let state = self.state();
        let parts = state.records.values().flat_map(|record| &record.parts);
        let ids = state.records.keys().copied().chain(parts.map(|part| part.key.id));
        Ok(ids.max().unwrap_or_default())
    }

    async fn prune(&self, before: Timestamp, limit: u32) -> Result<u32, StoreError> {
        Ok(self.state().prune(before, limit as usize) as u32)
    }

    async fn changed_elsewhere(&self) -> Result<bool, StoreError> {
        Ok(false)
    }
}

/// Returns whether the job is a message that a platform delivered.
fn is_message(job: &Job) -> bool {
    job.followup.is_none() && job.event.message().is_some()
}

fn entries(state: &State, key: &SessionKey, start: u64, limit: u32) -> Vec<Logged> {
    let log = state.logs.get(key).map_or(&[][..], |log| log);
    first(log.iter().skip(start as usize), limit)
}

fn first<'a, T: Clone + 'a>(items: impl Iterator<Item = &'a T>, limit: u32) -> Vec<T> {
    items.take(limit as usize).cloned().collect()
}

/// Returns the last `limit` items, in their order.
fn last<'a, T: Clone + 'a>(items: impl DoubleEndedIterator<Item = &'a T>, limit: u32) -> Vec<T> {
    let mut found = first(items.rev(), limit);
    found.reverse();
    found
}
