//! Ends a question, and tells its agent the result in a new turn.

use std::sync::Arc;

use claw_binding::Decision;
use claw_protocol::Sender;
use claw_store::{Batch, Cause, Closure, Followup, Id, Inquiry, StoreError};

use super::{QuestionTimer, Questions, approval::YES};
use crate::text::{defuse, quoted};

/// The most bytes of a name, and of a chosen value, that the agent is shown.
const NAME_BYTES: usize = 80;
const VALUE_BYTES: usize = 1000;

impl Questions {
    /// Ends the question `id` at its deadline.
    pub(super) async fn expire(&self, id: Id) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        let inquiry = self.journal.read(|store| store.inquiry(id)).await?;
        match inquiry.filter(|inquiry| inquiry.closed.is_none()) {
            Some(inquiry) => self.decide(&inquiry.ballot.close(), None, inquiry, &mut batch),
            None => batch.clear_timer(QuestionTimer::Deadline(id).key()),
        }
        self.journal.commit(batch).await
    }

    /// Closes the question and queues the turn that tells its agent. `by` gave the answer; without one, time ran out.
    pub(super) fn decide(
        &self,
        decision: &Decision,
        by: Option<&Sender>,
        mut inquiry: Inquiry,
        batch: &mut Batch,
    ) {
        let mut grant = inquiry.grant.clone();
        if by.is_some() {
            // A person has had a say, so the chain of turns starts afresh.
            grant.depth = 0;
        }
        let (cause, text) = describe(decision, by, &inquiry);
        let request = inquiry.part.request;
        let followup = Followup::new(request, cause, text, grant);
        let job = self.journal.new_followup(&inquiry.agent, Arc::clone(&inquiry.origin), followup);
        tracing::info!(%request, question = inquiry.code, decision = %job.id, "a question is consumed");
        batch.accept(job, Vec::new());
        batch.clear_timer(QuestionTimer::Deadline(inquiry.id()).key());
        let closure = if by.is_some() { Closure::Answered } else { Closure::Expired };
        inquiry.closed = Some((self.journal.now(), closure));
        batch.inquire(inquiry);
    }
}

/// Returns the cause of the turn that follows, and what the agent is told in it.
fn describe(decision: &Decision, by: Option<&Sender>, inquiry: &Inquiry) -> (Cause, String) {
    let code = &inquiry.code;
    let who = by.map(|by| format!("{} ({})", quoted(&by.name, NAME_BYTES), by.id));
    let text = match (decision, who, &inquiry.call) {
        (Decision::Chosen { choice, .. }, Some(who), Some(call)) if choice.emoji == YES.into() => {
            let text = format!("Approval {code}: {who} approved the call of {}.", call.name);
            return (Cause::Approved(call.clone()), text);
        }
        (Decision::Chosen { .. }, Some(who), Some(call)) => {
            format!("Approval {code}: {who} denied the call of {}. It was not run.", call.name)
        }
        (_, _, Some(call)) => {
            format!("Approval {code} timed_out. The call of {} was not run.", call.name)
        }
        (Decision::Chosen { choice, .. }, Some(who), None) => {
            format!("Question {code}: {who} chose {}.", quoted(&choice.value, VALUE_BYTES))
        }
        (Decision::Tally(tally), ..) => {
            format!("Poll {code} has ended: {}", defuse(&tally.to_string()))
        }
        _ => format!("Question {code} timed_out with no answer."),
    };
    (Cause::Decision, text)
}
