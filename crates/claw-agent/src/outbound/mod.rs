//! The one way by which any text, file or reaction leaves for a chat.
//!
//! An agent's words go through a [`Speaker`], which takes only text that it has checked. The gateway's own words go
//! through [`Outbound`]. Both put parts in the outbox, from which the [`Courier`] delivers each chat's parts in order.

mod courier;
mod delivery;
mod fitting;
mod notices;
mod preview;
mod react;
mod resend;
mod review;
mod search;
mod shape;
mod simplify;
mod speaker;
mod transmit;
mod typing;

use std::sync::Arc;

use claw_protocol::{Address, Choice, Draft};
use claw_store::{Batch, Change, Fate, Id, Job, PartKey, Step, Verdict};
use tokio::time::Instant;

pub use self::resend::resend;
pub(crate) use self::{
    courier::{Courier, QuestionTracker},
    preview::Preview,
    shape::{FileAccess, sanitise},
    speaker::Speaker,
    typing::keep_typing,
};
use crate::{
    config::Notice,
    dispatch::{Dispatch, WorkQueues},
    failure::Failure,
    handover,
    journal::{Journal, source_message},
    kind::{Destination, TurnKind},
    setup::CurrentSetup,
    sync::lock,
    task,
    workers::Supervisor,
};

pub(crate) struct Outbound {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) queues: Arc<WorkQueues>,
}

impl Outbound {
    /// Adds to `batch` a reply to `job` in the gateway's own words. No hook sees it.
    pub(crate) fn notify(&self, job: &Job, text: &str, batch: &mut Batch) {
        self.enqueue(job, vec![Draft::plain(self.setup.mask(text))], Fate::Queued, batch);
    }

    /// Adds to `batch` the prompt for an approval. It is one message and no hook sees it, so a call runs exactly as shown.
    pub(crate) fn post_approval(
        &self,
        job: &Job,
        text: &str,
        choices: Vec<Choice>,
        batch: &mut Batch,
    ) -> Option<PartKey> {
        let mut draft = Draft::plain(self.setup.mask(text));
        draft.choices = choices;
        self.enqueue(job, vec![draft], Fate::Queued, batch)
    }

    /// Adds to `batch` the end of the job `id` in `failure`, and the notice for whoever waits for it.
    ///
    /// `job` is `None` if it could not be read. `steps` are those that it has taken since its last commit.
    pub(crate) fn fail(
        &self,
        id: Id,
        job: Option<&Job>,
        failure: Failure,
        mut steps: Vec<Step>,
        batch: &mut Batch,
    ) {
        steps.push(self.journal.note(&failure.detail));
        let verdict = self.announce(id, job, failure, batch);
        batch.conclude(id, verdict, steps);
    }

    /// Logs `failure`, adds to `batch` the notice for whoever waits for the job, and returns the job's verdict.
    pub(crate) fn announce(
        &self,
        id: Id,
        job: Option<&Job>,
        failure: Failure,
        batch: &mut Batch,
    ) -> Verdict {
        let reason = failure.reason();
        if failure.is_announced {
            tracing::error!(request = %id, reason, "{}", self.setup.mask(&failure.detail));
        }
        if let Some(job) = job {
            if let Some(session) = &job.session
                && let Some(agent) = self.setup.get().agents.get(&session.agent())
            {
                agent.turn_failed(session, &failure);
            }
            let kind = TurnKind::of(job);
            if kind.destination == Destination::Parent && failure.is_cancellation() {
                task::abandon(&task::of(job), None, batch);
            } else if kind.destination == Destination::Parent {
                handover::report(&self.journal, job, Err(reason), batch);
            } else if kind.is_awaited && failure.is_announced {
                self.notify(job, &self.setup.say(Notice::Failed { reason, request: id }), batch);
            }
        }
        failure.verdict
    }

    /// Adds the parts of one answer to `job` to `batch`, and returns the last. Everything that is sent passes here.
    ///
    /// `fate` is [`Fate::Queued`], or [`Fate::Held`] for parts that must be reviewed first.
    fn enqueue(
        &self,
        job: &Job,
        drafts: Vec<Draft>,
        fate: Fate,
        batch: &mut Batch,
    ) -> Option<PartKey> {
        let address = &job.event.address;
        let total = drafts.len() as u32;
        let is_first_in_batch =
            !batch.changes().iter().any(|change| matches!(change, Change::Post(_)));
        let mut last_key = None;
        for (mut draft, number) in drafts.into_iter().zip(1..) {
            draft.origin = source_message(job);
            draft.answers = Some(job.event.sender.id.clone());
            let mut part = self.journal.new_part(job.id, address, draft);
            part.number = number;
            part.of = total;
            part.lasting = !TurnKind::of(job).expires;
            part.fate = fate.clone();
            // A part is marked before it is sent. If it can go at once, this commit does that too, and saves a sync.
            if fate == Fate::Queued
                && number == 1
                && is_first_in_batch
                && self.can_send_now(address)
            {
                part.fate = Fate::Sending;
            }
            last_key = Some(part.key);
            batch.post(part);
        }
        last_key
    }

    fn can_send_now(&self, address: &Address) -> bool {
        self.dispatch.sends_at_once(address)
            && self.setup.account_at(address).is_some_and(|account| {
                account.is_up()
                    && !account.policy.dry_run
                    && account.adapter.window(&address.chat).is_none()
                    && *lock(&account.state.next_send) <= Instant::now()
            })
    }
}
