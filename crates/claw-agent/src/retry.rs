//! Runs failed messages again, when the operator asks for that.

use claw_protocol::AgentId;
use claw_store::{
    Action, Batch, Fate, Filter, Id, Outcome, Record, Step, Store, StoreError, Verdict,
    records_since,
};
use jiff::Timestamp;

use crate::kind::TurnKind;

/// The most messages that [`retryable_since`] returns.
pub const MAX_RETRIED: usize = 10_000;

/// Why a message cannot be run again.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RetryError {
    /// It has not failed.
    #[error("request {0} has not failed; it is {1}")]
    NotFailed(Id, Verdict),
    /// It has its answer, which the platform has refused. [`resend`](crate::resend) is for that.
    #[error("request {0} was answered, and only the sending failed; resend it instead")]
    Unsent(Id),
    /// It never got a turn, or its turn is one that nobody waits for any more, such as a beat or a subagent's.
    #[error("request {0} is not a turn that a chat is waiting for")]
    NoTurn(Id),
    /// It has been withdrawn, stopped or erased since.
    #[error("request {0} has been withdrawn, stopped or erased")]
    Gone(Id),
    /// The store [cannot](Store::can_suspend) open a job again.
    #[error("this store cannot run a message again")]
    Unsupported,
    /// The store failed. It is a conflict if one of the messages has just been retried by someone else.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Opens the jobs of `records` again, all or none. A running engine takes them up after its next
/// [`scan`](crate::Engine::scan), in order and whatever their age.
///
/// # Errors
///
/// Fails, and changes nothing, as the variants of [`RetryError`] say.
pub async fn retry(
    store: &dyn Store,
    records: &[Record],
    now: Timestamp,
) -> Result<(), RetryError> {
    if !store.can_suspend() {
        return Err(RetryError::Unsupported);
    }
    let mut batch = Batch::default();
    for record in records {
        check(record)?;
        batch.retry(record.job.id, vec![Step::new(now, Action::Retried)]);
        // An apology that did not arrive must not make the answer count as partly lost.
        for part in record.parts.iter().filter(|part| part.fate.is_lost() && part.draft.is_literal)
        {
            batch.mark(part.key, Fate::Withdrawn, now);
        }
    }
    Ok(store.commit(batch.into()).await.map(drop)?)
}

/// Returns the messages from the time `since` on that [`retry`] would take, oldest first. With `agent`, only its own.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn retryable_since(
    store: &dyn Store,
    since: Timestamp,
    agent: Option<AgentId>,
) -> Result<Vec<Record>, StoreError> {
    let mut filter = Filter::default().with_outcome(Outcome::Failed);
    filter.agent = agent;
    records_since(store, filter, since, MAX_RETRIED, |record| check(record).is_ok()).await
}

fn check(record: &Record) -> Result<(), RetryError> {
    let job = &record.job;
    let verdict = record.outcome();
    let is_erased = match &job.followup {
        Some(followup) => followup.text.is_empty(),
        None => job
            .event
            .message()
            .is_some_and(|message| message.segments.is_empty() && message.quote.is_none()),
    };
    if verdict.outcome != Outcome::Failed {
        Err(RetryError::NotFailed(job.id, verdict))
    } else if verdict.reason.as_deref() == Some("send_failed") {
        Err(RetryError::Unsent(job.id))
    } else if job.session.is_none() || job.unknown.is_some() || !TurnKind::of(job).is_awaited {
        Err(RetryError::NoTurn(job.id))
    } else if is_erased || job.stopped {
        Err(RetryError::Gone(job.id))
    } else {
        Ok(())
    }
}
