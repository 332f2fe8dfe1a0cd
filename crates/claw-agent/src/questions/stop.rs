//! What `/stop` does to the open questions of a chat.

use claw_protocol::Event;
use claw_store::{Batch, Closure, StoreError};

use super::Questions;
use crate::task;

impl Questions {
    /// Closes the open approvals of the sender of `stop`, or everyone's for an admin, and returns how many.
    ///
    /// Their other questions stay open, but no longer carry an approval for the rest of their task.
    pub(crate) async fn stop(
        &self,
        stop: &Event,
        is_admin: bool,
        batch: &mut Batch,
    ) -> Result<usize, StoreError> {
        let mut open = self.open_in(&stop.address).await?;
        open.retain(|inquiry| is_admin || inquiry.origin.sender.id == stop.sender.id);
        open.retain(|inquiry| self.setup.get().is_same_conversation(&inquiry.origin, stop));
        let mut closed = 0;
        for mut inquiry in open {
            if inquiry.call.is_some() {
                let note = format!("approval {} is closed by /stop", inquiry.code);
                batch.trace(inquiry.part.request, vec![self.journal.note(&note)]);
                task::abandon(&inquiry.task, inquiry.worker.as_ref(), batch);
                self.close(inquiry, Closure::Stopped, Some(stop.sender.clone()), batch);
                closed += 1;
            } else if !inquiry.task.approvals.is_empty() {
                inquiry.task.approvals.clear();
                batch.inquire(inquiry);
            }
        }
        Ok(closed)
    }
}
