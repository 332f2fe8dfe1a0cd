//! Takes in the withdrawal or the edit of a message.
//!
//! The journal's copy of the message changes at once. A conversation has one writer, its lane, so each that may hold
//! the words gets a job there, which [rewrites](crate::turn::Turns::amend) them.

use std::{collections::BTreeSet, sync::Arc};

use claw_protocol::{AgentId, Event, Message, Payload};
use claw_store::{Cause, Followup, Grant, Job, Outcome, SessionKey, StoreError};

use super::{
    admission::Ignored,
    judge::{Hearing, Ruling},
};
use crate::{config::Policy, setup::Setup};

impl Hearing<'_> {
    /// Applies `job`, which gives a message the content of `edit`, or else withdraws it.
    pub(super) async fn rule_on_change(
        &mut self,
        job: &Job,
        edit: Option<&Message>,
        setup: &Setup,
        policy: &Policy,
    ) -> Result<Ruling, StoreError> {
        let journal = &self.intake.journal;
        if !journal.store.can_amend() {
            return Ok(Ruling::Ignored(Ignored::Unsupported));
        }
        let message = job.event.address.message(job.event.message_id().clone());
        let Some(target) = journal.read(|store| store.received(&message)).await? else {
            return Ok(Ruling::Ignored(Ignored::UnknownMessage));
        };
        let agents = agents_that_know(setup, &target);
        let changed = match edit {
            Some(edit) => self.edited(job, edit, &target, &agents, policy),
            None => withdrawn(&target),
        };
        let changed = match changed {
            Ok(changed) => changed,
            Err(why) => return Ok(Ruling::Ignored(why)),
        };

        let what = if changed.is_withdrawn { "withdrawn" } else { "edited" };
        if let Some(session) = target.session.clone().filter(|_| changed.is_withdrawn) {
            self.batch.stop(session, target.id);
        }
        self.batch.amend(target.id, changed);
        let note =
            format!("it was {what}, so the words that it had are erased (request {})", job.id);
        self.batch.trace(target.id, vec![journal.note(&note)]);

        let mut event = Event::clone(&without_new_words(&job.event));
        // Some platforms do not say in which thread a withdrawn message was.
        event.address = target.event.address.clone();
        let event = Arc::new(event);
        for agent in agents {
            let text = format!("A message was {what}.");
            let followup = Followup::new(target.id, Cause::Amendment, text, Grant::default());
            self.batch
                .accept(journal.new_followup(agent, Arc::clone(&event), followup), Vec::new());
        }
        Ok(Ruling::Concluded(Outcome::Applied.into()))
    }

    /// Returns the message of `target` with the content of `edit`.
    fn edited(
        &mut self,
        job: &Job,
        edit: &Message,
        target: &Job,
        agents: &BTreeSet<&AgentId>,
        policy: &Policy,
    ) -> Result<Message, Ignored> {
        // A message that was withdrawn or forgotten has no content, and must not get any again.
        let old = target.event.message().filter(|old| !old.segments.is_empty());
        let old = old.filter(|_| target.event.sender.id == job.event.sender.id);
        let mut message = old.ok_or(Ignored::UnknownMessage)?.clone();
        // Some platforms report an edit when a message is pinned, or when a link in it gets its preview.
        if message.text() == edit.text() {
            return Err(Ignored::Unchanged);
        }
        for agent in agents {
            self.check_room(&SessionKey::new(agent, &target.event.address))?;
        }
        self.count_edit(job, policy)?;
        message.segments.clone_from(&edit.segments);
        Ok(message)
    }
}

/// Returns `event` without the words of its edit. Only the message itself holds them, so that a withdrawal erases all.
pub(super) fn without_new_words(event: &Arc<Event>) -> Arc<Event> {
    let mut event = Arc::clone(event);
    if let Payload::Edit(edit) = &event.payload {
        let bare = Message::new(edit.id.clone(), Vec::new());
        Arc::make_mut(&mut event).payload = Payload::Edit(bare);
    }
    event
}

/// Returns the message of `target` without its content. That happens once, so it needs no limit of its own.
fn withdrawn(target: &Job) -> Result<Message, Ignored> {
    let old = target.event.message().filter(|old| !old.is_withdrawn).ok_or(Ignored::Unchanged)?;
    Ok(Message::new(old.id.clone(), Vec::new()).with_is_withdrawn(true))
}

/// Returns the agent that took the message `target`, and those that may have overheard it.
fn agents_that_know<'a>(setup: &'a Setup, target: &'a Job) -> BTreeSet<&'a AgentId> {
    let mut agents = BTreeSet::from_iter(&target.agent);
    if target.audible {
        agents.extend(setup.routes.agents_at(&target.event.address));
    }
    agents
}
