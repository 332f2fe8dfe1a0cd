//! What an answer does to its question.

use std::{sync::Arc, time::Duration};

use claw_binding::{Cast, Ignored};
use claw_protocol::{Emoji, Event, Reaction, Sender};
use claw_store::{Audience, Batch, Closure, Id, Inquiry, Job, Outcome, StoreError, Verdict};

use super::decide;
use crate::{clock::later, core::Core, notice::Notice, outbox::tell, timers::Alarm};

/// How long a reaction to an unknown message waits for the receipt of a question that is being sent.
const HOLD: Duration = Duration::from_secs(5);
/// The most people who are told that one question has expired.
pub(super) const MAX_TOLD: usize = 20;

/// Judges a new reaction. `None` means that it is held, and will be judged by [`release`].
pub(crate) async fn on_reaction(
    core: &Core,
    job: &Job,
    reaction: &Reaction,
    batch: &mut Batch,
) -> Result<Option<Verdict>, StoreError> {
    // Asked first: a receipt that is stored between the two reads is then found by the second.
    let open = core
        .retrying(|store| store.inquiries(vec![job.event.address.clone()], core.clock.now()))
        .await?;
    let verdict = judge(core, job, reaction, batch).await?;
    if verdict.is_none() && open.iter().any(|inquiry| inquiry.ballot.deadline().is_none()) {
        batch.set_timer(Alarm::Held(job.id).at(later(job.received_at(), HOLD)));
        return Ok(None);
    }
    Ok(Some(verdict.unwrap_or_else(|| ignored(Ignored::NoBinding.as_str()))))
}

/// Judges a held reaction for good.
pub(crate) async fn release(core: &Arc<Core>, id: Id) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    batch.take_timer(Alarm::Held(id).key());
    if let Some(record) = core.retrying(|store| store.record(id)).await?
        && let Some(reaction) = record.job.event.reaction()
    {
        let verdict = judge(core, &record.job, reaction, &mut batch).await?;
        let held = core.note("it was held, since a question was being sent and had no receipt yet");
        batch.conclude(
            id,
            verdict.unwrap_or_else(|| ignored(Ignored::NoBinding.as_str())),
            vec![held],
        );
    }
    core.commit(batch).await
}

/// Returns `None` if the bot is not known to have sent the message.
async fn judge(
    core: &Core,
    job: &Job,
    reaction: &Reaction,
    batch: &mut Batch,
) -> Result<Option<Verdict>, StoreError> {
    let message = job.event.address.message(reaction.message.clone());
    let Some(part) = core.retrying(|store| store.sent(&message)).await? else { return Ok(None) };
    Ok(Some(match core.retrying(|store| store.inquiry(part.key.id)).await? {
        Some(inquiry) => cast(core, job, reaction, inquiry, batch),
        None => ignored(Ignored::NoBinding.as_str()),
    }))
}

/// Applies the answer that `job` gives, and returns the job's verdict.
pub(crate) fn cast(
    core: &Core,
    job: &Job,
    reaction: &Reaction,
    inquiry: Inquiry,
    batch: &mut Batch,
) -> Verdict {
    match may_answer(core, job, &inquiry) {
        true => count(core, job, reaction, inquiry, batch),
        false => ignored(Ignored::NotAllowed.as_str()),
    }
}

/// Answers for the operator, who is in no chat and may answer anything. The answer is an event like any other.
pub(crate) async fn overrule(
    core: &Arc<Core>,
    id: Id,
    emoji: Emoji,
) -> Result<Option<Verdict>, StoreError> {
    let Some(inquiry) = core.store.inquiry(id).await? else { return Ok(None) };
    if inquiry.closed.is_some() {
        return Ok(Some(ignored("already_decided")));
    }
    let shown = core.store.part(inquiry.part).await?;
    let message = shown.as_ref().and_then(|part| part.fate.message_id());
    let reaction = Reaction::new(message.unwrap_or(inquiry.origin.message_id()).clone(), emoji);
    let (request, address) = (core.next_id(), inquiry.origin.address.clone());
    let sender = Sender::new("operator", "operator");
    let mut event = Event::new(address, sender, request.time(), reaction.clone());
    event.key = request.to_string();
    let (job, mut batch) = (Job::new(request, event), Batch::default());
    let verdict = count(core, &job, &reaction, inquiry, &mut batch);
    batch.accept(job, vec![core.note("the operator answered from outside the chat")]);
    batch.conclude(request, verdict.clone(), Vec::new());
    core.commit(batch).await.map(|()| Some(verdict))
}

fn count(
    core: &Core,
    job: &Job,
    reaction: &Reaction,
    mut inquiry: Inquiry,
    batch: &mut Batch,
) -> Verdict {
    let sender = &job.event.sender;
    let result = match inquiry.closed {
        Some((_, Closure::Expired)) => Err(Ignored::Expired),
        Some(_) => return ignored("already_decided"),
        None => inquiry.ballot.cast(&sender.id, reaction, job.event.at, job.received_at()),
    };
    let reason = match result {
        Ok(Cast::Decided(decision)) => {
            tracing::info!(request = %job.id, question = inquiry.code, "an answer is matched");
            decide(core, &decision, Some(sender), inquiry, batch);
            return Outcome::Decided.into();
        }
        Ok(Cast::Withdrawn) => "vote_withdrawn",
        Ok(_) => "vote_counted",
        Err(Ignored::Expired) => {
            let offered = |emoji: &Emoji| {
                inquiry.ballot.question().choices().iter().any(|choice| choice.emoji == *emoji)
            };
            let is_answer = !reaction.removed
                && (offered(&reaction.emoji) || reaction.stands_for.as_ref().is_some_and(offered));
            if is_answer && !inquiry.told.contains(&sender.id) && inquiry.told.len() < MAX_TOLD {
                tell(core, job, core.say(Notice::QuestionExpired(&inquiry.code)), batch);
                inquiry.told.push(sender.id.clone());
                batch.inquire(inquiry);
            }
            return ignored(Ignored::Expired.as_str());
        }
        Err(why) => return ignored(why.as_str()),
    };
    tracing::info!(request = %job.id, question = inquiry.code, "an answer is matched");
    batch.inquire(inquiry);
    Verdict::because(Outcome::Decided, reason)
}

pub(super) fn may_answer(core: &Core, job: &Job, inquiry: &Inquiry) -> bool {
    let (account, sender) = (&job.event.address.account, &job.event.sender.id);
    match inquiry.audience {
        Audience::Anyone => true,
        Audience::Unknown => false,
        Audience::Asker => *sender == inquiry.origin.sender.id,
        _ => core
            .setup()
            .accounts
            .get(account)
            .is_some_and(|account| account.policy.admins.contains(sender)),
    }
}

fn ignored(reason: &'static str) -> Verdict {
    Verdict::because(Outcome::Ignored, reason)
}
