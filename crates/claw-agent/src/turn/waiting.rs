//! What waits in a lane behind the job in work, and the pause in which more can come.

use std::collections::HashSet;

use claw_store::{Id, Job, StoreError};
use tokio::time::{Instant, sleep_until};

use super::Turns;
use crate::{
    clock::since,
    command::Command,
    journal::amended_request,
    kind::{Opening, TurnKind},
};

/// The most waiting messages that join a turn at one time.
const MAX_COLLECTED: usize = 20;
/// The most waiting jobs that are looked through for those.
const MAX_LOOKED_AT: usize = 10 * MAX_COLLECTED;
/// A turn starts within this many times its `debounce_ms`, even if its sender is never quiet.
const MAX_DEBOUNCES: u32 = 5;

/// The waiting jobs that concern the one in work.
#[derive(Default)]
pub(super) struct Waiting {
    /// Its sender's messages.
    pub(super) messages: Vec<Job>,
    /// The messages, of any sender, that have been withdrawn or edited.
    pub(super) amended: Vec<Id>,
}

impl Turns {
    /// Waits until the sender of the message `job` has been quiet for `debounce_ms`.
    ///
    /// The times are those in the journal, so a restart neither shortens the wait nor begins it again.
    pub(crate) async fn wait_for_quiet(&self, job: &Job) -> Result<(), StoreError> {
        let Some(account) = self.setup.account_at(&job.event.address) else { return Ok(()) };
        let debounce = account.policy.debounce();
        if debounce.is_zero() || TurnKind::of(job).opening != Opening::Message {
            return Ok(());
        }
        let age = |time| since(time, self.journal.now());
        let deadline =
            Instant::now() + (MAX_DEBOUNCES * debounce).saturating_sub(age(job.received_at()));
        let mut newest = job.received_at();
        let mut seen = HashSet::new();
        while Instant::now() < deadline {
            let waiting = Box::pin(self.waiting_behind(job, &mut seen)).await?;
            newest = waiting.messages.iter().map(Job::received_at).fold(newest, Ord::max);
            let left = debounce.saturating_sub(age(newest));
            if left.is_zero() {
                break;
            }
            sleep_until(deadline.min(Instant::now() + left)).await;
        }
        Ok(())
    }

    /// Returns what waits behind `job`, up to the first command. It skips the jobs in `seen`, and adds those that it reads.
    pub(super) async fn waiting_behind(
        &self,
        job: &Job,
        seen: &mut HashSet<Id>,
    ) -> Result<Waiting, StoreError> {
        let mut waiting = Waiting::default();
        let Some(session) = &job.session else { return Ok(waiting) };
        // Their cached copies are dropped, so that the lane sees it if they have got a verdict.
        for id in self.queues.lanes.uncache(session).into_iter().take(MAX_LOOKED_AT) {
            if seen.contains(&id) {
                continue;
            }
            let Some(record) = self.journal.read(|store| store.record(id)).await? else { continue };
            let other = record.job;
            if waiting.messages.len() == MAX_COLLECTED || Command::of(&other).is_some() {
                break;
            }
            seen.insert(id);
            waiting.amended.extend(amended_request(&other));
            let is_message = other.followup.is_none()
                && other.unknown.is_none()
                && other.event.message().is_some();
            let is_open = record.verdict.is_none() && !other.stopped;
            if is_message && is_open && other.event.sender.id == job.event.sender.id {
                waiting.messages.push(other);
            }
        }
        Ok(waiting)
    }
}
