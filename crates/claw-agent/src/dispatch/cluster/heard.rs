//! Follows the messages that other nodes take in, which flood limits and anchors need to know of.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use claw_store::{Id, Job, StoreError};
use tokio::time::Instant;

use crate::{clock::earlier, journal::Journal, sync::lock};

/// How far back a node looks at most. Flood limits look no further.
const HORIZON: Duration = Duration::from_secs(120);
/// How long after its id was made an event may be committed and still be seen.
const COMMIT_DELAY: Duration = Duration::from_secs(3);
/// How often a node that knows of no other looks all the same. One may have stored messages just before it left.
const LOOK_ALONE_EVERY: Duration = Duration::from_secs(1);
/// The most events that are read at once.
const MAX_EVENTS: u32 = 5000;

#[derive(Default)]
pub(super) struct HeardElsewhere(Mutex<Cursor>);

#[derive(Default)]
struct Cursor {
    /// The next read starts after this id.
    after: Id,
    /// The events after that id which have been returned already.
    seen: BTreeSet<Id>,
    last_read: Option<Instant>,
}

impl HeardElsewhere {
    /// Returns the messages that nodes in other slots than `slot` have stored since the last call.
    pub(super) async fn read_new(
        &self,
        journal: &Journal,
        slot: u8,
        is_alone: bool,
    ) -> Result<Vec<Job>, StoreError> {
        let last_read = lock(&self.0).last_read;
        if is_alone && last_read.is_some_and(|at| at.elapsed() < LOOK_ALONE_EVERY) {
            return Ok(Vec::new());
        }
        let now = journal.now();
        let after = Id::at(earlier(now, HORIZON)).max(lock(&self.0).after);
        let mut jobs = journal.read(|store| store.heard_elsewhere(slot, after, MAX_EVENTS)).await?;

        let cursor = &mut *lock(&self.0);
        cursor.last_read = Some(Instant::now());
        jobs.retain(|job| cursor.seen.insert(job.id));
        cursor.after = Id::at(earlier(now, COMMIT_DELAY));
        cursor.seen = cursor.seen.split_off(&cursor.after);
        for job in &jobs {
            journal.observe_id(job.id);
        }
        Ok(jobs)
    }
}
