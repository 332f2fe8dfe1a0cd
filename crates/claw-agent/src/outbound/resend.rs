//! Sending again, which is the operator's choice.

use claw_store::{Batch, Fate, Outcome, Record, Step, Store, StoreError};
use jiff::Timestamp;

/// Queues again the parts of `record` that are unconfirmed, refused or expired, and returns how many there were.
///
/// An unconfirmed part may then show twice. A running engine takes them up at its next [`scan`](crate::Engine::scan).
pub async fn resend(
    store: &dyn Store,
    record: &Record,
    now: Timestamp,
) -> Result<usize, StoreError> {
    let is_undelivered = record
        .verdict
        .as_ref()
        .is_some_and(|verdict| verdict.reason.as_deref() == Some("send_failed"));
    // The last part of such a record is the notice that the others were lost, which would no longer be true.
    let (mut batch, mut notes, mut parts) = (Batch::default(), Vec::new(), &*record.parts);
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
    match count {
        0 => return Ok(0),
        // The answer itself was good, so its outcome depends on the parts again.
        _ if is_undelivered => batch.conclude(record.job.id, Outcome::Replied.into(), notes),
        _ => batch.trace(record.job.id, notes),
    }
    store.commit(batch.into()).await?;
    Ok(count)
}
