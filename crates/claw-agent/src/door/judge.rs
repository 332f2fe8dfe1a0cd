//! Decides what becomes of a new event: binding, admission, then routing.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use claw_binding::anchor::Line;
use claw_protocol::{Event, Message, Payload, Sender, UserId};
use claw_store::{Action, Batch, Id, Inquiry, Job, Outcome, SessionKey, StoreError, Verdict};

use super::{
    Heard,
    admission::{self, Bots, Ignored},
    flood::Flood,
};
use crate::{
    Policy, Report, Route,
    clock::earlier,
    commands::Command,
    core::Core,
    outbox, pairing,
    questions::{self, Typed},
};

/// The most events that may wait in one lane.
const LANE_BACKLOG: usize = 1000;
/// The most work that may wait in all.
const BACKLOG: usize = 200_000;

/// How far back a node first looks for what others have heard, which is as far as flood limits do.
const HORIZON: Duration = Duration::from_secs(120);
/// How long after its id was made an event may be committed and still be seen, and the most that are read at once.
const LATE: Duration = Duration::from_secs(3);
const MAX_CAUGHT_UP: u32 = 5000;

/// What is to become of an event.
enum Ruling {
    /// It gets a turn.
    Turn(Route),
    /// It is held, and a timer sees to it.
    Held,
    /// The door has dealt with it.
    Concluded(Verdict),
    Ignored(Ignored),
}

pub(super) struct Judge {
    core: Arc<Core>,
    flood: Flood,
    /// From where on other nodes' events are read, and those that have been.
    elsewhere: (Id, BTreeSet<Id>),
}

impl Judge {
    pub(super) fn new(core: Arc<Core>) -> Self {
        let elsewhere = (Id::at(earlier(core.clock.now(), HORIZON)), BTreeSet::new());
        Self { core, flood: Flood::default(), elsewhere }
    }

    /// Takes what other nodes have heard into the flood limits and the anchors.
    pub(super) async fn catch_up(&mut self) -> Result<(), StoreError> {
        let (core, (after, seen)) = (&self.core, &mut self.elsewhere);
        let Some(slot) = core.cluster.as_ref().map(|it| it.node.slot()) else { return Ok(()) };
        let (now, setup) = (core.clock.now(), core.setup());
        let since = Id::at(earlier(now, HORIZON)).max(*after);
        let jobs = core.retrying(|store| store.heard_elsewhere(slot, since, MAX_CAUGHT_UP)).await?;
        for Job { id, event, session, audible, .. } in
            jobs.into_iter().filter(|job| seen.insert(job.id))
        {
            core.ids.observe(id);
            if let Some(line) = Line::of(&event).filter(|_| audible || session.is_some()) {
                core.anchors.observe(&event.address, &line);
            }
            if let Some((account, message)) =
                setup.accounts.get(&event.address.account).zip(event.message())
                && session.is_some()
            {
                // The other node has decided; this only counts it.
                _ = self.flood.admit(&event, message, account.policy.limits.messages_per_minute);
            }
        }
        *after = Id::at(earlier(now, LATE));
        *seen = seen.split_off(after);
        Ok(())
    }

    /// Adds the event to `batch`, with all that follows from it at once.
    pub(super) async fn judge(
        &mut self,
        heard: &Heard,
        questions: &[Inquiry],
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let event = self.with_quote(&heard.event, heard.bot.as_ref()).await?;
        let mut job = Job::new(self.core.next_id(), Arc::clone(&event));
        let ruling = self.rule(&job, heard.bot.as_ref(), questions, batch).await?;
        let (id, address, mut steps) = (job.id, &event.address, Vec::new());
        let line = Line::of(&event)
            .filter(|_| !matches!(ruling, Ruling::Ignored(why) if !why.is_audible()));
        job.audible = line.is_some() && !address.chat.is_private();
        let verdict = match ruling {
            Ruling::Turn(route) => {
                if let Some(anchor) =
                    line.as_ref().and_then(|line| self.core.anchors.resolve(address, line, &id))
                {
                    (self.core.observer)(Report::Anchor(anchor.level));
                    let (level, message_id) =
                        (anchor.level.as_str().into(), anchor.message_id.to_string());
                    steps.push(self.core.step(Action::Anchored {
                        level,
                        message_id,
                        reason: anchor.reason.into(),
                    }));
                }
                steps.push(self.core.step(Action::Routed {
                    agent: route.agent.to_string(),
                    rule: route.to_string(),
                }));
                (job.session, job.agent) =
                    (Some(SessionKey::new(&route.agent, address)), Some(route.agent));
                None
            }
            Ruling::Held => None,
            Ruling::Concluded(verdict) => Some(verdict),
            Ruling::Ignored(why) => {
                if matches!(
                    why,
                    Ignored::Loop
                        | Ignored::RateLimited
                        | Ignored::BacklogFull
                        | Ignored::IdentityMismatch
                ) {
                    let sender = &event.sender.id;
                    tracing::warn!(request = %id, chat = %address, %sender, reason = why.as_str(), "a sender is not being answered");
                }
                if why == Ignored::Loop
                    && let Some(notice) = self.flood.take_notice(&event)
                {
                    outbox::tell(&self.core, &job, self.core.say(notice), batch);
                }
                Some(Verdict::because(Outcome::Ignored, why.as_str()))
            }
        };
        if let Some(line) = &line {
            self.core.anchors.observe(address, line);
        }
        batch.accept(job, steps);
        if let Some(verdict) = verdict {
            batch.conclude(id, verdict, Vec::new());
        }
        Ok(())
    }

