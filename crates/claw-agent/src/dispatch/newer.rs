//! Jobs and parts that only a newer release can do. They stay in the store as they are, and other work goes past them.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
    time::Duration,
};

use claw_protocol::Address;
use claw_store::{Id, OpenJob, PartKey};
use tokio::time::Instant;

use crate::sync::lock;

/// How long such work is passed over before it is read again. A newer node may have moved it to a state that is known.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// The ids of that work, each with when it was last read. It never holds more than the store has open.
#[derive(Default)]
pub(crate) struct LeftForNewer(Mutex<HashMap<Id, Instant>>);

impl LeftForNewer {
    /// Notes that the job or part `id` of `request` needs a release that knows `name`.
    pub(crate) fn add(&self, id: Id, request: Id, name: &str) {
        if lock(&self.0).insert(id, Instant::now()).is_none() {
            tracing::warn!(%request, name, "this work is from a newer release, and waits for one");
        }
    }

    /// Takes that work out of the lists of all that is open, and forgets the work that is no longer in them.
    pub(crate) fn remove_from(&self, jobs: &mut Vec<OpenJob>, parts: &mut Vec<(PartKey, Address)>) {
        let mut left = lock(&self.0);
        if left.is_empty() {
            return;
        }
        let job_ids = jobs.iter().map(|job| job.id);
        let open: HashSet<_> = job_ids.chain(parts.iter().map(|(key, _)| key.id)).collect();
        left.retain(|id, _| open.contains(id));
        let is_due = |id| left.get(&id).is_none_or(|read| read.elapsed() >= READ_AGAIN_AFTER);
        jobs.retain(|job| is_due(job.id));
        parts.retain(|(key, _)| is_due(key.id));
    }

    pub(crate) fn count(&self) -> usize {
        lock(&self.0).len()
    }
}
