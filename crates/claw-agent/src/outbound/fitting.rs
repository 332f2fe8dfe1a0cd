//! Fits a part into its chat's sending window: finds it a slot, takes later parts along, or makes it wait.
//!
//! Parts that go as one message keep their own rows, and share a slot and a fate. So each request still shows what
//! became of its words, and after a crash the same parts are found to belong together.

use std::time::Duration;

use claw_protocol::{Draft, ReplySlot, Segment, SendWindow, adapter::Capabilities};
use claw_store::{Batch, Fate, Part, StoreError};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::Outbound;
use crate::windows::{MAX_WAITING, Windows};

/// The most later parts that are looked at.
const MAX_FOLLOWERS: usize = 64;
/// How long a window's last send is kept for the end of a turn that is still running, and how often that is checked.
const MAX_DEFERRAL: Duration = Duration::from_secs(120);
const DEFERRAL_CHECK: Duration = Duration::from_millis(250);
const SEPARATOR: &str = "\n\n";

/// One part that is about to be sent under a rule.
pub(super) struct Fitting<'a> {
    pub(super) outbound: &'a Outbound,
    pub(super) rule: SendWindow,
    pub(super) capabilities: Capabilities,
    /// When the part expires.
    pub(super) deadline: Timestamp,
}

/// The ways of sending a part for which the platform has said that its window is shut.
#[derive(Default)]
pub(super) struct Refusals {
    pub(super) slots: Vec<ReplySlot>,
    pub(super) has_unprompted: bool,
}

/// What has become of a part.
pub(super) enum Fit {
    /// It is marked as sending, and so are these parts, which go in the same message.
    Goes(Vec<Part>),
    /// It has this fate. [`Fate::Waiting`] is stored already.
    Ends(Fate),
}

impl Fitting<'_> {
    /// Marks `part` as sending, in a slot or unprompted, or makes it wait.
    pub(super) async fn fit(&self, part: &mut Part, refused: &Refusals) -> Result<Fit, StoreError> {
        let journal = &self.outbound.journal;
        let began = Instant::now();
        loop {
            let mut windows = Windows::read(journal, &part.address).await?;
            refused.slots.iter().for_each(|slot| windows.shut(slot));
            // A slot that an earlier try has not used up is still the part's.
            let kept = part.draft.slot.clone().filter(|slot| journal.now() < slot.until);
            let mut batch = Batch::default();
            let (slot, riders) = match (kept, windows.next_slot(part.draft.origin.as_ref())) {
                (Some(slot), _) => (Some(slot), riders_of(self.outbound, part).await?),
                (None, Some((slot, left))) => {
                    if left == 1 && began.elapsed() < MAX_DEFERRAL && self.is_interim(part).await? {
                        sleep(DEFERRAL_CHECK).await;
                        continue;
                    }
                    windows.take(&slot);
                    (Some(slot), self.choose_riders(part, left).await?)
                }
                (None, None)
                    if self.rule.allows_unprompted
                        && !refused.has_unprompted
                        && !windows.has_waiting() =>
                {
                    (None, Vec::new())
                }
                (None, None) => match self.hold(part, windows).await {
                    Err(StoreError::Conflict(_)) => continue,
                    result => return result.map(Fit::Ends),
                },
            };
            let mut group: Vec<_> = [part.clone()].into_iter().chain(riders).collect();
            for member in &mut group {
                member.draft.slot.clone_from(&slot);
                member.fate = Fate::Sending;
                member.since = journal.now();
                batch.revise(member.key, member.draft.clone());
                batch.mark(member.key, Fate::Sending, member.since);
            }
            if group.len() > 1 {
                let note = format!(
                    "{} parts go as one message, since the platform allows only so many",
                    group.len()
                );
                batch.trace(part.key.request, vec![journal.note(&note)]);
            }
            windows.write(&mut batch);
            match journal.commit(batch).await {
                Err(StoreError::Conflict(_)) => continue,
                result => result?,
            }
            *part = group.remove(0);
            return Ok(Fit::Goes(group));
        }
    }

    /// Returns whether more is to come from the turn of `part`. A question is not held back, as it needs an answer.
    async fn is_interim(&self, part: &Part) -> Result<bool, StoreError> {
        let record = self.outbound.journal.read(|store| store.record(part.key.request)).await?;
        let Some(record) = record.filter(|_| part.draft.choices.is_empty()) else {
            return Ok(false);
        };
        // The store has the turn's last parts a moment before the queue hears of them.
        let heard = self.outbound.queues.outbox.uncache(&part.address);
        let is_on_its_way = |other: &Part| {
            other.key > part.key
                && other.address == part.address
                && other.fate == Fate::Queued
                && !heard.contains(&other.key)
        };
        Ok(record.verdict.is_none() || record.parts.iter().any(is_on_its_way))
    }

    /// Returns the parts to send with `part`, so that all that is queued fits into the `left` sends.
    ///
    /// A quarter of a window is spared, for a reminder or the result of a question.
    async fn choose_riders(&self, part: &Part, left: u32) -> Result<Vec<Part>, StoreError> {
        let mut riders = followers(self.outbound, part).await?;
        // Where each message has its own window, the replies to others do not compete with this one.
        let competes =
            |other: &&Part| !self.rule.is_per_message || other.draft.origin == part.draft.origin;
        let queued = 1 + riders.iter().take_while(competes).count();
        let sends = left.saturating_sub(self.rule.sends / 4).max(1);
        riders.truncate(queued.div_ceil(sends as usize) - 1);

        let mut text = part.draft.text();
        let fits = |other: &&Part| {
            text = format!("{text}{SEPARATOR}{}", other.draft.text());
            let is_short =
                self.capabilities.max_chars_of(&text).is_none_or(|max| text.chars().count() <= max);
            is_short && can_share(&part.draft, &other.draft)
        };
        riders.truncate(riders.iter().take_while(fits).count());
        Ok(riders)
    }

    async fn hold(&self, part: &Part, mut windows: Windows) -> Result<Fate, StoreError> {
        let journal = &self.outbound.journal;
        let mut batch = Batch::default();
        if !windows.hold(part.key, self.deadline, &mut batch) {
            let reason = format!(
                "{MAX_WAITING} parts are waiting already until someone writes in this chat"
            );
            return Ok(Fate::Refused { reason });
        }
        let note = format!(
            "part {}/{} waits, since the platform takes no message until someone writes",
            part.number, part.of
        );
        batch.trace(part.key.request, vec![journal.note(&note)]);
        batch.mark(part.key, Fate::Waiting, part.since);
        windows.write(&mut batch);
        journal.commit(batch).await?;
        tracing::info!(chat = %part.address, "{note}");
        Ok(Fate::Waiting)
    }
}