    async fn rule(
        &mut self,
        job: &Job,
        bot: Option<&UserId>,
        questions: &[Inquiry],
        batch: &mut Batch,
    ) -> Result<Ruling, StoreError> {
        let (setup, event) = (self.core.setup(), &*job.event);
        let id = &event.address.account;
        let Some(account) = setup.accounts.get(id) else {
            return Ok(Ruling::Ignored(Ignored::NotAllowed));
        };
        let others = setup
            .accounts
            .values()
            .filter(|other| other.id != *id && other.id.channel() == id.channel());
        let others: Vec<_> = others.filter_map(|other| other.bot()).collect();
        let (policy, bots) = (&account.policy, Bots { this: bot, others: &others });
        match admission::listens(
            event,
            policy,
            &bots,
            pairing::lets_in(&self.core, policy, event).await?,
        ) {
            Ok(()) => {}
            Err(Ignored::NotAllowed)
                if pairing::applies(policy, event) && event.message().is_some() =>
            {
                let reason = pairing::invite(&self.core, job, batch).await?;
                return Ok(Ruling::Concluded(Verdict::because(Outcome::Ignored, reason)));
            }
            Err(why) => return Ok(Ruling::Ignored(why)),
        }
        let message = match &event.payload {
            Payload::Message(message) if admission::is_empty(message) => {
                return Ok(Ruling::Ignored(Ignored::Empty));
            }
            Payload::Message(message) => message,
            Payload::Reaction(reaction) => {
                return Ok(questions::on_reaction(&self.core, job, reaction, batch)
                    .await?
                    .map_or(Ruling::Held, Ruling::Concluded));
            }
            _ => return Ok(Ruling::Ignored(Ignored::Unsupported)),
        };
        let ruling = match questions::which(&self.core, job, message, bot, questions).await? {
            Some(Typed::Answer(inquiry, reaction)) => {
                Ok(Ruling::Concluded(questions::cast(&self.core, job, &reaction, *inquiry, batch)))
            }
            Some(Typed::Unclear(notice)) => self.count(event, message, policy).map(|()| {
                outbox::tell(&self.core, job, notice, batch);
                Ruling::Concluded(Verdict::because(Outcome::Ignored, "ambiguous_answer"))
            }),
            None => match (
                admission::wakes(event, message, policy, &bots),
                setup.routes.route(&event.address, &event.sender.id),
            ) {
                (Err(why), _) => Err(why),
                (Ok(()), route)
                    if let Some(command) =
                        Command::parse(message).filter(|command| !command.waits()) =>
                {
                    // Someone who has hit a limit must still be able to stop what they started.
                    let is_needed = command == Command::Stop
                        && self.core.backlog(&SessionKey::new(&route.agent, &event.address)) > 0;
                    match self.count(event, message, policy) {
                        Err(why) if !is_needed => Err(why),
                        _ => Ok(Ruling::Concluded(
                            match command.run(&self.core, job, &route.agent, batch).await {
                                Ok(verdict) => verdict,
                                Err(failure) => failure.tell(&self.core, job.id, Some(job), batch),
                            },
                        )),
                    }
                }
                (Ok(()), route) => self.admit(route, event, message, policy),
            },
        };
        Ok(ruling.unwrap_or_else(Ruling::Ignored))
    }

    fn admit(
        &mut self,
        route: Route,
        event: &Event,
        message: &Message,
        policy: &Policy,
    ) -> Result<Ruling, Ignored> {
        let waiting = self.core.backlog(&SessionKey::new(&route.agent, &event.address));
        if waiting >= LANE_BACKLOG || self.core.pending.get() >= BACKLOG {
            return Err(Ignored::BacklogFull);
        }
        self.count(event, message, policy).map(|()| Ruling::Turn(route))
    }

    fn count(&mut self, event: &Event, message: &Message, policy: &Policy) -> Result<(), Ignored> {
        self.flood.admit(event, message, policy.limits.messages_per_minute)
    }

    /// Fills in a bare quote from the journal or the outbox, so that a reply to the bot is known as one.
    async fn with_quote(
        &self,
        event: &Arc<Event>,
        bot: Option<&UserId>,
    ) -> Result<Arc<Event>, StoreError> {
        let bare = event.message().and_then(|message| message.quote.as_ref());
        let Some(bare) = bare.filter(|quote| quote.sender.is_none() || quote.segments.is_empty())
        else {
            return Ok(Arc::clone(event));
        };
        let quoted = event.address.message(bare.id.clone());
        let (sender, segments) =
            if let Some(part) = self.core.retrying(|store| store.sent(&quoted)).await? {
                (bot.map(|bot| Sender::new(bot.clone(), "")), part.draft.segments)
            } else if let Some(job) = self.core.retrying(|store| store.received(&quoted)).await? {
                (
                    Some(job.event.sender.clone()),
                    job.event.message().map(|it| it.segments.clone()).unwrap_or_default(),
                )
            } else {
                return Ok(Arc::clone(event));
            };
        let mut event = Event::clone(event);
        if let Payload::Message(message) = &mut event.payload
            && let Some(quote) = &mut message.quote
        {
            (quote.sender, quote.segments) = (sender, segments);
        }
        Ok(event.into())
    }
}

#[cfg(test)]
mod tests {
    use super::BACKLOG;
    use crate::rig;

    #[tokio::test(start_paused = true)]
    async fn a_message_is_ignored_while_there_is_too_much_work_in_all() {
        let (stage, config) = rig::stage().await;
        let engine = rig::engine(&stage, config).await;
        // The message itself counts as one.
        for (others, outcome) in [(BACKLOG - 1, "ignored (backlog_full)"), (BACKLOG - 2, "replied")]
        {
            let work: Vec<_> = (0..others).map(|_| engine.core().pending.count()).collect();
            let id = stage.private("mei", "hi").await;
            drop(work);
            engine.drain().await;
            assert_eq!(stage.explain(&id).await.verdict.to_string(), outcome);
        }
    }
}
