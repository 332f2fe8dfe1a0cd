//! The work that this process has taken on.

use std::{collections::HashSet, sync::Arc};

use claw_protocol::Address;
use claw_store::{Id, Job, Part, PartKey, SessionKey};
use tokio::sync::watch;

use super::newer::LeftForNewer;
use crate::workers::{Queues, Supervisor};

pub(crate) struct WorkQueues {
    /// The jobs of each session. Such a queue is called a lane.
    pub(crate) lanes: Arc<Queues<SessionKey, Id, Job>>,
    /// The parts that are to be sent to each chat.
    pub(crate) outbox: Arc<Queues<Address, PartKey, Part>>,
    pub(crate) left_for_newer: LeftForNewer,
    /// The jobs in work that have been told to stop.
    stopping: watch::Sender<HashSet<Id>>,
}

impl WorkQueues {
    pub(crate) fn new(supervisor: &Arc<Supervisor>) -> Self {
        Self {
            lanes: Arc::new(Queues::new("a turn", Arc::clone(supervisor))),
            outbox: Arc::new(Queues::new("a send", Arc::clone(supervisor))),
            left_for_newer: LeftForNewer::default(),
            stopping: watch::Sender::default(),
        }
    }

    /// Makes a job see that the store has a stop for it. One that waits is read again, and one in work is interrupted.
    pub(super) fn stop(&self, session: &SessionKey, id: Id) {
        self.lanes.uncache(session);
        if self.lanes.current().contains(&id) {
            self.stopping.send_modify(|stopping| _ = stopping.insert(id));
        }
    }

    /// Waits until the job `id`, which is in work, is told to stop.
    pub(crate) async fn stopped(&self, id: Id) {
        // This fails only when the sender is gone, and `self` holds it.
        _ = self.stopping.subscribe().wait_for(|stopping| stopping.contains(&id)).await;
    }

    /// Forgets that the job `id`, which has ended, was told to stop.
    pub(crate) fn clear_stop(&self, id: Id) {
        self.stopping.send_if_modified(|stopping| stopping.remove(&id));
    }
}
