//! Looks in a chat's history for a part that got no receipt.

use std::time::Duration;

use claw_protocol::{
    MessageId,
    adapter::{CallError, History},
};
use claw_store::{Part, StoreError};
use jiff::Timestamp;

use super::Outbound;
use crate::{
    clock::{earlier, later},
    journal::Journal,
    setup::Account,
};

/// How long a send is given to show in the chat's history.
pub(super) const SETTLE: Duration = Duration::from_secs(3);
/// How far the platform's clock may be behind ours.
const SKEW: Duration = Duration::from_secs(300);
/// How far the platform's own servers may disagree about the time.
const JITTER: Duration = Duration::from_secs(5);

/// Returns the message in the chat's history that matches `part` and belongs to no other part.
///
/// `doubted_at` is when the send was last known to be without a receipt.
pub(super) async fn look_for(
    outbound: &Outbound,
    account: &Account,
    history: &dyn History,
    part: &Part,
    doubted_at: Timestamp,
) -> Result<Result<Option<MessageId>, CallError>, StoreError> {
    let journal = &outbound.journal;
    journal.clock.sleep_until(later(doubted_at, SETTLE)).await;
    let since = earliest_send(outbound, part).await?;
    let search = history.find_sent(&part.address.chat, &part.draft, since);
    let found = match account.watch(search, Result::is_ok).await {
        Ok(found) => found,
        Err(error) => return Ok(Err(error)),
    };
    for id in found.into_iter().rev() {
        let message = part.address.message(id);
        if journal.read(|store| store.sent(&message)).await?.is_none() {
            return Ok(Ok(Some(message.id)));
        }
    }
    Ok(Ok(None))
}

/// Returns the earliest time, by the platform's clock, at which `part` can have been posted.
async fn earliest_send(outbound: &Outbound, part: &Part) -> Result<Timestamp, StoreError> {
    let now = outbound.journal.now();
    // A time in the future was stored by a clock that has been set back since, so it says nothing.
    if part.since > now {
        return Ok(earlier(now, outbound.setup.get().max_age));
    }
    let earliest = earlier(part.since, SKEW);
    // Adapters read only so far back, which in a busy chat is less than the skew. The part cannot be older than the
    // message that it answers.
    Ok(match asked_at(&outbound.journal, part).await? {
        Some(asked) => earliest.max(earlier(asked.min(part.since), JITTER)),
        None => earliest,
    })
}

/// Returns when the message that `part` goes back to was written, if that was on the same account.
async fn asked_at(journal: &Journal, part: &Part) -> Result<Option<Timestamp>, StoreError> {
    let mut id = part.key.request;
    while let Some(record) = journal.read(|store| store.record(id)).await? {
        let event = &record.job.event;
        match record.job.followup {
            Some(followup) if followup.parent < id => id = followup.parent,
            None if event.message().is_some() && event.address.account == part.address.account => {
                return Ok(Some(event.at));
            }
            _ => break,
        }
    }
    Ok(None)
}
