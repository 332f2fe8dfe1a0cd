//! Fires the store's timers. A timer is removed in the commit that does its work, so that work is done once.

use std::{sync::Arc, time::Duration};

use claw_store::{Batch, Id, StoreError, Timer};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{clock::later, core::Core, gauge::Counted, questions};

/// How long a timer whose work failed is put off.
const RETRY: Duration = Duration::from_secs(60);

/// What a timer is for.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Alarm {
    /// The end of this question.
    Deadline(Id),
    /// The end of the wait for a receipt that would explain this reaction.
    Held(Id),
}

impl Alarm {
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Deadline(id) => format!("deadline:{id}"),
            Self::Held(id) => format!("held:{id}"),
        }
    }

    pub(crate) fn at(&self, due: Timestamp) -> Timer {
        // The store keeps milliseconds, and a timer must not fire early.
        Timer {
            key: self.key(),
            due: later(due, Duration::from_nanos(999_999)),
            data: serde_json::json!(self),
        }
    }
}

/// `busy` covers the timers that came due while the gateway was down.
pub(crate) async fn serve(core: Arc<Core>, busy: [Counted; 2]) {
    let mut busy = Some(busy);
    loop {
        let due = match next(&core).await {
            Ok(Some(timer)) if timer.due <= core.clock.now() => {
                fire(&core, timer).await;
                continue;
            }
            Ok(timer) => timer.map_or(Timestamp::MAX, |timer| timer.due),
            Err(error) => {
                core.store_failed(&error);
                later(core.clock.now(), RETRY)
            }
        };
        drop(busy.take());
        tokio::select! {
            () = core.clock.sleep_until(due) => {}
            () = core.timers_changed.notified() => {}
            () = core.draining.cancelled() => return,
        }
        busy = Some(core.busy());
    }
}

async fn next(core: &Core) -> Result<Option<Timer>, StoreError> {
    Ok(core.retrying(|store| store.timers("", 1)).await?.pop())
}

async fn fire(core: &Arc<Core>, timer: Timer) {
    let fired = async {
        match Alarm::deserialize(&timer.data)? {
            Alarm::Deadline(question) => questions::expire(core, question).await,
            Alarm::Held(reaction) => questions::release(core, reaction).await,
        }
    };
    // After a conflict the timer is gone or due again, and either way the next look at the table is right.
    if let Err(error) = fired.await
        && !matches!(error, StoreError::Conflict(_))
    {
        tracing::error!(timer = timer.key, %error, "a timer's work failed, and is tried again in a minute");
        let mut batch = Batch::default();
        batch.set_timer(Timer { due: later(core.clock.now(), RETRY), ..timer });
        if core.commit(batch).await.is_err() {
            tokio::time::sleep(RETRY).await;
        }
    }
}
