//! Time-outs.

use std::sync::Arc;

use claw_protocol::MessageRef;
use jiff::Timestamp;
use tokio::sync::{Mutex, Semaphore, oneshot};

use super::{Callback, Dispatcher, Router, close};
use crate::{
    Ballot,
    ballot::after,
    store::{Slot, StoreError, slot::State},
};

const BATCH: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct Sweeper {
    router: Router,
    running: Arc<Semaphore>,
    /// Held through a sweep, so that one which finds nothing due cannot end before another's callbacks begin.
    turn: Arc<Mutex<()>>,
}

enum Swept {
    Consumed(Ballot, Callback),
    Gone,
    Left,
}

impl Sweeper {
    pub(super) fn new(router: Router) -> Self {
        let running = Arc::new(Semaphore::new(Dispatcher::MAX_TIME_OUTS as usize));
        Self { router, running, turn: Arc::default() }
    }

    pub(super) async fn run(self, mut dropped: oneshot::Receiver<()>) {
        let mut failing = false;
        while tokio::time::timeout(Dispatcher::SWEEP_INTERVAL, &mut dropped).await.is_err() {
            let swept = self.sweep().await;
            match &swept {
                Err(error) if !failing => tracing::error!(%error, "time-outs are delayed"),
                Ok(()) if failing => tracing::info!("time-outs fire again"),
                _ => {}
            }
            failing = swept.is_err();
        }
    }

    /// Consumes what is due, and starts the callbacks.
    pub(super) async fn sweep(&self) -> Result<(), StoreError> {
        let _turn = self.turn.lock().await;
        let (now, mut result) = (self.router.now(), Ok(()));
        loop {
            let due = self.router.0.store.due(now, BATCH).await?;
            let (is_last, mut progress) = (due.len() < BATCH, false);
            for message in due {
                match self.expire(message).await {
                    Ok(settled) => progress |= settled,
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

    pub(super) async fn idle(&self) {
        drop(self.running.acquire_many(Dispatcher::MAX_TIME_OUTS).await);
    }

    /// Returns whether `message` has ceased to be due.
    async fn expire(&self, message: MessageRef) -> Result<bool, StoreError> {
        let permit = self.running.clone().acquire_owned().await;
        let (router, now) = (self.router.clone(), self.router.now());
        match router.update(&message, now, |slot| self.judge(slot, now)).await? {
            Swept::Consumed(ballot, callback) => {
                tokio::spawn(async move {
                    // Nobody waits for the result, and a failure has been logged.
                    _ = router.call(&message, callback, ballot.close()).await;
                    drop(permit);
                });
                Ok(true)
            }
            Swept::Gone => Ok(true),
            Swept::Left => Ok(false),
        }
    }

    fn judge(&self, slot: &mut Option<Slot>, now: Timestamp) -> Swept {
        match slot {
            Some(Slot { due, .. }) if now < *due => return Swept::Left,
            // During an upgrade only some instances know a new callback, so those get a while to take it.
            Some(Slot { due, state: State::Open { callback, .. } })
                if !self.router.0.callbacks.contains_key(&callback.name)
                    && now < after(*due, Router::REMEMBER) =>
            {
                return Swept::Left;
            }
            _ => {}
        }
        if let Some((ballot, callback)) = close(slot, State::Expired, now) {
            return Swept::Consumed(ballot, callback);
        }
        *slot = None;
        Swept::Gone
    }
}
