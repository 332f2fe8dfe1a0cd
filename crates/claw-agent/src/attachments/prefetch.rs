//! Fetches the attachments of a message that must wait for its turn, since their links may not last that long.

use std::sync::Arc;

use claw_store::{Change, Job};

use super::{Attachments, MAX_PER_MESSAGE, all_of};
use crate::journal::Subscriber;

/// It must hear of a job before the [`Dispatch`](crate::dispatch::Dispatch) does, which puts the job itself in the lane.
impl Subscriber for Attachments {
    fn committed(self: Arc<Self>, change: &Change) {
        let Change::Accept(job, _) = change else { return };
        let Some(session) = job.session.as_ref().filter(|_| job.followup.is_none()) else { return };
        if has_attachments(job) && !self.dispatch.starts_at_once(session) {
            let attachments = Arc::clone(&self);
            let job = job.clone();
            let busy = self.supervisor.busy();
            self.supervisor.spawn("a download", async move {
                let _busy = busy;
                attachments.prefetch(&job).await;
            });
        }
    }
}

impl Attachments {
    async fn prefetch(&self, job: &Job) {
        let setup = self.setup.get();
        if let Some(message) = job.event.message()
            && let Some(account) = setup.account_at(&job.event.address)
            && let Some(agent) = job.agent.as_ref().and_then(|id| setup.agents.get(id))
        {
            for (path, media) in all_of(job, message).take(MAX_PER_MESSAGE) {
                // The turn tries again, and reports what still fails.
                if self.fetch(account, agent, job, &path, media).await.is_err() {
                    continue;
                }
                // `/forget` may have erased the chat's files while this one was on its way.
                if self.is_withdrawn(job).await {
                    if let Err(error) = agent.workspace.remove(path).await {
                        tracing::warn!(request = %job.id, %error, "the file of a stopped message could not be deleted");
                    }
                    return;
                }
            }
        }
    }

    /// Returns whether `job` has been stopped, or its words erased.
    async fn is_withdrawn(&self, job: &Job) -> bool {
        let Ok(Some(record)) = self.journal.read(|store| store.record(job.id)).await else {
            return false;
        };
        record.job.stopped || !has_attachments(&record.job)
    }
}

fn has_attachments(job: &Job) -> bool {
    job.event.message().is_some_and(|message| all_of(job, message).next().is_some())
}
