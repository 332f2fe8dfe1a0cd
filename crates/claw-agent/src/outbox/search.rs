//! Looks in a chat's history for a part that got no receipt.

use std::time::Duration;

use claw_protocol::{
    MessageId,
    adapter::{CallError, History},
};
use claw_store::{Part, StoreError};
use jiff::Timestamp;

use crate::{
    clock::{earlier, later},
    core::Core,
};

/// How long a send is given to show in the chat's history.
pub(super) const SETTLE: Duration = Duration::from_secs(3);
/// How far the platform's clock may be behind ours.
const SKEW: Duration = Duration::from_secs(300);
/// How far the platform's own servers may disagree about the time.
const JITTER: Duration = Duration::from_secs(5);

/// Returns the message in the chat's history that matches `part` and belongs to no other part.
pub(super) async fn look_for(
    core: &Core,
    history: &dyn History,
    part: &Part,
    doubted: Timestamp,
) -> Result<Result<Option<MessageId>, CallError>, StoreError> {
    core.clock.sleep_until(later(doubted, SETTLE)).await;
    // Adapters read only so far back, which in a busy chat is less than the skew.
    let asked = asked_at(core, part).await?.map(|time| earlier(time.min(part.since), JITTER));
    let since = earlier(part.since, SKEW).max(asked.unwrap_or(Timestamp::MIN));
    let found = match history.find_sent(&part.address.chat, &part.draft, since).await {
        Ok(found) => found,
        Err(error) => return Ok(Err(error)),
    };
    for id in found.into_iter().rev() {
        let message = part.address.message(id);
        if core.retrying(|store| store.sent(&message)).await?.is_none() {
            return Ok(Ok(Some(message.id)));
        }
    }
    Ok(Ok(None))
}

/// Returns when the message that `part` goes back to was written, if the clock of the part's platform says.
async fn asked_at(core: &Core, part: &Part) -> Result<Option<Timestamp>, StoreError> {
    let mut id = part.key.request;
    while let Some(record) = core.retrying(|store| store.record(id)).await? {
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
