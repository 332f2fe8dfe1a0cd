//! Many ordered queues. Each is served by one task, which exists only while the queue has work.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, OnceLock, Weak},
};

use async_trait::async_trait;
use tokio::sync::Notify;

use super::{
    Panic, Supervisor,
    gauge::{Counted, Gauge},
};
use crate::sync::lock;

/// How many waiting items of one queue are kept in memory. Behind them only ids wait, and the rest is in the store.
const MAX_CACHED: usize = 2;

/// Queues with keys of type `K`. Each holds items of type `T`, in the order of their ids `I`.
pub(crate) struct Queues<K, I, T> {
    /// Names the worker in the record of a panic.
    place: &'static str,
    supervisor: Arc<Supervisor>,
    queues: Mutex<HashMap<K, Queue<I, T>>>,
    worker: OnceLock<Weak<dyn Worker<I, T>>>,
    /// Is held while queues are refilled and while one is given up, so that a queue never restarts in its middle.
    refill_lock: Mutex<()>,
    ended: Notify,
}

struct Queue<I, T> {
    current: Option<(I, Counted)>,
    waiting: BTreeMap<I, (Option<Box<T>>, Counted)>,
}

/// How much of an item is queued.
pub(crate) enum Item<T> {
    /// Only its id. The worker reads it from the store.
    Stored,
    /// A copy that saves that read. In a long queue it is dropped.
    Cached(T),
    /// A copy that is always kept, because the stored one could be mistaken for the remains of a crash.
    Fresh(T),
}

/// Does the work of a set of queues.
#[async_trait]
pub(crate) trait Worker<I, T>: Send + Sync {
    /// Does one item. `item` is `None` if it must be read from the store.
    async fn work(&self, id: I, item: Option<T>, activity: &mut Activity) -> Next;

    /// Gives an item its outcome after the work on it has panicked. The queue then goes on with the next.
    async fn after_panic(&self, id: I, panic: Panic);
}

/// What becomes of a queue after an item.
#[derive(Eq, PartialEq)]
pub(crate) enum Next {
    Continue,
    /// The queue is dropped. Its items stay in the store, for whichever node takes them.
    GiveUp,
}

/// Counts a queue's task as active, so that a shutdown waits for it.
pub(crate) struct Activity {
    gauge: Gauge,
    counted: Option<Counted>,
}

impl Activity {
    /// Runs `wait`, during which a shutdown need not wait for the task.
    pub(crate) async fn idle_during<T>(&mut self, wait: impl Future<Output = T>) -> T {
        self.counted = None;
        let result = wait.await;
        self.counted = Some(self.gauge.count());
        result
    }
}

