//! Tracks the jobs and parts that only a newer release can handle. They stay unchanged in the store, and do not block other work.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
    time::Duration,
};

use claw_protocol::Address;
use claw_store::{Id, OpenJob, PartKey};
use tokio::time::Instant;

use crate::sync::lock;

/// How long such work is skipped before it is read again. By then a newer node may have moved it to a state that this release knows.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// The id of each such job or part, and when it was last read. It never has more entries than the store has open work.
#[derive(Default)]
pub(crate) struct LeftForNewer(Mutex<HashMap<Id, Instant>>);

impl LeftForNewer {
    /// Notes that the job or part `id` of `request` needs a release that knows `name`.
    pub(crate) fn add(&self, id: Id, request: Id, name: &str) {
        if lock(&self.0).insert(id, Instant::now()).is_none() {
            tracing::warn!(%request, name, "this work is from a newer release, and waits for one");
        }
    }

    /// Removes the work that is still skipped from the store's lists of open work, and forgets work that is no longer open.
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
