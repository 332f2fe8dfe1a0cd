//! A question's life in the gateway: posted, delivered, answered or expired, and then told to the agent in a new turn.

mod answer;
pub(crate) mod approval;
mod typed;

use std::{fmt::Write as _, sync::Arc, time::Duration};

use claw_binding::{Ballot, Decision, Question};
use claw_protocol::{Draft, MessageId, Sender, transcript::ToolCall};
use claw_store::{
    Audience, Batch, Cause, Closure, Fate, Followup, Id, Inquiry, Job, Part, SessionKey, StoreError,
};

pub(crate) use self::{
    answer::{cast, on_reaction, overrule, release},
    typed::{Typed, which},
};
use crate::{
    clock::later,
    core::Core,
    notice::Notice,
    outbox,
    text::{defuse, quoted, random_code},
    timers::Alarm,
    turn::Scope,
};

/// The most open questions in one chat.
const MAX_OPEN: usize = 20;
/// The store keeps whole milliseconds, and a deadline must not fire early.
const ROUNDING: Duration = Duration::from_nanos(999_999);
/// For how long after its end a question is looked for when someone types an answer without quoting it.
pub(crate) const REMEMBERED: Duration = Duration::from_secs(600);

/// A question that is about to be asked.
pub(crate) struct Prompt {
    pub(crate) text: String,
    pub(crate) question: Question,
    pub(crate) audience: Audience,
    /// The call that it asks approval for.
    pub(crate) call: Option<ToolCall>,
}

/// Adds a question and the messages that show it to `batch`, and returns its short code.
pub(crate) async fn post(
    scope: Scope<'_>,
    prompt: Prompt,
    batch: &mut Batch,
) -> Result<String, String> {
    let (Scope { core, job, account, .. }, Prompt { text, question, audience, call }) =
        (scope, prompt);
    let address = &job.event.address;
    let admins = &account.policy.admins;
    if audience == Audience::Admins
        && (admins.is_empty()
            || address.chat.is_private() && !admins.contains(&job.event.sender.id))
    {
        return Err("only an admin may answer, and there is none in this chat".into());
    }
    let open =
        core.retrying(|store| store.inquiries(vec![address.clone()], core.clock.now())).await;
    if open.map_err(|error| error.to_string())?.len() >= MAX_OPEN {
        return Err(format!("this chat already has {MAX_OPEN} open questions"));
    }
    let code = random_code();
    let mut text = format!("{text}\n");
    for (choice, number) in question.choices().iter().zip(1..) {
        // Writing to a string cannot fail.
        _ = write!(text, "\n{number}. {} {}", choice.emoji, choice.value);
    }
    let can_react = account.adapter.reactions(&address.chat).is_some();
    let seconds = question.time_to_live().as_secs();
    let how = core.say(Notice::HowToAnswer { can_react, code: &code, seconds });
    let who = match audience {
        Audience::Admins => core.say(Notice::AdminsOnly),
        Audience::Asker if !address.chat.is_private() => {
            core.say(Notice::OnlyFor(&scope.outgoing(&quoted(&job.event.sender.name, 80))))
        }
        _ => String::new(),
    };
    _ = write!(text, "\n\n{how}{who}");

    let mut drafts =
        if call.is_some() { vec![Draft::plain(text)] } else { scope.plain_drafts(&text) };
    drafts.last_mut().ok_or("the question is empty")?.choices = question.choices().to_vec();
    let part = outbox::post(core, job, drafts, batch).ok_or("the question is empty")?;
    let mut inquiry = Inquiry::new(
        part,
        scope.agent.config.id.clone(),
        Arc::clone(&job.event),
        Ballot::new(question),
    );
    (inquiry.audience, inquiry.code, inquiry.call, inquiry.grant) =
        (audience, code.clone(), call, scope.rights.grant());
    batch.inquire(inquiry);
    tracing::info!(question = code, "a question is bound");
    Ok(code)
}

