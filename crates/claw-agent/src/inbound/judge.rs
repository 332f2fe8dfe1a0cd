//! Decides what becomes of a new event: whether it answers a question, whether it is admitted, and which agent gets it.

use std::sync::Arc;

use claw_binding::anchor::{Anchor, Anchors, Line};
use claw_protocol::{Event, Message, NoticeKind, Payload, UserId};
use claw_store::{Action, Batch, Inquiry, Job, Outcome, SessionKey, Step, StoreError, Verdict};

use super::{
    Commands,
    admission::{self, Bots, Ignored},
    changes::without_new_words,
    door::PLACE,
    flood::Flood,
    quotes::with_quote,
};
use crate::{
    admin_codes, chime_in,
    command::Command,
    config::{Notice, Policy, Route},
    dispatch::Dispatch,
    failure::Failure,
    journal::Journal,
    memory::keep_overheard,
    outbound::Outbound,
    pairing,
    questions::{Questions, TypedAnswer},
    report::Report,
    setup::{CurrentSetup, Setup},
    windows,
    workers::{Busy, Supervisor},
};

/// The most events that may wait in one lane.
const MAX_LANE_BACKLOG: usize = 1000;
/// The most work that may wait in all.
const MAX_BACKLOG: usize = 200_000;

/// The parts of the engine that taking in an event needs.
pub(crate) struct Intake {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) anchors: Arc<Anchors>,
    pub(crate) outbound: Arc<Outbound>,
    pub(crate) questions: Arc<Questions>,
    pub(crate) commands: Arc<Commands>,
}

/// An event that waits to be stored.
pub(super) struct Arrival {
    pub(super) event: Arc<Event>,
    /// Who the connection's bot was when the event came.
    bot: Option<UserId>,
    counted: Counted,
    _busy: Busy,
}

/// What the counters in memory have said about an event.
///
/// After a conflict in the store an event is judged again. A failed commit does not undo those counters, so each is
/// asked once, and its answer is kept here.
#[derive(Default)]
struct Counted {
    flood: Option<Result<(), Ignored>>,
    loop_notice: Option<Option<Notice<'static>>>,
    anchor: Option<Option<Anchor>>,
}

/// What is to become of an event.
pub(super) enum Ruling {
    /// It gets a turn.
    Turn(Route),
    /// It may answer a question that has no receipt yet, and a timer looks at it again.
    Held,
    /// It has been dealt with.
    Concluded(Verdict),
    Ignored(Ignored),
}

pub(super) struct Judge<'a> {
    intake: &'a Intake,
    flood: Flood,
}

/// One judgement of one event.
pub(super) struct Hearing<'a> {
    pub(super) intake: &'a Intake,
    flood: &'a mut Flood,
    counted: &'a mut Counted,
    bot: Option<&'a UserId>,
    /// The open and the lately closed questions, of this chat and others.
    questions: &'a [Inquiry],
    /// Whether the event has given its sender the agent's attention.
    pub(super) has_won_attention: bool,
    /// The first steps of the event's record.
    pub(super) steps: Vec<Step>,
    pub(super) batch: Batch,
}

impl Arrival {
    pub(super) fn new(event: Event, bot: Option<UserId>, busy: Busy) -> Self {
        Self { event: Arc::new(event), bot, counted: Counted::default(), _busy: busy }
    }
}

impl<'a> Judge<'a> {
    pub(super) fn new(intake: &'a Intake) -> Self {
        Self { intake, flood: Flood::default() }
    }

    /// Adds what other nodes have heard to the flood limits and the anchors.
    pub(super) async fn count_other_nodes(&mut self) -> Result<(), StoreError> {
        for job in self.intake.dispatch.heard_elsewhere().await? {
            let event = &job.event;
            let has_turn = job.session.is_some();
            if let Some(line) = Line::of(event).filter(|_| job.audible || has_turn) {
                self.intake.anchors.observe(&event.address, &line);
            }
            if let Some(message) = event.message().filter(|_| has_turn)
                && let Some(account) = self.intake.setup.account_at(&event.address)
            {
                // The other node has decided, so the result does not matter here.
                _ = self.flood.admit(event, message, account.policy.limits.messages_per_minute);
            }
        }
        Ok(())
    }

