//! Puts the first input of a turn in its conversation.

use claw_protocol::{
    Message,
    transcript::{Entry, Input, ToolCall},
};
use claw_store::{Action, Batch, Cause, Followup, Id, Job, Outcome};

use super::{
    Turn,
    model_input::ModelInput,
    window::{INTERRUPTED, Window},
};
use crate::{
    command::Command,
    config::QueueMode,
    context::{Steps, TurnContext},
    failure::{Failure, with_causes},
    kind::Opening,
    memory::Recalled,
};

/// The most waiting messages that join one turn under `queue: collect`.
const MAX_COLLECTED: usize = 20;
/// The most waiting jobs that are looked through for those.
const MAX_LOOKED_AT: usize = 10 * MAX_COLLECTED;
/// The most memories that go with a message.
const MAX_RECALLED: usize = 6;

impl Turn<'_> {
    /// Puts the job's input in the window, unless it is there from before a restart.
    pub(super) async fn begin(
        &mut self,
        input: &mut ModelInput<'_>,
        heard: Id,
    ) -> Result<(), Failure> {
        let job = self.context.job;
        match (&job.followup, job.event.message(), input.window.input()) {
            (Some(_), _, Some(_)) => Ok(()),
            (Some(followup), _, None) => self.begin_followup(followup, input).await,
            (None, Some(message), Some(stored)) => {
                // The log holds no images, so they are read again.
                let mut again = Input::default();
                self.add_attachments(job, message, &mut again).await?;
                stored.images = again.images;
                Ok(())
            }
            (None, Some(message), None) => {
                self.begin_message(message, heard, &mut input.window).await
            }
            (None, None, _) => Err(Failure::new("internal_error", "only messages get turns")),
        }
    }

    /// Puts what memory has on the turn's message before that message. Only this turn's requests hold it; the log does not.
    pub(super) async fn recall(&mut self, window: &mut Window) {
        let context = self.context;
        let message =
            context.job.event.message().filter(|_| context.kind.opening == Opening::Message);
        let Some(message) = message else { return };
        // The window shows this session from here on. An id can be ahead of the clock, and the job's own time cannot.
        let received_at = context.job.received_at();
        let since = window.oldest().map_or(received_at, |oldest| oldest.time().min(received_at));
        let memories = &self.services.memories;
        let is_shown = |text: &str| window.shows(text);
        let recalled =
            memories.search(context, &message.text(), MAX_RECALLED, since, is_shown).await;
        let lines = memories.briefing(context).unwrap_or_default() + &self.note_problems(recalled);
        if let Some(input) = window.input() {
            input.text.insert_str(0, &lines);
        }
    }

    /// Notes what went wrong in memory, and returns the lines that it gave all the same.
    pub(super) fn note_problems(&self, recalled: Recalled) -> String {
        for problem in &recalled.problems {
            self.context.note(&with_causes(problem));
        }
        recalled.lines
    }

    async fn begin_message(
        &mut self,
        message: &Message,
        heard: Id,
        window: &mut Window,
    ) -> Result<(), Failure> {
        let TurnContext { job, account, .. } = self.context;
        if let Some(emoji) = &account.policy.react_emoji {
            let emoji = vec![emoji.as_str().into()];
            self.services.outbound.react_later(job.id, &job.event.address, &message.id, emoji);
        }
        let mut input = Input::default();
        self.add_overheard(heard, &mut input).await?;
        self.add_message(job, &mut input).await?;
        if account.policy.queue == QueueMode::Collect {
            self.merge_waiting(&mut input).await?;
        }
        self.log(Entry::User(input), window);
        Ok(())
    }

    /// Adds the sender's waiting messages to `input`, so that they need no turns of their own.
    async fn merge_waiting(&mut self, input: &mut Input) -> Result<(), Failure> {
        let context = self.context;
        let mut merged = Vec::new();
        for other in self.waiting().await? {
            let steps = Steps::default();
            let own_context = TurnContext { job: &other, steps: &steps, ..context };
            let mut batch = Batch::default();
            let Some(screened) = self.services.screen(own_context, &mut batch).await else {
                context.journal.commit(batch).await?;
                continue;
            };
            input.text.push('\n');
            self.add_message(&screened, input).await?;
            own_context.note(&format!("it became part of the turn of request {}", context.job.id));
            merged.push((other.id, steps.take()));
        }
        // This comes last. If the turn is stopped before, those messages still get their own turns.
        for (id, steps) in merged {
            self.unsaved.batch.conclude(id, Outcome::Merged.into(), steps);
        }
        Ok(())
    }

    /// Returns the sender's messages that wait in the lane, up to the first command.
    async fn waiting(&self) -> Result<Vec<Job>, Failure> {
        let TurnContext { journal, job, session, .. } = self.context;
        let mut collected = Vec::new();
        // Their cached copies are dropped, so that the lane sees it if they have got a verdict.
        for id in self.services.queues.lanes.uncache(session).into_iter().take(MAX_LOOKED_AT) {
            let Some(record) = journal.read(|store| store.record(id)).await? else { continue };
            let other = record.job;
            if other.followup.is_some() || other.event.message().is_none() {
                continue;
            }
            if collected.len() == MAX_COLLECTED || Command::of(&other).is_some() {
                break;
            }
            let is_open = record.verdict.is_none() && !other.stopped;
            if is_open && other.event.sender.id == job.event.sender.id {
                collected.push(other);
            }
        }
        Ok(collected)
    }

    async fn begin_followup(
        &mut self,
        followup: &Followup,
        input: &mut ModelInput<'_>,
    ) -> Result<(), Failure> {
        let text = format!("[{}] {}", followup.cause.as_str(), followup.text);
        let Cause::Approved(call) = &followup.cause else {
            self.log(Entry::user(text), &mut input.window);
            return Ok(());
        };
        let mut first = self.run_approved(call).await?;
        first.text = format!("{text} Its result:\n{}", first.text);
        self.log(Entry::User(first), &mut input.window);
        self.hooks.check()?;
        Ok(self.save_input().await?)
    }

    /// Runs the call unless it had begun before a crash, and returns its result.
    async fn run_approved(&mut self, call: &ToolCall) -> Result<Input, Failure> {
        let context = self.context;
        let record = context.journal.read(|store| store.record(context.job.id)).await?;
        let mut steps = record.iter().flat_map(|record| &record.steps);
        let mut result = Input::default();
        if steps.any(|step| matches!(step.action, Action::Running { .. })) {
            context.warn("the approved call was cut off, and is not run again");
            result.text = INTERRUPTED.into();
            return Ok(result);
        }
        context.record(Action::Running { name: call.name.clone() });
        self.save().await?;
        let output = self.stop.interrupt(self.call_runner().run_approved(call)).await?;
        self.record_call(call, &output);
        result.text = output.text;
        result.images = output.images;
        Ok(result)
    }
}
