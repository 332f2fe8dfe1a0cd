//! Whom the agent is listening to in a group, so that they need not mention it again.
//!
//! One small document for each such person says when they last addressed the agent, or were answered.

use std::time::Duration;

use claw_protocol::Event;
use claw_store::{Batch, Document, StoreError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    clock::since,
    config::{GroupPolicy, Policy},
    journal::Journal,
};

const PREFIX: &str = "attention:";
/// Some platforms give times only to the second.
const CLOCK_ALLOWANCE: Duration = Duration::from_secs(2);
/// No config can make attention last longer, so an older document is deleted.
const MAX_SPAN: Duration = Duration::from_secs(3600);
/// The most documents that one round of pruning looks at.
const MAX_PRUNED: u32 = 100_000;

/// This is stored, so its names must not change.
#[derive(Deserialize, Serialize)]
struct Attention {
    /// When it began, by the gateway's clock.
    since: Timestamp,
    /// When the message that began it was sent, by the platform's clock. An answer leaves this empty.
    sent_at: Option<Timestamp>,
}

/// Returns for how long attention lasts in the event's chat, or `None` if nobody needs any there.
///
/// A message within the debounce counts too, since it belongs to the same turn.
pub(crate) fn span(policy: &Policy, event: &Event) -> Option<Duration> {
    let needs_address = !event.address.chat.is_private()
        && matches!(policy.group_policy, GroupPolicy::Mention | GroupPolicy::Name);
    let span = Duration::from_secs(policy.attention_s.into()).max(policy.debounce());
    (needs_address && !span.is_zero()).then_some(span)
}

/// Adds to `batch` that the event's sender has addressed the agent with it.
pub(crate) fn addressed(event: &Event, now: Timestamp, batch: &mut Batch) {
    begin(event, &Attention { since: now, sent_at: Some(event.at) }, batch);
}

/// Adds to `batch` that the event's sender has been answered.
pub(crate) fn answered(event: &Event, now: Timestamp, batch: &mut Batch) {
    begin(event, &Attention { since: now, sent_at: None }, batch);
}

/// Returns whether the event's sender has addressed the agent, or was answered, within `span` before it.
pub(crate) async fn covers(
    journal: &Journal,
    event: &Event,
    span: Duration,
) -> Result<bool, StoreError> {
    let key = key(event);
    let Some(document) = journal.read(|store| store.document(&key)).await? else {
        return Ok(false);
    };
    let attention: Attention = document.parse()?;
    // After an outage, messages that were sent hours apart arrive together.
    let was_sent_in_time =
        attention.sent_at.is_none_or(|sent_at| since(sent_at, event.at) <= span + CLOCK_ALLOWANCE);
    Ok(attention.age(journal.now()) <= span && was_sent_in_time)
}

/// Returns the key of the document about the event's sender in its chat.
pub(crate) fn key(event: &Event) -> String {
    format!("{PREFIX}{}:{}", event.address, event.sender.id)
}

pub(crate) fn is_key(key: &str) -> bool {
    key.starts_with(PREFIX)
}

/// Deletes the documents that can no longer matter.
pub(crate) async fn prune(journal: &Journal) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    for document in journal.store.documents(PREFIX, MAX_PRUNED).await? {
        if document.parse::<Attention>()?.age(journal.now()) > MAX_SPAN {
            batch.delete(document.key);
        }
    }
    if batch.changes().is_empty() { Ok(()) } else { journal.commit(batch).await }
}

fn begin(event: &Event, attention: &Attention, batch: &mut Batch) {
    batch.delete(key(event));
    batch.put(Document { key: key(event), value: serde_json::json!(attention), version: 0 });
}

impl Attention {
    /// If the clock has gone back, a start in the future counts as just as far away.
    fn age(&self, now: Timestamp) -> Duration {
        now.duration_since(self.since).unsigned_abs()
    }
}