    /// Returns the changes that store the event, with all that follows from it at once.
    pub(super) async fn judge(
        &mut self,
        arrival: &mut Arrival,
        questions: &[Inquiry],
    ) -> Result<Batch, StoreError> {
        let intake = self.intake;
        let hearing = Hearing {
            intake,
            flood: &mut self.flood,
            counted: &mut arrival.counted,
            bot: arrival.bot.as_ref(),
            questions,
            has_won_attention: false,
            steps: Vec::new(),
            batch: Batch::default(),
        };
        let panic = match intake.supervisor.catch(PLACE, hearing.run(&arrival.event)).await {
            Ok(result) => return result,
            Err(panic) => panic,
        };
        // The event is stored as failed. If it were refused, the platform would deliver it again and again.
        let job = intake.journal.new_job(Arc::clone(&arrival.event));
        let mut batch = Batch::default();
        batch.accept(job.clone(), Vec::new());
        // In a group it is not known whether the message was meant for the bot, so only a private chat is told.
        let told = Some(&job).filter(|job| job.event.address.chat.is_private());
        let failure = Failure::new("internal_error", panic.to_string());
        intake.outbound.fail(job.id, told, failure, Vec::new(), &mut batch);
        Ok(batch)
    }
}

impl Hearing<'_> {
    async fn run(mut self, event: &Arc<Event>) -> Result<Batch, StoreError> {
        let journal = &self.intake.journal;
        let event = with_quote(journal, event, self.bot).await?;
        let mut job = journal.new_job(Arc::clone(&event));
        let id = job.id;
        if event.reply_handle.is_some()
            && let Some(account) = self.intake.setup.account_at(&event.address)
            && let Some(rule) = account.adapter.window(&event.address.chat)
        {
            windows::open(journal, &event, rule, &mut self.batch).await?;
        }
        let ruling = self.rule(&job).await?;
        let is_audible = !matches!(ruling, Ruling::Ignored(why) if !why.is_audible());
        let line = Line::of(&event).filter(|_| is_audible);
        job.audible = line.is_some() && !event.address.chat.is_private();

        let mut steps = std::mem::take(&mut self.steps);
        if let Some(line) = &line {
            steps.extend(self.anchor(&job, line, matches!(ruling, Ruling::Turn(_))));
        }
        let is_talk = matches!(ruling, Ruling::Turn(_) | Ruling::Ignored(_));
        let verdict = match ruling {
            Ruling::Turn(route) => {
                let agent = route.agent.to_string();
                steps.push(journal.step(Action::Routed { agent, rule: route.to_string() }));
                job.session = Some(SessionKey::new(&route.agent, &event.address));
                job.agent = Some(route.agent);
                None
            }
            Ruling::Held => None,
            Ruling::Concluded(verdict) => Some(verdict),
            Ruling::Ignored(why) => Some(self.ignore(&job, why)),
        };
        if job.audible && is_talk && Command::of(&job).is_none() {
            keep_overheard(&self.intake.setup.get(), &job, &mut self.batch);
        }
        if matches!(event.payload, Payload::Edit(_)) {
            job.event = without_new_words(&event);
        }
        self.batch.accept(job, steps);
        if let Some(verdict) = verdict {
            self.batch.conclude(id, verdict, Vec::new());
        }
        Ok(self.batch)
    }

    async fn rule(&mut self, job: &Job) -> Result<Ruling, StoreError> {
        let intake = self.intake;
        let setup = intake.setup.get();
        let event = &*job.event;
        let Some(account) = setup.account_at(&event.address) else {
            return Ok(Ruling::Ignored(Ignored::NotAllowed));
        };
        let policy = &account.policy;
        let bots = Bots { this: self.bot, others: &other_bots(&setup, event) };
        if bots.is_for_another(event) {
            return Ok(Ruling::Ignored(Ignored::IdentityMismatch));
        }
        // These do not depend on who is let in, and a withdrawal may not even say who made it.
        match &event.payload {
            Payload::Withdrawal(_) => return self.rule_on_change(job, None, &setup, policy).await,
            Payload::Edit(edit) => {
                return self.rule_on_change(job, Some(edit), &setup, policy).await;
            }
            Payload::Notice(notice) if notice.kind == NoticeKind::FriendRequest => {
                return Ok(self.rule_on_friend_request(job));
            }
            Payload::Notice(notice) if notice.kind == NoticeKind::Invitation => {
                return Ok(self.rule_on_invitation(job));
            }
            Payload::Notice(notice) if notice.kind == NoticeKind::Encrypted => {
                return self.rule_on_encrypted(job).await;
            }
            Payload::Message(message)
                if admission::listens(event, policy, &bots, true).is_ok()
                    && admin_codes::redeem(&intake.outbound, job, message, &mut self.batch)
                        .await? =>
            {
                return Ok(Ruling::Concluded(Outcome::Replied.into()));
            }
            _ => {}
        }
        let is_let_in = pairing::lets_in(&intake.journal, policy, event).await?;
        match admission::listens(event, policy, &bots, is_let_in) {
            Ok(()) => {}
            Err(Ignored::NotAllowed)
                if pairing::applies(policy, event) && event.message().is_some() =>
            {
                let reason = pairing::invite(&intake.outbound, job, &mut self.batch).await?;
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
                let judged = intake.questions.judge_reaction(job, reaction, true, &mut self.batch);
                return Ok(judged.await?.map_or(Ruling::Held, Ruling::Concluded));
            }
            Payload::Notice(notice) => {
                let ruling = self.rule_on_notice(job, notice, &setup, policy);
                return Ok(ruling.unwrap_or_else(Ruling::Ignored));
            }
            _ => return Ok(Ruling::Ignored(Ignored::Unsupported)),
        };
        let ruling =
            match intake.questions.read_typed(job, message, self.bot, self.questions).await? {
                Some(answer) => self.rule_on_answer(job, message, policy, answer),
                None => match self.wakes(job, message, policy, &bots).await? {
                    Ok(()) => self.rule_on_message(job, message, &setup, policy).await,
                    Err(why) => Err(why),
                },
            };
        if let Ok(Ruling::Turn(route)) = &ruling
            && self.is_twin(job, message, &route.agent, &setup).await?
        {
            return Ok(Ruling::Ignored(Ignored::OtherAccount));
        }
        Ok(ruling.unwrap_or_else(Ruling::Ignored))
    }

    fn rule_on_answer(
        &mut self,
        job: &Job,
        message: &Message,
        policy: &Policy,
        answer: TypedAnswer,
    ) -> Result<Ruling, Ignored> {
        let questions = &self.intake.questions;
        match answer {
            TypedAnswer::Answer(inquiry, reaction) => {
                Ok(Ruling::Concluded(questions.cast(job, &reaction, *inquiry, &mut self.batch)))
            }
            TypedAnswer::Unclear(notice) => {
                self.count(job, message, policy)?;
                Ok(Ruling::Concluded(questions.answer_unclear(job, &notice, &mut self.batch)))
            }
            TypedAnswer::AwaitsReceipt => {
                self.count(job, message, policy)?;
                questions.hold(job, &mut self.batch);
                Ok(Ruling::Held)
            }
        }
    }

    async fn rule_on_message(
        &mut self,
        job: &Job,
        message: &Message,
        setup: &Setup,
        policy: &Policy,
    ) -> Result<Ruling, Ignored> {
        let intake = self.intake;
        let event = &*job.event;
        let route = setup.routes.route(&event.address, &event.sender.id);
        let backlog = intake.dispatch.backlog(&SessionKey::new(&route.agent, &event.address));

        let Some(command) = Command::parse(message).filter(|command| !command.waits()) else {
            return self.give_turn(job, message, route, policy);
        };
        let counted = self.count(job, message, policy);
        // Someone who has hit a limit must still be able to stop what they started.
        if command != Command::Stop || backlog == 0 {
            counted?;
        }
        let verdict = match intake.commands.run(&command, job, &route.agent, &mut self.batch).await
        {
            Ok(verdict) => verdict,
            Err(failure) => intake.outbound.announce(job.id, Some(job), failure, &mut self.batch),
        };
        Ok(Ruling::Concluded(verdict))
    }

    /// Rules that the job gets a turn, unless its lane is full or its sender has hit a limit with `message`.
    pub(super) fn give_turn(
        &mut self,
        job: &Job,
        message: &Message,
        route: Route,
        policy: &Policy,
    ) -> Result<Ruling, Ignored> {
        self.check_room(&SessionKey::new(&route.agent, &job.event.address))?;
        self.count(job, message, policy)?;
        if chime_in::is_on(policy) && Command::of(job).is_none() {
            chime_in::stop_waiting(&job.event.address, &mut self.batch);
        }
        Ok(Ruling::Turn(route))
    }

    /// Fails if no more work may wait in the lane of `session`.
    pub(super) fn check_room(&self, session: &SessionKey) -> Result<(), Ignored> {
        let is_full = self.intake.dispatch.backlog(session) >= MAX_LANE_BACKLOG
            || self.intake.supervisor.pending.get() >= MAX_BACKLOG;
        if is_full { Err(Ignored::BacklogFull) } else { Ok(()) }
    }

    /// Counts an edit against its sender's limit.
    pub(super) fn count_edit(&mut self, job: &Job, policy: &Policy) -> Result<(), Ignored> {
        let admit = || self.flood.admit_edit(&job.event, policy.limits.messages_per_minute);
        *self.counted.flood.get_or_insert_with(admit)
    }

    /// Counts the message against its sender's flood limits.
    fn count(&mut self, job: &Job, message: &Message, policy: &Policy) -> Result<(), Ignored> {
        let admit = || self.flood.admit(&job.event, message, policy.limits.messages_per_minute);
        *self.counted.flood.get_or_insert_with(admit)
    }

    /// Adds `line` to the chat's recent lines. If it gets a turn, this returns the step that says what it is about.
    fn anchor(&mut self, job: &Job, line: &Line, gets_turn: bool) -> Option<Step> {
        let Intake { anchors, journal, .. } = self.intake;
        let address = &job.event.address;
        let anchor = self.counted.anchor.get_or_insert_with(|| {
            let anchor = gets_turn.then(|| anchors.resolve(address, line, &job.id)).flatten();
            if let Some(anchor) = &anchor {
                journal.report(Report::Anchor(anchor.level));
            }
            match self.bot.filter(|_| self.has_won_attention) {
                // A line that only names the agent must count as said to it, or the next would seem to be for another.
                Some(bot) => anchors.observe(address, &line.clone().with_addressees([bot.clone()])),
                None => anchors.observe(address, line),
            }
            anchor
        });
        anchor.as_ref().map(|anchor| {
            journal.step(Action::Anchored {
                level: anchor.level.as_str().into(),
                message_id: anchor.message_id.to_string(),
                reason: anchor.reason.into(),
            })
        })
    }

    /// Returns the verdict of an ignored event. If someone is going unanswered, the log says so, and perhaps the chat.
    fn ignore(&mut self, job: &Job, why: Ignored) -> Verdict {
        let event = &job.event;
        if matches!(
            why,
            Ignored::Loop | Ignored::RateLimited | Ignored::BacklogFull | Ignored::IdentityMismatch
        ) {
            let sender = &event.sender.id;
            tracing::warn!(request = %job.id, chat = %event.address, %sender, reason = why.as_str(), "a sender is not being answered");
        }
        if why == Ignored::Loop
            && let Some(notice) =
                *self.counted.loop_notice.get_or_insert_with(|| self.flood.take_notice(event))
        {
            self.intake.outbound.notify(job, &self.intake.setup.say(notice), &mut self.batch);
        }
        Verdict::because(Outcome::Ignored, why.as_str())
    }
}

/// Returns the gateway's other bots on the event's channel.
fn other_bots(setup: &Setup, event: &Event) -> Vec<UserId> {
    let own = &event.address.account;
    let others = setup.accounts.values().filter(|other| other.id != *own);
    others
        .filter(|other| other.id.channel() == own.channel())
        .filter_map(|other| other.bot())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::MAX_BACKLOG;
    use crate::engine::test_support;

    #[tokio::test(start_paused = true)]
    async fn a_message_is_ignored_while_there_is_too_much_work_in_all() {
        let (stage, engine) = test_support::start().await;
        // The message itself counts as one.
        for (others, outcome) in
            [(MAX_BACKLOG - 1, "ignored (backlog_full)"), (MAX_BACKLOG - 2, "replied")]
        {
            let work: Vec<_> =
                (0..others).map(|_| engine.parts().supervisor.pending.count()).collect();
            let id = stage.private("mei", "hi").await;
            drop(work);
            engine.drain().await;
            assert_eq!(stage.explain(&id).await.verdict.to_string(), outcome);
        }
    }
}
