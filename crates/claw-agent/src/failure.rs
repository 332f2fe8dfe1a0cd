//! A turn that ends badly: the operator gets the detail, and the chat one short notice.

use claw_protocol::Draft;
use claw_store::{Batch, Id, Job, Outcome, Step, StoreError, Verdict};

use crate::{core::Core, outbox};

#[derive(Debug)]
pub(crate) struct Failure {
    /// The fixed word in the journal.
    reason: &'static str,
    /// For the log and `claw why`, and never for a chat.
    detail: String,
}

impl Failure {
    pub(crate) fn new(reason: &'static str, detail: impl ToString) -> Self {
        Self { reason, detail: detail.to_string() }
    }

    /// Adds the verdict and, if the job is known, the notice to `batch`.
    pub(crate) fn conclude(
        self,
        core: &Core,
        id: Id,
        job: Option<&Job>,
        mut steps: Vec<Step>,
        batch: &mut Batch,
    ) {
        tracing::error!(request = %id, reason = self.reason, "{}", core.setup().masker.mask(&self.detail));
        steps.push(core.note(&self.detail));
        batch.conclude(id, Verdict::because(Outcome::Failed, self.reason), steps);
        if let Some(job) = job {
            let notice = Draft::plain(format!("{} (request {id})", self.notice()));
            outbox::post(core, job, vec![notice], batch);
        }
    }

    fn notice(&self) -> &'static str {
        match self.reason {
            "model_error" => "Sorry, I could not get an answer from the model.",
            "no_model" => "Sorry, no model is set up for me yet.",
            "tool_limit" => "Sorry, that took too many steps, so I stopped.",
            "send_failed" => "Sorry, my answer could not be delivered.",
            _ => "Sorry, something went wrong on my side.",
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new("store_error", error)
    }
}
