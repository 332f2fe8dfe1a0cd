//! The timers that start background work on memory.

use std::{sync::Arc, time::Duration};

use claw_memory::Scope;
use claw_protocol::AgentId;
use claw_store::{Batch, SessionKey, StoreError, Timer};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Memories, background::Task, notes};
use crate::clock::later;

/// How long a timer is put off when its work starts. That work sets or clears the timer when it ends.
const PUT_OFF: Duration = Duration::from_secs(900);
/// The most timers of one kind that a start looks through for work that was cut off. The rest wait out their time.
const MAX_RESUMED: u32 = 50_000;

/// What a timer of this module is for. This is stored, so its names must not change.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MemoryTimer {
    /// A look at whether a session needs notes. `is_due` says that it did when the timer was set.
    Notes { session: SessionKey, is_due: bool },
    /// Another try at exporting an agent's exchanges to its backend.
    #[serde(rename = "forward")]
    Export { agent: AgentId, failures: u32 },
}

impl MemoryTimer {
    pub(super) fn key(&self) -> String {
        match self {
            Self::Notes { session, .. } => format!("notes:{session}"),
            Self::Export { agent, .. } => format!("forward:{agent}"),
        }
    }

    pub(super) fn at(&self, due: Timestamp) -> Timer {
        Timer { key: self.key(), due, data: serde_json::json!(self) }
    }
}

impl Memories {
    /// Puts off a timer that is due, and queues its work. A timer whose agent is gone is dropped.
    pub(crate) async fn fire(
        self: &Arc<Self>,
        stored: &Timer,
        timer: MemoryTimer,
    ) -> Result<(), StoreError> {
        let work = match &timer {
            MemoryTimer::Notes { session, .. } => notes::owner(&self.setup.get(), session)
                .map(|(_, scope)| (scope, Task::Notes(session.clone()))),
            MemoryTimer::Export { agent, failures } => {
                Some((Scope::shared(agent), Task::Export(agent.clone(), *failures)))
            }
        };
        let mut batch = Batch::default();
        match work {
            // The stored data is kept as it is, since a newer release may have added to it.
            Some(_) => {
                batch.set_timer(Timer { due: later(self.journal.now(), PUT_OFF), ..stored.clone() })
            }
            None => batch.clear_timer(timer.key()),
        }
        self.journal.commit(batch).await?;
        if let Some((scope, task)) = work {
            self.queue(scope, task);
        }
        Ok(())
    }

    /// Takes up the background work that the last run had in hand.
    pub(crate) async fn resume(self: &Arc<Self>) -> Result<(), StoreError> {
        for prefix in ["notes:", "forward:"] {
            for stored in self.journal.read(|store| store.timers(prefix, MAX_RESUMED)).await? {
                if let Ok(
                    timer @ (MemoryTimer::Notes { is_due: true, .. } | MemoryTimer::Export { .. }),
                ) = MemoryTimer::deserialize(&stored.data)
                {
                    self.fire(&stored, timer).await?;
                }
            }
        }
        Ok(())
    }
}
