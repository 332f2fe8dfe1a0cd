//! What an answer does to its question.

use claw_binding::{Cast, Decision, Ignored};
use claw_protocol::{Address, Emoji, Event, Reaction, Sender};
use claw_store::{Audience, Batch, Closure, Id, Inquiry, Job, Outcome, StoreError, Verdict};

use super::Questions;
use crate::config::Notice;

/// The most people who are told that their answer to one question did not count.
pub(super) const MAX_TOLD: usize = 20;

impl Questions {
    /// Returns the open questions of the chat at `address`.
    pub(crate) async fn open_in(&self, address: &Address) -> Result<Vec<Inquiry>, StoreError> {
        self.journal.read(|store| store.inquiries(vec![address.clone()], self.journal.now())).await
    }

    /// Applies a reaction, and returns its verdict.
    ///
    /// With `may_wait`, one that may be for a question without a receipt is [held](Self::hold), and has no verdict yet.
    pub(crate) async fn judge_reaction(
        &self,
        job: &Job,
        reaction: &Reaction,
        may_wait: bool,
        batch: &mut Batch,
    ) -> Result<Option<Verdict>, StoreError> {
        let address = &job.event.address;
        // This is read first, so that a receipt which is stored between the two reads is found by the second.
        let must_wait = may_wait && self.awaits_receipt(address).await?;
        let message = address.message(reaction.message.clone());
        let inquiry = match self.journal.read(|store| store.sent(&message)).await? {
            Some(part) => self.journal.read(|store| store.inquiry(part.key.id)).await?,
            None if must_wait => {
                self.hold(job, batch);
                return Ok(None);
            }
            None => None,
        };
        Ok(Some(match inquiry {
            Some(inquiry) => self.cast(job, reaction, inquiry, batch),
            None => ignored(Ignored::NoBinding.as_str()),
        }))
    }

    /// Applies the answer that `job` gives, if its sender may answer, and returns the job's verdict.
    pub(crate) fn cast(
        &self,
        job: &Job,
        reaction: &Reaction,
        inquiry: Inquiry,
        batch: &mut Batch,
    ) -> Verdict {
        if self.may_answer(job, &inquiry) {
            return self.count(job, reaction, inquiry, batch);
        }
        if reaction.is_press {
            let code = &inquiry.code;
            let notice = match inquiry.audience {
                Audience::Admins => self.setup.say(Notice::NotAnAdmin(code)),
                _ => self.setup.say(Notice::NotForYou(code)),
            };
            self.tell_once(job, &notice, inquiry, batch);
        }
        ignored(Ignored::NotAllowed.as_str())
    }

    /// Adds to `batch` a `notice` that asks which question was meant, and returns the verdict of the unclear answer.
    pub(crate) fn answer_unclear(&self, job: &Job, notice: &str, batch: &mut Batch) -> Verdict {
        self.outbound.notify(job, notice, batch);
        ignored("ambiguous_answer")
    }

    /// Answers for the operator, who is in no chat and may answer anything. The answer is an event like any other.
    pub(crate) async fn answer_as_operator(
        &self,
        id: Id,
        emoji: Emoji,
    ) -> Result<Option<Verdict>, StoreError> {
        let store = &self.journal.store;
        let Some(inquiry) = store.inquiry(id).await? else { return Ok(None) };
        if inquiry.closed.is_some() {
            return Ok(Some(ignored("already_decided")));
        }
        let part = store.part(inquiry.part).await?;
        let message = part.as_ref().and_then(|part| part.fate.message_id());
        let reaction = Reaction::new(message.unwrap_or(inquiry.origin.message_id()).clone(), emoji);
        let address = inquiry.origin.address.clone();
        let sender = Sender::new("operator", "operator");
        let mut event = Event::new(address, sender, self.journal.now(), reaction.clone());
        event.key = self.journal.next_id().to_string();
        let job = self.journal.new_job(event);
        let request = job.id;

        let mut batch = Batch::default();
        let verdict = self.count(&job, &reaction, inquiry, &mut batch);
        batch.accept(job, vec![self.journal.note("the operator answered from outside the chat")]);
        batch.conclude(request, verdict.clone(), Vec::new());
        self.journal.commit(batch).await?;
        Ok(Some(verdict))
    }

    pub(super) fn may_answer(&self, job: &Job, inquiry: &Inquiry) -> bool {
        let sender = &job.event.sender.id;
        match inquiry.audience {
            Audience::Anyone => true,
            Audience::Unknown => false,
            Audience::Asker => *sender == inquiry.origin.sender.id,
            _ => {
                let account = self.setup.account_at(&job.event.address);
                account.is_some_and(|account| account.policy.is_admin(sender))
            }
        }
    }

    fn count(
        &self,
        job: &Job,
        reaction: &Reaction,
        mut inquiry: Inquiry,
        batch: &mut Batch,
    ) -> Verdict {
        let sender = &job.event.sender;
        let result = match inquiry.closed {
            Some((_, Closure::Expired)) => Err(Ignored::Expired),
            Some((_, how)) => {
                // A second click on the button that has decided needs no explanation.
                let is_repeat = matches!(inquiry.ballot.close(), Decision::Chosen { user, choice } if user == sender.id && choice.emoji == reaction.emoji);
                if reaction.is_press && !is_repeat {
                    let notice = self.setup.say(Notice::QuestionClosed(&inquiry.code));
                    self.tell_once(job, &notice, inquiry, batch);
                }
                return ignored(if how == Closure::Stopped {
                    "stopped"
                } else {
                    "already_decided"
                });
            }
            None => inquiry.ballot.cast(&sender.id, reaction, job.event.at, job.received_at()),
        };
        let cast = match result {
            Ok(cast) => cast,
            Err(why) => {
                if matches!(why, Ignored::Expired) {
                    self.tell_expired(job, reaction, inquiry, batch);
                }
                return ignored(why.as_str());
            }
        };
        tracing::info!(request = %job.id, question = inquiry.code, "an answer is matched");
        let reason = match cast {
            Cast::Decided(Decision::Chosen { choice, .. }) => {
                self.decide(&choice, sender, inquiry, batch);
                return Outcome::Decided.into();
            }
            Cast::Withdrawn => "vote_withdrawn",
            _ => "vote_counted",
        };
        batch.inquire(inquiry);
        Verdict::because(Outcome::Decided, reason)
    }

    /// Tells the sender that their answer came too late.
    fn tell_expired(&self, job: &Job, reaction: &Reaction, inquiry: Inquiry, batch: &mut Batch) {
        let choices = inquiry.ballot.question().choices();
        let is_offered = |emoji: &Emoji| choices.iter().any(|choice| choice.emoji == *emoji);
        let is_choice =
            is_offered(&reaction.emoji) || reaction.stands_for.as_ref().is_some_and(is_offered);
        if is_choice && !reaction.removed {
            let notice = self.setup.say(Notice::QuestionExpired(&inquiry.code));
            self.tell_once(job, &notice, inquiry, batch);
        }
    }

    /// Sends `notice` about the answer in `job`, unless its sender has had one about this question.
    fn tell_once(&self, job: &Job, notice: &str, mut inquiry: Inquiry, batch: &mut Batch) {
        let sender = &job.event.sender.id;
        if !inquiry.told.contains(sender) && inquiry.told.len() < MAX_TOLD {
            self.outbound.notify(job, notice, batch);
            inquiry.told.push(sender.clone());
            batch.inquire(inquiry);
        }
    }
}

pub(super) fn ignored(reason: &'static str) -> Verdict {
    Verdict::because(Outcome::Ignored, reason)
}
