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
    let lost = record.parts.iter().filter(|part| {
        matches!(part.fate, Fate::Unconfirmed { .. } | Fate::Refused { .. } | Fate::Expired)
    });
    let (mut batch, mut notes) = (Batch::default(), Vec::new());
    for part in lost {
        let text = format!(
            "the operator asked to send part {}/{} again; it was {}",
            part.number, part.of, part.fate
        );
        notes.push(Step::new(now, claw_store::Action::Note { text }));
        batch.mark(part.key, Fate::Queued, now);
    }
    let count = notes.len();
    match &record.verdict {
        _ if count == 0 => return Ok(0),
        // The answer itself was good, so its outcome depends on the parts again.
        Some(verdict) if verdict.reason.as_deref() == Some("send_failed") => {
            batch.conclude(record.job.id, Outcome::Replied.into(), notes);
        }
        _ => batch.trace(record.job.id, notes),
    }
    store.commit(batch.into()).await?;
    Ok(count)
}
