//! Ends a question, and tells its agent the result in a new turn.

use std::sync::Arc;

use claw_binding::Decision;
use claw_protocol::{Choice, Sender};
use claw_store::{Batch, Cause, Closure, Followup, Id, Inquiry, StoreError};
use futures::future::join_all;

use super::{
    QuestionTimer, Questions,
    approval::{YES, YES_FOR_TASK},
};
use crate::{
    task,
    text::{defuse, quoted},
    wording::NAME_BYTES,
};

/// The most bytes of a chosen value that the agent is shown.
const VALUE_BYTES: usize = 1000;
/// The most voters that the result of a poll names.
const MAX_NAMED: usize = 50;

impl Questions {
    /// Ends the question `id` at its deadline.
    pub(super) async fn expire(&self, id: Id) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        let inquiry = self.journal.read(|store| store.inquiry(id)).await?;
        match inquiry.filter(|inquiry| inquiry.closed.is_none()) {
            Some(inquiry) => {
                let text = describe_end(&inquiry) + &self.describe_voters(&inquiry).await;
                self.tell_agent(&inquiry, Cause::Decision, text, &mut batch);
                self.close(inquiry, Closure::Expired, None, &mut batch);
            }
            None => batch.clear_timer(QuestionTimer::Deadline(id).key()),
        }
        self.journal.commit(batch).await
    }

    /// Ends the question with the answer of `by`.
    pub(super) fn decide(
        &self,
        choice: &Choice,
        by: &Sender,
        mut inquiry: Inquiry,
        batch: &mut Batch,
    ) {
        let by = self.names.with_known_name(&inquiry.origin.address, by);
        // A person has had a say, so the chain of turns starts afresh.
        inquiry.grant.depth = 0;
        if let Some(call) = inquiry.call.as_ref().filter(|_| choice.emoji == YES_FOR_TASK.into()) {
            let now = self.journal.now();
            task::approve(&mut inquiry.task, &inquiry.agent, &call.name, inquiry.is_escalated, now);
        }
        let (cause, text) = describe_answer(choice, &by, &inquiry);
        self.tell_agent(&inquiry, cause, text, batch);
        self.close(inquiry, Closure::Answered, Some(by), batch);
    }

    /// Queues the turn in which the question's agent reads `text`.
    pub(super) fn tell_agent(
        &self,
        inquiry: &Inquiry,
        cause: Cause,
        text: String,
        batch: &mut Batch,
    ) {
        let request = inquiry.part.request;
        let followup = Followup::new(request, cause, text, inquiry.grant.clone());
        let followup = followup.with_task(inquiry.task.clone());
        let mut job =
            self.journal.new_followup(&inquiry.agent, Arc::clone(&inquiry.origin), followup);
        job.session = inquiry.worker.clone().or(job.session);
        tracing::info!(%request, question = inquiry.code, decision = %job.id, "a question is consumed");
        batch.accept(job, Vec::new());
    }

    /// Closes the question, and has its message show that. `by` has answered or stopped it.
    pub(super) fn close(
        &self,
        mut inquiry: Inquiry,
        how: Closure,
        by: Option<Sender>,
        batch: &mut Batch,
    ) {
        batch.clear_timer(QuestionTimer::Deadline(inquiry.id()).key());
        self.update_card_soon(&inquiry, by, batch);
        inquiry.closed = Some((self.journal.now(), how));
        batch.inquire(inquiry);
    }

    /// Returns a line for each voter of a poll that names them.
    async fn describe_voters(&self, inquiry: &Inquiry) -> String {
        let address = &inquiry.origin.address;
        let account = self.setup.account_at(address).filter(|_| inquiry.names_voters);
        let Some(account) = &account else { return String::new() };
        let mut lines = Vec::new();
        for (user, choice) in inquiry.ballot.voters().take(MAX_NAMED) {
            lines.push(async move {
                let mut voter = Sender::new(user.clone(), "");
                voter.name = self.names.shown(account, &address.chat, &voter).await;
                format!("\n{} voted for {}.", who(&voter), quoted(&choice.value, NAME_BYTES))
            });
        }
        let mut text = join_all(lines).await.concat();
        let unnamed = inquiry.ballot.voters().skip(MAX_NAMED).count();
        if unnamed > 0 {
            text += &format!("\n{unnamed} more voters are not named.");
        }
        text
    }
}

/// Returns the cause of the turn that follows an answer, and what the agent is told in it.
fn describe_answer(choice: &Choice, by: &Sender, inquiry: &Inquiry) -> (Cause, String) {
    let code = &inquiry.code;
    let who = who(by);
    let Some(call) = &inquiry.call else {
        let value = quoted(&choice.value, VALUE_BYTES);
        return (Cause::Decision, format!("Question {code}: {who} chose {value}."));
    };
    let tool = &call.name;
    let extent = match choice.emoji.as_str() {
        YES => "",
        YES_FOR_TASK => ", and further ones like it in this task",
        _ => {
            let text = format!("Approval {code}: {who} denied the call of {tool}. It was not run.");
            return (Cause::Decision, text);
        }
    };
    let text = format!("Approval {code}: {who} approved the call of {tool}{extent}.");
    (Cause::Approved(call.clone()), text)
}

/// Returns what the agent is told of a question whose time has run out.
fn describe_end(inquiry: &Inquiry) -> String {
    let code = &inquiry.code;
    match (&inquiry.call, inquiry.ballot.close()) {
        (Some(call), _) => {
            format!("Approval {code} timed_out. The call of {} was not run.", call.name)
        }
        (_, Decision::Tally(tally)) => {
            format!("Poll {code} has ended: {}", defuse(&tally.to_string()))
        }
        _ => format!("Question {code} timed_out with no answer."),
    }
}

fn who(person: &Sender) -> String {
    format!("{} ({})", quoted(&person.name, NAME_BYTES), person.id)
}
