//! The background task that times questions out, and removes slots that have expired.

use std::sync::Arc;

use claw_protocol::MessageRef;
use jiff::Timestamp;
use tokio::sync::{Mutex, Semaphore, oneshot};

use super::{Callback, Dispatcher, Router, close};
use crate::{
    Ballot,
    ballot::saturating_add,
    store::{Slot, StoreError, slot::State},
};

/// How many due messages are read from the store at a time.
const BATCH_SIZE: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct Sweeper {
    router: Router,
    /// Each running callback holds one permit.
    running: Arc<Semaphore>,
    /// Held for a whole sweep. Without it, a sweep that finds nothing due could return before the callbacks of a
    /// concurrent sweep have started.
    sweep_lock: Arc<Mutex<()>>,
}

enum Expiry {
    Consumed(Ballot, Callback),
    Removed,
    Kept,
}

impl Sweeper {
    pub(super) fn new(router: Router) -> Self {
        let running = Arc::new(Semaphore::new(Dispatcher::MAX_TIME_OUTS as usize));
        Self { router, running, sweep_lock: Arc::default() }
    }

    pub(super) async fn run(self, mut stopped: oneshot::Receiver<()>) {
        let mut failing = false;
        while tokio::time::timeout(Dispatcher::SWEEP_INTERVAL, &mut stopped).await.is_err() {
            let swept = self.sweep().await;
            match &swept {
                Err(error) if !failing => tracing::error!(%error, "time-outs are delayed"),
                Ok(()) if failing => tracing::info!("time-outs fire again"),
                _ => {}
            }
            failing = swept.is_err();
        }
        // A time-out that is under way still reaches whoever waits for it.
        self.idle().await;
        self.router.0.waiters.stop();
    }

    /// Consumes what is due, and starts the callbacks.
    pub(super) async fn sweep(&self) -> Result<(), StoreError> {
        let _guard = self.sweep_lock.lock().await;
        let now = self.router.now();
        let mut result = Ok(());
        loop {
            let due = self.router.0.store.due(now, BATCH_SIZE).await?;
            let is_last = due.len() < BATCH_SIZE;
            let mut progress = false;
            for message in due {
                match self.expire(message).await {
                    Ok(is_settled) => progress |= is_settled,
                    Err(error @ StoreError::Unavailable(_)) => return Err(error),
                    // One bad record must not hold up the rest.
                    Err(error) => result = Err(error),
                }
            }
            if is_last || !progress {
                return result;
            }
            tokio::task::yield_now().await;
        }
    }

    /// Waits until no time-out callback is running.
    pub(super) async fn idle(&self) {
        drop(self.running.acquire_many(Dispatcher::MAX_TIME_OUTS).await);
    }

    /// Times out or removes the slot of `message`. Returns `false` if the slot was left as it was.
    async fn expire(&self, message: MessageRef) -> Result<bool, StoreError> {
        let permit = self.running.clone().acquire_owned().await;
        let router = self.router.clone();
        let now = router.now();
        match router.update(&message, now, |slot| self.expire_slot(slot, now)).await? {
            Expiry::Consumed(ballot, callback) => {
                tokio::spawn(async move {
                    // Nobody waits for the result, and a failure has been logged.
                    _ = router.call(&message, callback, ballot.close()).await;
                    drop(permit);
                });
                Ok(true)
            }
            Expiry::Removed => Ok(true),
            Expiry::Kept => Ok(false),
        }
    }

    fn expire_slot(&self, slot: &mut Option<Slot>, now: Timestamp) -> Expiry {
        match slot {
            Some(Slot { due, .. }) if now < *due => return Expiry::Kept,
            // During an upgrade only some instances know a new callback, so those get a while to take it.
            Some(Slot { due, state: State::Open { callback, .. } })
                if !self.router.0.callbacks.contains_key(&callback.name)
                    && now < saturating_add(*due, Router::REMEMBER) =>
            {
                return Expiry::Kept;
            }
            _ => {}
        }
        if let Some((ballot, callback)) = close(slot, State::Expired, now) {
            return Expiry::Consumed(ballot, callback);
        }
        *slot = None;
        Expiry::Removed
    }
}
