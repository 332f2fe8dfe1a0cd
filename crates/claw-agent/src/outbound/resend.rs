//! Sends the lost parts of a reply again, when the operator asks for that.

use claw_store::{Batch, Fate, Outcome, Record, Step, Store, StoreError};
use jiff::Timestamp;

/// Queues again the parts of `record` that are unconfirmed, refused or expired, and returns how many there were.
///
/// An unconfirmed part may then appear twice in the chat. A running engine sends the parts after its next [`scan`](crate::Engine::scan).
///
/// # Errors
///
/// Fails if the store cannot be written, or no longer has the record.
pub async fn resend(
    store: &dyn Store,
    record: &Record,
    now: Timestamp,
) -> Result<usize, StoreError> {
    let is_undelivered = record
        .verdict
        .as_ref()
        .is_some_and(|verdict| verdict.reason.as_deref() == Some("send_failed"));
    let mut batch = Batch::default();
    let mut notes = Vec::new();
    let mut parts = record.parts.as_slice();
    // The last part of an undelivered reply is the notice that the others were lost, which must not be sent again.
    if is_undelivered && let Some((notice, answer)) = parts.split_last() {
        parts = answer;
        if notice.fate.is_lost() {
            batch.mark(notice.key, Fate::Withdrawn, now);
        }
    }
    let lost = parts.iter().filter(|part| part.fate.is_lost());
    for part in lost {
        let text = format!(
            "the operator asked to send part {}/{} again; it was {}",
            part.number, part.of, part.fate
        );
        notes.push(Step::new(now, claw_store::Action::Note { text }));
        batch.mark(part.key, Fate::Queued, now);
    }
    let count = notes.len();
    if count == 0 {
        return Ok(0);
    }
    if is_undelivered {
        // Only the delivery had failed, so the outcome depends on the parts again.
        batch.conclude(record.job.id, Outcome::Replied.into(), notes);
    } else {
        batch.trace(record.job.id, notes);
    }
    store.commit(batch.into()).await?;
    Ok(count)
}
