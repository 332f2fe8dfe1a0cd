//! Decides whether a group message wakes the agent, given what came before it.

use claw_binding::anchor::Line;
use claw_protocol::{Message, Segment};
use claw_store::{Job, StoreError};

use super::{
    admission::{self, Bots, Ignored},
    judge::Hearing,
};
use crate::{attention, chime_in, config::Policy};

impl Hearing<'_> {
    /// Decides whether `message` addresses the agent, or comes from someone whom it is listening to.
    pub(super) async fn wakes(
        &mut self,
        job: &Job,
        message: &Message,
        policy: &Policy,
        bots: &Bots<'_>,
    ) -> Result<Result<(), Ignored>, StoreError> {
        let event = &*job.event;
        let woken = admission::wakes(event, message, policy, bots);
        // Two bots that listened to each other would never stop.
        if bots.is_sender_of(event) {
            return Ok(woken);
        }
        if woken.is_ok() {
            self.win_attention(job, policy);
        }
        if woken != Err(Ignored::NotMentioned) {
            return Ok(woken);
        }
        let journal = &self.intake.journal;
        if let Some(span) = attention::span(policy, event)
            && attention::covers(journal, event, span).await?
        {
            if !self.is_for_someone_else(job, message, bots) {
                self.steps.push(
                    journal.note("it needs no mention, as its sender has the agent's attention"),
                );
                return Ok(Ok(()));
            }
            self.steps.push(
                journal.note("its sender has the agent's attention, but speaks to someone else"),
            );
        }
        if chime_in::is_on(policy) {
            chime_in::wait_for_pause(job, &mut self.batch);
        }
        Ok(woken)
    }

    /// Gives the agent's attention to the job's sender, who has addressed it.
    pub(super) fn win_attention(&mut self, job: &Job, policy: &Policy) {
        if attention::span(policy, &job.event).is_some() {
            attention::addressed(&job.event, job.received_at(), &mut self.batch);
            self.has_won_attention = true;
        }
    }

    fn is_for_someone_else(&self, job: &Job, message: &Message, bots: &Bots<'_>) -> bool {
        let event = &job.event;
        let line = Line::of(event);
        let addressee = line.and_then(|line| self.intake.anchors.addressee(&event.address, &line));
        // People quote their own messages to add to them.
        addressee.is_some_and(|user| Some(&user) != bots.this && user != event.sender.id)
            || message.mentions_other_bot
            || message.segments.contains(&Segment::MentionAll)
    }
}
