//! A turn that ends without an answer: the operator gets the detail, and the chat one short notice.

use claw_store::{Batch, Cause, Id, Job, Outcome, Step, StoreError, Verdict};

use crate::{core::Core, notice::Notice, outbox, subagent};

#[derive(Debug)]
pub(crate) struct Failure {
    verdict: Verdict,
    /// For the log and `claw why`, and never for a chat.
    detail: String,
    is_told: bool,
}

impl Failure {
    pub(crate) fn new(reason: &'static str, detail: impl ToString) -> Self {
        Self {
            verdict: Verdict::because(Outcome::Failed, reason),
            detail: detail.to_string(),
            is_told: true,
        }
    }

    /// The end of a turn that was told to stop. Whoever did that tells the chat.
    pub(crate) fn stopped(by: &str) -> Self {
        Self {
            verdict: Outcome::Cancelled.into(),
            detail: format!("stopped by {by}"),
            is_told: false,
        }
    }

    /// For a failure that the chat has been told of before.
    pub(crate) fn without_notice(self) -> Self {
        Self { is_told: false, ..self }
    }

    /// Adds the verdict to `batch` and, if the job is known, the notice.
    pub(crate) fn conclude(
        self,
        core: &Core,
        id: Id,
        job: Option<&Job>,
        mut steps: Vec<Step>,
        batch: &mut Batch,
    ) {
        steps.push(core.note(&self.detail));
        let verdict = self.tell(core, id, job, batch);
        batch.conclude(id, verdict, steps);
    }

    /// Logs the failure, adds the notice to `batch`, and returns the verdict. A task's notice goes to its parent.
    pub(crate) fn tell(self, core: &Core, id: Id, job: Option<&Job>, batch: &mut Batch) -> Verdict {
        let reason = self.verdict.reason.as_deref().unwrap_or_default();
        match job.filter(|_| self.is_told) {
            // Nobody has asked for these, so nobody is waiting to hear.
            Some(own) if matches!(own.cause(), Some(Cause::Beat | Cause::Remark)) => {}
            Some(task) if task.cause() == Some(&Cause::Task) => {
                subagent::report(core, task, Err(reason), batch)
            }
            Some(job) => {
                outbox::tell(core, job, core.say(Notice::Failed { reason, request: id }), batch)
            }
            None => {}
        }
        if self.is_told {
            tracing::error!(request = %id, reason, "{}", core.setup().masker.mask(&self.detail));
        }
        self.verdict
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new("store_error", error)
    }
}
