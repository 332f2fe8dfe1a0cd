//! What the delivery of a question means for it.

use std::time::Duration;

use async_trait::async_trait;
use claw_protocol::MessageId;
use claw_store::{Batch, Cause, Closure, Fate, Inquiry, Part, StoreError};

use super::{QuestionTimer, Questions, approval::YES_FOR_TASK};
use crate::{clock::later, outbound::QuestionTracker};

/// The store keeps whole milliseconds, and a deadline must not fire early.
const ROUNDING: Duration = Duration::from_nanos(999_999);

#[async_trait]
impl QuestionTracker for Questions {
    /// If the chat may have seen the question, its time starts to run. Otherwise it is closed.
    async fn on_fate(&self, part: &Part, fate: &Fate, batch: &mut Batch) -> Result<(), StoreError> {
        let inquiry = self.journal.read(|store| store.inquiry(part.key.id)).await?;
        let Some(mut inquiry) = inquiry.filter(is_undelivered) else { return Ok(()) };
        let now = self.journal.now();
        if matches!(fate, Fate::Sent { .. } | Fate::Unconfirmed { .. }) {
            inquiry.closed = None;
            inquiry.ballot.start(now);
            let deadline = later(inquiry.ballot.deadline().unwrap_or(now), ROUNDING);
            batch.set_timer(QuestionTimer::Deadline(inquiry.id()).at(deadline));
        } else {
            inquiry.closed = Some((now, Closure::Undelivered));
            if inquiry.worker.is_some() {
                // A worker must not wait for ever. It goes on without the call, so no resend may open this again.
                inquiry.closed = Some((now, Closure::Expired));
                let text = format!(
                    "Approval {} could not be asked for. The call was not run.",
                    inquiry.code
                );
                self.tell_agent(&inquiry, Cause::Decision, text, batch);
            }
            let note = format!("question {} was not delivered, and is closed", inquiry.code);
            batch.trace(part.key.request, vec![self.journal.note(&note)]);
        }
        batch.inquire(inquiry);
        Ok(())
    }

    /// Counts the reactions that came before the receipt, and offers the choices as reactions.
    async fn on_receipt(&self, part: &Part, message: &MessageId) -> Result<(), StoreError> {
        for record in self.journal.read(|store| store.records_of(message)).await? {
            let event = &record.job.event;
            let is_held = record.verdict.is_none() && event.reaction().is_some();
            if is_held && event.address.account == part.address.account {
                match self.review_held(record.job.id).await {
                    // The reaction's own timer sees to it.
                    Err(StoreError::Conflict(_)) => {}
                    result => result?,
                }
            }
        }
        let mut offered: Vec<_> =
            part.draft.choices.iter().map(|choice| choice.emoji.clone()).collect();
        if part.draft.is_literal {
            // It is an approval. Most platforms have no reaction for its third choice, but a button or a number.
            offered.retain(|emoji| emoji.as_str() != YES_FOR_TASK);
        }
        self.outbound.react_later(part.key.request, &part.address, message, offered);
        Ok(())
    }
}

/// Returns whether the question has yet to be delivered. After `claw resend`, that includes one closed as undelivered.
fn is_undelivered(inquiry: &Inquiry) -> bool {
    let is_decided = inquiry.closed.is_some_and(|(_, how)| how != Closure::Undelivered);
    inquiry.ballot.deadline().is_none() && !is_decided
}
