//! Hands a part to its adapter, at the pace that the account allows.

use std::{borrow::Cow, time::Duration};

use claw_protocol::{Draft, Media, MediaSource, MessageId, Segment, adapter::SendError};
use claw_store::Part;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{
    byte_budget::ByteBudget,
    setup::Account,
    sync::lock,
    workspace::{file_size, read_file},
};

/// A guard against an adapter that never returns. Adapters have shorter time-outs of their own.
pub(super) const SEND_TIMEOUT: Duration = Duration::from_secs(900);
/// The longest interval between two sends that a rate limit can ask for.
const MAX_INTERVAL: Duration = Duration::from_secs(3600);

/// Waits out the gap before the part `number` of an answer, and then for the account's next free moment.
pub(super) async fn pace(account: &Account, number: u32) {
    let policy = &account.policy;
    if number > 1 && policy.reply.gap_ms > 0 {
        sleep(Duration::from_millis(policy.reply.gap_ms)).await;
    }
    // A rate of zero gives no interval, and so no limit.
    if let Ok(interval) = Duration::try_from_secs_f64(policy.limits.sends_per_second.recip()) {
        let now = Instant::now();
        let moment = reserve_moment(account, now, interval.min(MAX_INTERVAL));
        if moment > now {
            sleep_until(moment).await;
        }
    }
}

pub(super) async fn transmit(
    account: &Account,
    part: &Part,
    budget: &ByteBudget,
) -> Result<Option<MessageId>, SendError> {
    // An adapter makes a copy of each file, as a form or as base64.
    let _room = budget.reserve(2 * attached_bytes(&part.draft).await).await;
    let draft = with_bytes(&part.draft).await?;
    let key = part.key.id.to_string();
    let send = async {
        let send = account.adapter.send(&part.address.chat, &draft, &key);
        let never_answered = || SendError::Unconfirmed("the adapter never answered".into());
        timeout(SEND_TIMEOUT, send).await.unwrap_or_else(|_| Err(never_answered()))
    };
    // An upload may rightly take long, so it says nothing about the platform's health.
    if draft.segments.iter().any(|segment| matches!(segment, Segment::Media(_))) {
        return send.await;
    }
    account.watch(send, |result| !matches!(result, Err(SendError::Unconfirmed(_)))).await
}

/// Returns the first moment at which the account may send, and keeps the `interval` after it free.
fn reserve_moment(account: &Account, now: Instant, interval: Duration) -> Instant {
    let mut next_send = lock(&account.state.next_send);
    let moment = now.max(*next_send);
    *next_send = moment + interval;
    moment
}

/// Returns the size of the attached files. One that cannot be read counts as empty, and fails when it is read.
async fn attached_bytes(draft: &Draft) -> u64 {
    let mut total = 0;
    for segment in &draft.segments {
        if let Segment::Media(Media { source: MediaSource::File { root, path }, .. }) = segment {
            total += file_size(root.clone(), path.clone()).await.unwrap_or(0);
        }
    }
    total
}

/// Reads the attached files, so that adapters never touch the file system.
async fn with_bytes(draft: &Draft) -> Result<Cow<'_, Draft>, SendError> {
    let mut loaded = Cow::Borrowed(draft);
    for (index, segment) in draft.segments.iter().enumerate() {
        let Segment::Media(media) = segment else { continue };
        let MediaSource::File { root, path } = media.source.clone() else { continue };
        let bytes = read_file(root, path).await.map_err(|error| {
            SendError::Refused(format!("could not attach {}: {error}", media.name))
        })?;
        if let Some(Segment::Media(media)) = loaded.to_mut().segments.get_mut(index) {
            media.source = MediaSource::Bytes(bytes.into());
        }
    }
    Ok(loaded)
}