/// Adds to `batch` what the fate of a question's part means: its time starts to run, or it is over.
pub(crate) async fn on_fate(
    core: &Core,
    part: &Part,
    fate: &Fate,
    batch: &mut Batch,
) -> Result<(), StoreError> {
    let inquiry = core.retrying(|store| store.inquiry(part.key.id)).await?;
    let is_unseen = |it: &Inquiry| {
        it.ballot.deadline().is_none()
            && it.closed.is_none_or(|(_, how)| how == Closure::Undelivered)
    };
    let Some(mut inquiry) = inquiry.filter(is_unseen) else { return Ok(()) };
    let now = core.clock.now();
    if matches!(fate, Fate::Sent { .. } | Fate::Unconfirmed { .. }) {
        inquiry.closed = None;
        inquiry.ballot.start(now);
        batch.set_timer(
            Alarm::Deadline(inquiry.id())
                .at(later(inquiry.ballot.deadline().unwrap_or(now), ROUNDING)),
        );
    } else {
        inquiry.closed = Some((now, Closure::Undelivered));
        batch.trace(
            part.key.request,
            vec![core.note(&format!("question {} was not delivered, and is closed", inquiry.code))],
        );
    }
    batch.inquire(inquiry);
    Ok(())
}

/// Once a question's receipt is stored: counts the reactions that came before it, and offers the choices.
pub(crate) async fn on_receipt(
    core: &Arc<Core>,
    part: &Part,
    message: &MessageId,
) -> Result<(), StoreError> {
    // A reaction that is still at the door may have been judged without the receipt. If the door is closed, none is.
    _ = core.door.flush().await;
    for record in core.retrying(|store| store.records_of(message)).await? {
        if record.verdict.is_none()
            && record.job.event.reaction().is_some()
            && record.job.event.address.account == part.address.account
        {
            // After a conflict its timer sees to it.
            release(core, record.job.id).await.or_else(|error| {
                if let StoreError::Conflict(_) = error { Ok(()) } else { Err(error) }
            })?;
        }
    }
    let offered = part.draft.choices.iter().map(|choice| choice.emoji.clone()).collect();
    outbox::react(core, part.key.request, &part.address, message, offered);
    Ok(())
}

/// Ends the question `id` at its deadline.
pub(crate) async fn expire(core: &Arc<Core>, id: Id) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    match core.retrying(|store| store.inquiry(id)).await?.filter(|inquiry| inquiry.closed.is_none())
    {
        Some(inquiry) => decide(core, &inquiry.ballot.close(), None, inquiry, &mut batch),
        None => batch.clear_timer(Alarm::Deadline(id).key()),
    }
    core.commit(batch).await
}

/// Consumes the question and queues the turn that tells its agent. `by` gave the answer; without one, time ran out.
fn decide(
    core: &Core,
    decision: &Decision,
    by: Option<&Sender>,
    mut inquiry: Inquiry,
    batch: &mut Batch,
) {
    let code = &inquiry.code;
    let (mut cause, mut grant) = (Cause::Decision, inquiry.grant.clone());
    if by.is_some() {
        grant.depth = 0;
    }
    let text = match (decision, by) {
        (Decision::Chosen { choice, .. }, Some(by)) if let Some(call) = &inquiry.call => {
            let (who, tool) = (format!("{} ({})", quoted(&by.name, 80), by.id), &call.name);
            if choice.emoji == approval::YES.into() {
                cause = Cause::Approved(call.clone());
                format!("Approval {code}: {who} approved the call of {tool}.")
            } else {
                format!("Approval {code}: {who} denied the call of {tool}. It was not run.")
            }
        }
        _ if let Some(call) = &inquiry.call => {
            format!("Approval {code} timed_out. The call of {} was not run.", call.name)
        }
        (Decision::Chosen { choice, .. }, Some(by)) => {
            format!(
                "Question {code}: {} ({}) chose {}.",
                quoted(&by.name, 80),
                by.id,
                quoted(&choice.value, 1000)
            )
        }
        (Decision::Tally(tally), _) => {
            format!("Poll {code} has ended: {}", defuse(&tally.to_string()))
        }
        _ => format!("Question {code} timed_out with no answer."),
    };
    let mut job = Job::new(core.next_id(), Arc::clone(&inquiry.origin));
    job.followup = Some(Followup::new(inquiry.part.request, cause, text, grant));
    job.session = Some(SessionKey::new(&inquiry.agent, &inquiry.origin.address));
    job.agent = Some(inquiry.agent.clone());
    tracing::info!(request = %inquiry.part.request, question = code, decision = %job.id, "a question is consumed");
    batch.accept(job, Vec::new());
    batch.clear_timer(Alarm::Deadline(inquiry.id()).key());
    inquiry.closed =
        Some((core.clock.now(), if by.is_some() { Closure::Answered } else { Closure::Expired }));
    batch.inquire(inquiry);
}
