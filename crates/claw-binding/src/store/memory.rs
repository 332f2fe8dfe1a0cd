//! The store for one process.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use claw_protocol::{Address, MessageRef};
use hashlink::LruCache;
use jiff::Timestamp;

use super::{Change, MAX_HELD_MESSAGES, Slot, Store, StoreError, empty_recent, key::Key};
use crate::anchor::{Line, Options, Recent};

/// A [`Store`] that lasts as long as the process. Its clones share their contents.
#[derive(Clone, Debug)]
pub struct MemoryStore {
    slots: Arc<Mutex<Slots>>,
    chats: Arc<Mutex<LruCache<Address, Recent>>>,
}

#[derive(Debug, Default)]
struct Slots {
    limit: usize,
    /// A value is `None` only during an update. The `Option` lets the update change a slot in place.
    by_message: HashMap<Key, Option<Slot>>,
    /// How many slots hold only early reactions.
    held: usize,
    due_index: DueIndex,
}

/// Messages by the second in which they fall due.
///
/// An entry is not removed when its slot's due time changes, because finding it would take longer than the rest of a
/// dispatch. Such stale entries are dropped later.
#[derive(Debug, Default)]
struct DueIndex {
    seconds: BTreeMap<i64, Vec<Key>>,
    entries: usize,
}

impl MemoryStore {
    /// The most questions kept by default, open or recently closed.
    pub const DEFAULT_LIMIT: usize = 1 << 20;

    /// An empty store with room for [`DEFAULT_LIMIT`](Self::DEFAULT_LIMIT) questions.
    pub fn new() -> Self {
        Self::with_limit(Self::DEFAULT_LIMIT)
    }

