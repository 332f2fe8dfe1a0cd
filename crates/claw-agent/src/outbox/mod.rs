//! The way out: each chat's parts go in order, one at a time, and each ends with a fate.

mod courier;
mod react;
mod resend;
mod search;
mod simplify;

use std::sync::Arc;

use claw_protocol::{Address, Draft, MessageId};
use claw_store::{Batch, Cause, Fate, Job, Part, PartKey};
use tokio::time::Instant;
use tracing::Instrument as _;

use self::courier::Courier;
pub(crate) use self::react::react;
pub use self::resend::resend;
use crate::{core::Core, lock};

/// Adds the parts of one answer to `job` to `batch`, and returns the last.
pub(crate) fn post(
    core: &Core,
    job: &Job,
    drafts: Vec<Draft>,
    batch: &mut Batch,
) -> Option<PartKey> {
    let (request, address, mut last) = (job.id, &job.event.address, None);
    let of = drafts.len() as u32;
    for (mut draft, number) in drafts.into_iter().zip(1..) {
        draft.origin = origin(job);
        draft.answers = Some(job.event.sender.id.clone());
        let mut part = Part::new(PartKey { id: core.next_id(), request }, address.clone(), draft);
        (part.number, part.of, part.lasting, last) =
            (number, of, job.cause().is_some_and(|cause| *cause != Cause::Remark), Some(part.key));
        // A part is marked before it is sent. If it can go at once, this commit does that too, and saves a sync.
        if number == 1 && is_clear(core, address) {
            part.fate = Fate::Sending;
        }
        batch.post(part);
    }
    last
}

/// Returns the platform's message that `job` goes back to. A remark and an operator's job have none.
pub(crate) fn origin(job: &Job) -> Option<MessageId> {
    let is_made_up = job.followup.is_some()
        && job.event.message().is_some_and(|message| message.segments.is_empty());
    (!is_made_up).then(|| job.event.message_id().clone())
}

/// Adds a notice in the gateway's own words to `batch`.
pub(crate) fn tell(core: &Core, job: &Job, text: String, batch: &mut Batch) {
    post(core, job, vec![Draft::plain(text)], batch);
}

/// Queues a stored part. Without `part`, it is read from the store when its time comes.
pub(crate) fn push(core: &Arc<Core>, address: &Address, key: PartKey, part: Option<Part>) {
    let pending = core.pending.count();
    let is_first = match part {
        // Read from the store, a part that is marked as sending is taken for one that a crash has cut off.
        Some(part) if part.fate == Fate::Sending => {
            core.outbox.push_whole(address, key, part, pending)
        }
        part => core.outbox.push(address, key, part, pending),
    };
    if is_first {
        let (outbox, address, active) = (Arc::clone(core), address.clone(), core.active.count());
        core.spawn(async move {
            let mut courier = Courier::new(&outbox, active);
            while let Some((key, part)) = outbox.outbox.next(&address) {
                let span = tracing::info_span!(parent: None, "send", request = %key.request);
                if courier.deliver(key, part).instrument(span).await.is_break()
                    || outbox.is_handing_over()
                {
                    outbox.give_up(|| outbox.outbox.abandon(&address));
                    break;
                }
            }
            outbox.nudge();
        });
    }
}

fn is_clear(core: &Core, address: &Address) -> bool {
    core.cluster.is_none()
        && core.outbox.len(address) == 0
        && core.setup().accounts.get(&address.account).is_some_and(|account| {
            account.is_up()
                && !account.policy.dry_run
                && *lock(&account.state.next_send) <= Instant::now()
        })
}
