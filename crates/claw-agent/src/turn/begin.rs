//! How each kind of job begins its turn.

use claw_memory::Isolation;
use claw_protocol::{
    Message,
    transcript::{Entry, Input, ToolCall},
};
use claw_store::{Action, Cause, Followup, Id, Job, Outcome};

use super::{Scope, Turn, window::INTERRUPTED, window::Window};
use crate::{
    QueueMode,
    commands::Command,
    failure::Failure,
    lock,
    memory::recall::{self, Recalled},
    outbox,
    text::quoted,
};

/// The most waiting messages that join one turn under `queue: collect`.
const MAX_COLLECTED: usize = 20;

/// The most memories that go with a message.
const RECALLED: usize = 6;
/// The most bytes in which an agent is told of its own day.
const DAY_BYTES: usize = 1200;

impl Turn<'_> {
    /// Puts the job's input in the window, unless it is there from before a restart.
    pub(super) async fn begin(&mut self, window: &mut Window, heard: Id) -> Result<(), Failure> {
        let job = self.scope.job;
        match (&job.followup, job.event.message(), window.input()) {
            (Some(_), _, Some(_)) => Ok(()),
            (Some(followup), _, None) => self.begin_followup(followup, window).await,
            (None, Some(message), Some(stored)) => {
                let mut again = Input::default();
                self.attach(job, message, &mut again).await;
                stored.images = again.images;
                Ok(())
            }
            (None, Some(message), None) => self.begin_message(message, heard, window).await,
            (None, None, _) => Err(Failure::new("internal_error", "only messages get turns")),
        }
    }

    async fn begin_message(
        &mut self,
        message: &Message,
        heard: Id,
        window: &mut Window,
    ) -> Result<(), Failure> {
        let Scope { core, job, account, .. } = self.scope;
        if let Some(emoji) = &account.policy.react_emoji {
            outbox::react(
                core,
                job.id,
                &job.event.address,
                &message.id,
                vec![emoji.as_str().into()],
            );
        }
        let mut input = Input::default();
        self.overheard(heard, &mut input).await?;
        self.show(job, &mut input).await;
        if account.policy.queue == QueueMode::Collect {
            for other in self.waiting().await? {
                input.text.push('\n');
                self.show(&other, &mut input).await;
                let note = core.note(&format!("it became part of the turn of request {}", job.id));
                self.batch.conclude(other.id, Outcome::Merged.into(), vec![note]);
            }
        }
        self.log(Entry::User(input), window);
        Ok(())
    }

    /// Puts what memory has on the turn's message before it. Only this turn's requests hold that; the log does not.
    pub(super) async fn recall(&mut self, window: &mut Window) {
        let job = self.scope.job;
        let text = match (&job.followup, job.event.message()) {
            (None, Some(message)) => message.text(),
            _ => return,
        };
        let since = window.oldest().unwrap_or(job.id).time();
        let recalled =
            recall::search(self.scope, &text, RECALLED, Some(since), |text| window.shows(text))
                .await;
        let (mut lines, config) = (self.unless_failed(recalled), &self.scope.agent.config);
        if config.settings.memory.isolation != Isolation::Chat
            && let Some(day) = lock(&self.scope.core.days).get(&config.id)
        {
            lines.insert_str(0, &format!("[your own day] {}\n", quoted(day, DAY_BYTES)));
        }
        if let Some(input) = window.input() {
            input.text.insert_str(0, &lines);
        }
    }

    /// Notes what went wrong in memory, and returns what it gave all the same.
    pub(super) fn unless_failed(&mut self, recalled: Recalled) -> String {
        self.steps.extend(
            recalled.problems.iter().map(|problem| self.scope.core.note(&problem.to_string())),
        );
        recalled.lines
    }

    /// Returns the sender's messages that wait in the lane, up to a command.
    async fn waiting(&self) -> Result<Vec<Job>, Failure> {
        let Scope { core, job, session, .. } = self.scope;
        let mut collected = Vec::new();
        for id in core.lanes.forget_waiting(session).into_iter().take(10 * MAX_COLLECTED) {
            let Some(record) = core.retrying(|store| store.record(id)).await? else { continue };
            let other = record.job;
            let Some(message) = other.event.message().filter(|_| other.followup.is_none()) else {
                continue;
            };
            if collected.len() == MAX_COLLECTED || Command::parse(message).is_some() {
                break;
            }
            if record.verdict.is_none()
                && !other.stopped
                && other.event.sender.id == job.event.sender.id
            {
                collected.push(other);
            }
        }
        Ok(collected)
    }

    async fn begin_followup(
        &mut self,
        followup: &Followup,
        window: &mut Window,
    ) -> Result<(), Failure> {
        let text = format!("[{}] {}", followup.cause.as_str(), followup.text);
        let Cause::Approved(call) = &followup.cause else {
            self.log(Entry::user(text), window);
            return Ok(());
        };
        let result = self.run_approved(call).await?;
        self.log(Entry::user(format!("{text} Its result:\n{result}")), window);
        Ok(self.save().await?)
    }

    /// Runs the call unless it had begun before a crash.
    async fn run_approved(&mut self, call: &ToolCall) -> Result<String, Failure> {
        let Scope { core, job, .. } = self.scope;
        let record = core.retrying(|store| store.record(job.id)).await?;
        if record.is_some_and(|record| {
            record.steps.iter().any(|step| matches!(step.action, Action::Running { .. }))
        }) {
            self.warn("the approved call was cut off, and is not run again");
            return Ok(INTERRUPTED.into());
        }
        self.steps.push(core.step(Action::Running { name: call.name.clone() }));
        self.save().await?;
        let ended = self.scope.unless_stopped(super::calls::run(self.scope, call, true)).await?;
        Ok(self.finish_call(ended).text)
    }
}