impl<K, I, T> Queues<K, I, T>
where
    K: Clone + Eq + Hash + Send + Sync + 'static,
    I: Copy + Ord + Send + Sync + 'static,
    T: Send + 'static,
{
    pub(crate) fn new(place: &'static str, supervisor: Arc<Supervisor>) -> Self {
        Self {
            place,
            supervisor,
            queues: Mutex::default(),
            worker: OnceLock::new(),
            refill_lock: Mutex::default(),
            ended: Notify::new(),
        }
    }

    /// Sets the worker, which must be done before the first item is queued. The caller keeps it alive.
    pub(crate) fn serve_with(&self, worker: &Arc<impl Worker<I, T> + 'static>) {
        self.worker.get_or_init(|| Arc::downgrade(worker) as _);
    }

    /// Queues `id` unless it is there already, and starts the queue's task if it has none.
    pub(crate) fn push(self: &Arc<Self>, key: &K, id: I, item: Item<T>) {
        self.queue(key, id, item, false);
    }

    /// Queues the stored item `id` even if it is in work, since that work may have read it before it changed.
    pub(crate) fn push_again(self: &Arc<Self>, key: &K, id: I) {
        self.queue(key, id, Item::Stored, true);
    }

    /// Returns whether `id` waits in the queue.
    pub(crate) fn has_waiting(&self, key: &K, id: I) -> bool {
        lock(&self.queues).get(key).is_some_and(|queue| queue.waiting.contains_key(&id))
    }

    fn queue(self: &Arc<Self>, key: &K, id: I, item: Item<T>, is_repeat: bool) {
        // Without a worker the engine is gone, and the item waits in the store for the next one.
        let Some(worker) = self.worker.get().and_then(Weak::upgrade) else { return };
        if self.insert(key, id, item, is_repeat) {
            let gauge = self.supervisor.active.clone();
            let activity = Activity { counted: Some(gauge.count()), gauge };
            let task = Arc::clone(self).serve(key.clone(), worker, activity);
            self.supervisor.spawn(self.place, task);
        }
    }

    /// Returns how many items of one queue wait or are in work.
    pub(crate) fn len(&self, key: &K) -> usize {
        let queues = lock(&self.queues);
        queues
            .get(key)
            .map_or(0, |queue| queue.waiting.len() + usize::from(queue.current.is_some()))
    }

    /// Returns the item that each queue has in work.
    pub(crate) fn current(&self) -> Vec<I> {
        let queues = lock(&self.queues);
        queues.values().filter_map(|queue| queue.current.as_ref()).map(|(id, _)| *id).collect()
    }

    /// Returns every item, in work or waiting, of the queues whose keys pass `test`.
    pub(crate) fn matching(&self, test: impl Fn(&K) -> bool) -> Vec<(K, I)> {
        let mut items = Vec::new();
        for (key, queue) in lock(&self.queues).iter().filter(|(key, _)| test(key)) {
            let current =
                queue.current.iter().map(|(id, _)| id).filter(|id| !queue.waiting.contains_key(id));
            items.extend(current.chain(queue.waiting.keys()).map(|id| (key.clone(), *id)));
        }
        items
    }

    /// Drops the copies of the items that wait in a queue, so that each is read from the store, and returns their ids.
    pub(crate) fn uncache(&self, key: &K) -> Vec<I> {
        let mut queues = lock(&self.queues);
        let Some(queue) = queues.get_mut(key) else { return Vec::new() };
        for (item, _) in queue.waiting.values_mut() {
            *item = None;
        }
        queue.waiting.keys().copied().collect()
    }

    /// Keeps any queue from being given up until the guard is dropped. Hold it while queueing several stored items.
    pub(crate) fn refilling(&self) -> MutexGuard<'_, ()> {
        lock(&self.refill_lock)
    }

    /// Waits until some queue has ended since this last returned. It is for one caller.
    pub(crate) async fn any_ended(&self) {
        self.ended.notified().await;
    }

    async fn serve(self: Arc<Self>, key: K, worker: Arc<dyn Worker<I, T>>, mut activity: Activity) {
        while let Some((id, item)) = self.advance(&key) {
            match self.supervisor.catch(self.place, worker.work(id, item, &mut activity)).await {
                Ok(Next::Continue) => {}
                Ok(Next::GiveUp) => {
                    let _refill = self.refilling();
                    lock(&self.queues).remove(&key);
                    break;
                }
                // If this panics too, the item stays open in the store until the next start.
                Err(panic) => {
                    _ = self.supervisor.catch(self.place, worker.after_panic(id, panic)).await;
                }
            }
        }
        self.ended.notify_one();
    }

    /// Returns whether the queue is new.
    fn insert(&self, key: &K, id: I, item: Item<T>, is_repeat: bool) -> bool {
        let mut queues = lock(&self.queues);
        let is_new = !queues.contains_key(key);
        let empty = || Queue { current: None, waiting: BTreeMap::new() };
        let queue = queues.entry(key.clone()).or_insert_with(empty);
        let is_in_work = queue.current.as_ref().is_some_and(|(current, _)| *current == id);
        if is_repeat || !is_in_work {
            let copy = match item {
                Item::Cached(item) if queue.waiting.len() < MAX_CACHED => Some(Box::new(item)),
                Item::Fresh(item) => Some(Box::new(item)),
                Item::Cached(_) | Item::Stored => None,
            };
            queue.waiting.entry(id).or_insert_with(|| (copy, self.supervisor.pending.count()));
        }
        is_new
    }

    /// Ends the current item and returns the next. After `None` the queue is gone, and its task must end.
    fn advance(&self, key: &K) -> Option<(I, Option<T>)> {
        let mut queues = lock(&self.queues);
        let queue = queues.get_mut(key)?;
        let Some((id, (item, pending))) = queue.waiting.pop_first() else {
            queues.remove(key);
            return None;
        };
        queue.current = Some((id, pending));
        Some((id, item.map(|item| *item)))
    }
}