/// Returns the later parts that have the same slot as `part`.
pub(super) async fn riders_of(outbound: &Outbound, part: &Part) -> Result<Vec<Part>, StoreError> {
    if part.draft.slot.is_none() {
        return Ok(Vec::new());
    }
    let mut riders = followers(outbound, part).await?;
    riders.retain(|other| other.draft.slot == part.draft.slot);
    Ok(riders)
}

/// Returns the one message that `part` and its `riders` make.
pub(super) fn merged(part: &Part, riders: &[Part]) -> Part {
    let mut whole = part.clone();
    for rider in riders {
        whole.draft.segments.push(Segment::text(SEPARATOR));
        whole.draft.segments.extend_from_slice(&rider.draft.segments);
    }
    whole
}

/// Returns the parts that are queued behind `part`. The queue forgets its copies of them, which may become stale.
async fn followers(outbound: &Outbound, part: &Part) -> Result<Vec<Part>, StoreError> {
    let mut parts = Vec::new();
    let keys = outbound.queues.outbox.uncache(&part.address);
    for key in keys.into_iter().filter(|key| *key > part.key).take(MAX_FOLLOWERS) {
        let stored = outbound.journal.read(|store| store.part(key)).await?;
        parts.extend(stored.filter(|part| {
            part.unknown.is_none() && matches!(part.fate, Fate::Queued | Fate::Sending)
        }));
    }
    Ok(parts)
}

/// Returns whether `later` loses nothing by being appended to `first`.
fn can_share(first: &Draft, later: &Draft) -> bool {
    let is_words = |draft: &Draft| {
        draft.choices.is_empty()
            && draft
                .segments
                .iter()
                .all(|it| matches!(it, Segment::Text(_) | Segment::Mention { .. }))
    };
    is_words(first)
        && is_words(later)
        && later.is_literal == first.is_literal
        && later.replaces.is_none()
        && (later.quote.is_none() || later.quote == first.quote)
}
