//! Many ordered queues, each served by one task that exists only while there is work.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    sync::Mutex,
};

use crate::{gauge::Counted, lock};

/// How many items of one queue are kept in memory. Behind them only ids wait, and the rest is in the store.
const KEPT: usize = 2;

pub(crate) struct Queues<K, I, T>(Mutex<HashMap<K, Queue<I, T>>>);

struct Queue<I, T> {
    current: Option<(I, Counted)>,
    waiting: BTreeMap<I, (Option<Box<T>>, Counted)>,
}

impl<K: Clone + Eq + Hash, I: Copy + Ord, T> Queues<K, I, T> {
    /// Queues `id` unless it is there already, and returns whether the caller must start the queue's task.
    ///
    /// In a long queue `item` is dropped, and is read from the store when its time comes.
    pub(crate) fn push(&self, key: &K, id: I, item: Option<T>, pending: Counted) -> bool {
        self.insert(key, id, item, KEPT, pending)
    }

    /// Does as [`push`](Self::push) does, for an item that says more than its stored copy would, and so is always kept.
    pub(crate) fn push_whole(&self, key: &K, id: I, item: T, pending: Counted) -> bool {
        self.insert(key, id, Some(item), usize::MAX, pending)
    }

    fn insert(&self, key: &K, id: I, item: Option<T>, most_kept: usize, pending: Counted) -> bool {
        let mut queues = lock(&self.0);
        let is_new = !queues.contains_key(key);
        let queue = queues
            .entry(key.clone())
            .or_insert_with(|| Queue { current: None, waiting: BTreeMap::new() });
        if queue.current.as_ref().is_none_or(|(current, _)| *current != id) {
            let item = item.filter(|_| queue.waiting.len() < most_kept).map(Box::new);
            queue.waiting.entry(id).or_insert((item, pending));
        }
        is_new
    }

    /// Ends the current item and returns the next. After `None` the queue is gone, and its task must end.
    pub(crate) fn next(&self, key: &K) -> Option<(I, Option<T>)> {
        let mut queues = lock(&self.0);
        let queue = queues.get_mut(key)?;
        let Some((id, (item, pending))) = queue.waiting.pop_first() else {
            queues.remove(key);
            return None;
        };
        queue.current = Some((id, pending));
        Some((id, item.map(|item| *item)))
    }

    /// Drops a queue, whose task must end.
    pub(crate) fn abandon(&self, key: &K) {
        lock(&self.0).remove(key);
    }

    /// Returns the item that each queue has in work.
    pub(crate) fn current(&self) -> Vec<I> {
        lock(&self.0).values().filter_map(|queue| Some(queue.current.as_ref()?.0)).collect()
    }

    /// Returns every item, in work or waiting, of the queues whose keys pass `test`.
    pub(crate) fn matching(&self, test: impl Fn(&K) -> bool) -> Vec<(K, I)> {
        let queues = lock(&self.0);
        let items = queues.iter().filter(|(key, _)| test(key)).flat_map(|(key, queue)| {
            queue
                .current
                .iter()
                .map(|(id, _)| id)
                .chain(queue.waiting.keys())
                .map(move |id| (key.clone(), *id))
        });
        items.collect()
    }

    /// Returns the ids that wait in a queue, and drops their items, so that each is read again when its time comes.
    pub(crate) fn forget_waiting(&self, key: &K) -> Vec<I> {
        let mut queues = lock(&self.0);
        let waiting = queues.get_mut(key).into_iter().flat_map(|queue| &mut queue.waiting);
        let forget = |(id, (item, _)): (&I, &mut (Option<_>, _))| {
            *item = None;
            *id
        };
        waiting.map(forget).collect()
    }

    /// Returns how many items wait or are in work.
    pub(crate) fn len(&self, key: &K) -> usize {
        lock(&self.0)
            .get(key)
            .map_or(0, |queue| queue.waiting.len() + usize::from(queue.current.is_some()))
    }
}

impl<K, I, T> Default for Queues<K, I, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