    /// An empty store with room for `questions` questions, open or recently closed. Nothing is reserved ahead.
    pub fn with_limit(questions: usize) -> Self {
        Self {
            slots: Arc::new(Mutex::new(Slots { limit: questions, ..Slots::default() })),
            chats: Arc::new(Mutex::new(LruCache::new_unbounded())),
        }
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn update(
        &self,
        message: &MessageRef,
        _: Timestamp,
        change: &mut Change<'_>,
    ) -> Result<(), StoreError> {
        lock(&self.slots).update(message, change)
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<MessageRef>, StoreError> {
        Ok(lock(&self.slots).due(now, limit))
    }

    async fn observe(
        &self,
        address: &Address,
        line: &Line,
        options: &Options,
    ) -> Result<(), StoreError> {
        let mut chats = lock(&self.chats);
        let mut recent = chats.remove(address).unwrap_or_else(|| empty_recent(address, options));
        recent.observe(line);
        chats.set_capacity(options.chats);
        chats.insert(address.clone(), recent);
        Ok(())
    }

    async fn recent(&self, address: &Address) -> Result<Recent, StoreError> {
        Ok(lock(&self.chats).get(address).cloned().unwrap_or_default())
    }
}

impl Slots {
    /// Applies `change`, and undoes it if it adds a kind of slot for which there is no room.
    fn update(&mut self, message: &MessageRef, change: &mut Change<'_>) -> Result<(), StoreError> {
        let has_room = self.by_message.len() - self.held < self.limit;
        let mut entry = match self.by_message.entry(Key::new(message)) {
            Entry::Occupied(entry) => entry,
            vacant => vacant.insert_entry(None),
        };
        let slot = entry.get_mut();
        let was_held = slot.as_ref().map(Slot::is_held);
        let was_due = slot.as_ref().map(Slot::due);
        let previous = slot.as_ref().filter(|slot| slot.is_held()).cloned();
        change(slot);

        let fits = match slot.as_ref().map(Slot::is_held) {
            Some(true) if was_held != Some(true) => self.held < MAX_HELD_MESSAGES,
            Some(false) if was_held != Some(false) => has_room,
            _ => true,
        };
        if !fits {
            *slot = previous;
        }
        self.held += usize::from(slot.as_ref().is_some_and(Slot::is_held));
        self.held -= usize::from(was_held == Some(true));
        match slot.as_ref().map(Slot::due) {
            None => drop(entry.remove()),
            Some(due) if was_due.map(Timestamp::as_second) == Some(due.as_second()) => {}
            Some(due) => self.due_index.push(due, entry.key()),
        }
        // The index is rebuilt once most of its entries are stale.
        if self.due_index.entries > 4 * self.by_message.len() + 64 {
            self.compact();
        }
        if fits { Ok(()) } else { Err(StoreError::Full) }
    }

    fn due(&mut self, now: Timestamp, limit: usize) -> Vec<MessageRef> {
        let mut due = hashlink::LinkedHashSet::new();
        let DueIndex { seconds, entries } = &mut self.due_index;
        // Each second's list is read from its end, so that removing the entries which the last sweep settled moves no
        // others.
        let emptied = seconds.extract_if(..=now.as_second(), |second, messages| {
            for index in (0..messages.len()).rev() {
                if due.len() >= limit {
                    break;
                }
                let slot = self.by_message.get(&messages[index]).and_then(Option::as_ref);
                match slot.map(Slot::due).filter(|at| at.as_second() == *second) {
                    Some(at) if at <= now => drop(due.insert(messages[index].clone())),
                    Some(_) => {}
                    None => {
                        messages.swap_remove(index);
                        *entries -= 1;
                    }
                }
            }
            messages.is_empty()
        });
        emptied.for_each(drop);
        if self.by_message.capacity() > 4 * self.by_message.len() {
            self.by_message.shrink_to_fit();
        }
        due.iter().map(Key::message).collect()
    }

    /// Drops the index's stale entries, which bounds its size however many questions are bound and cancelled.
    fn compact(&mut self) {
        self.due_index = DueIndex::default();
        self.by_message.shrink_to_fit();
        for (message, slot) in &self.by_message {
            if let Some(slot) = slot {
                self.due_index.push(slot.due, message);
            }
        }
    }
}

impl DueIndex {
    fn push(&mut self, due: Timestamp, message: &Key) {
        self.seconds.entry(due.as_second()).or_default().push(message.clone());
        self.entries += 1;
    }
}

/// The router catches a predicate's panic before it gets here, and nothing else under these locks can panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use claw_protocol::{Event, Reaction, Sender};
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::{BindError, Dispatcher, Question, Router};

    fn start(store: &MemoryStore) -> (Router, Dispatcher, Address, Question) {
        let began = Instant::now();
        let (router, dispatcher) = Router::builder(store.clone())
            .clock(move || Timestamp::UNIX_EPOCH + began.elapsed())
            .on("done", async |_| Ok(()))
            .start();
        let group = "onebot:default:group:300001".parse().unwrap();
        (router, dispatcher, group, Question::new([("✅", "yes")]).unwrap())
    }

    fn approve(group: &Address, id: impl ToString) -> Event {
        let reaction = Reaction::new(id.to_string(), "✅");
        Event::new(group.clone(), Sender::new("200001", ""), Timestamp::UNIX_EPOCH, reaction)
    }

    #[tokio::test(start_paused = true)]
    async fn expired_answered_and_held_ones_leave_nothing_behind() {
        let store = MemoryStore::new();
        let (router, dispatcher, group, question) = start(&store);
        for id in 0..3000 {
            router.bind(&group.message(id.to_string()), question.clone(), "done").await.unwrap();
        }
        for id in 2000..4000 {
            dispatcher.dispatch(&approve(&group, id)).await.unwrap();
        }
        assert_eq!(lock(&store.slots).by_message.len(), 4000);

        sleep(Question::DEFAULT_TTL + Router::REMEMBER + Duration::from_secs(5)).await;
        let slots = lock(&store.slots);
        assert_eq!((slots.by_message.capacity(), slots.held), (0, 0));
        assert_eq!((slots.due_index.seconds.len(), slots.due_index.entries), (0, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_store_refuses_a_question_and_keeps_its_early_reactions() {
        let store = MemoryStore::with_limit(1);
        let (router, dispatcher, group, question) = start(&store);
        dispatcher.dispatch(&approve(&group, 2)).await.unwrap();
        router.bind(&group.message("1"), question.clone(), "done").await.unwrap();
        for id in ["2", "3"] {
            let refused = router.bind(&group.message(id), question.clone(), "done").await;
            assert!(matches!(refused, Err(BindError::Store(StoreError::Full))));
        }
        let slots = lock(&store.slots);
        assert_eq!((slots.by_message.len(), slots.held), (2, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn cancelled_questions_do_not_pile_up_in_the_index() {
        let store = MemoryStore::new();
        let (router, _dispatcher, group, question) = start(&store);
        for _ in 0..1000 {
            router.bind(&group.message("1"), question.clone(), "done").await.unwrap();
            assert!(router.cancel(&group.message("1")).await.unwrap());
        }
        assert!(lock(&store.slots).due_index.entries <= 68);
    }
}
