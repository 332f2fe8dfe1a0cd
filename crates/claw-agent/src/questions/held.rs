//! Answers that come before the receipt of their question.
//!
//! A reaction or a quote names a message by the platform's id, which the gateway learns only from the receipt. That is
//! late if the platform is slow, and later still if the gateway was killed and must find the message in the history.

use std::time::Duration;

use claw_binding::Ignored;
use claw_protocol::Address;
use claw_store::{Batch, Id, Job, StoreError, Verdict};

use super::{QuestionTimer, Questions, REMEMBERED, TypedAnswer, answer::ignored};
use crate::clock::{earlier, later};

/// How often a held answer is looked at again.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// How long it is held at most.
const MAX_HOLD: Duration = Duration::from_secs(120);

impl Questions {
    /// Adds to `batch` the timer that will look at `job` again.
    pub(crate) fn hold(&self, job: &Job, batch: &mut Batch) {
        let timer = match job.event.reaction() {
            Some(_) => QuestionTimer::Held(job.id),
            None => QuestionTimer::HeldMessage(job.id),
        };
        batch.set_timer(timer.at(later(self.journal.now(), REVIEW_INTERVAL)));
    }

    /// Gives the held answer `id` its verdict, or holds it further.
    pub(super) async fn review_held(&self, id: Id) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        batch.take_timer(QuestionTimer::Held(id).key());
        if let Some(record) = self.journal.read(|store| store.record(id)).await? {
            let job = &record.job;
            let held_for = self.journal.now().duration_since(job.received_at()).unsigned_abs();
            let may_wait = held_for < MAX_HOLD;
            let verdict = match job.event.reaction() {
                Some(reaction) => self.judge_reaction(job, reaction, may_wait, &mut batch).await?,
                None => self.judge_held_message(job, may_wait, &mut batch).await?,
            };
            if let Some(verdict) = verdict {
                let note = "it was held, since a question was being sent and had no receipt yet";
                batch.conclude(id, verdict, vec![self.journal.note(note)]);
            }
        }
        self.journal.commit(batch).await
    }

    /// Returns whether a question in the chat at `address` may have been posted, and has no receipt yet.
    pub(super) async fn awaits_receipt(&self, address: &Address) -> Result<bool, StoreError> {
        let open = self.open_in(address).await?;
        Ok(open.iter().any(|inquiry| inquiry.ballot.deadline().is_none()))
    }

    /// Returns `None` if the message is held further.
    async fn judge_held_message(
        &self,
        job: &Job,
        may_wait: bool,
        batch: &mut Batch,
    ) -> Result<Option<Verdict>, StoreError> {
        let Some(message) = job.event.message() else {
            return Ok(Some(ignored(Ignored::NoBinding.as_str())));
        };
        let chats = vec![job.event.address.clone()];
        let since = earlier(self.journal.now(), REMEMBERED);
        let recent = self.journal.read(|store| store.inquiries(chats.clone(), since)).await?;
        let bot = job.event.self_id.as_ref();
        let unclear = match self.read_typed(job, message, bot, &recent).await? {
            Some(TypedAnswer::Answer(inquiry, reaction)) => {
                return Ok(Some(self.cast(job, &reaction, *inquiry, batch)));
            }
            Some(TypedAnswer::AwaitsReceipt) if may_wait => {
                self.hold(job, batch);
                return Ok(None);
            }
            Some(TypedAnswer::Unclear(notice)) => Some(notice),
            // It was stored without a session, so it cannot become a turn now. The sender is asked what they meant.
            Some(TypedAnswer::AwaitsReceipt) | None => self.ask_which(job, message, bot, &recent),
        };
        Ok(Some(match unclear {
            Some(notice) => self.answer_unclear(job, &notice, batch),
            None => ignored("already_decided"),
        }))
    }
}
