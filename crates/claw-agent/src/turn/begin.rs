//! Puts the first input of a turn in its conversation.

use std::slice;

use claw_protocol::{
    MediaKind, Message, Segment, readable,
    transcript::{Entry, Input, ToolCall},
};
use claw_store::{Action, Cause, Followup, Id};

use super::{
    Turn,
    model_input::ModelInput,
    talk::Past,
    window::{INTERRUPTED, Window},
};
use crate::{
    context::TurnContext,
    failure::{Failure, with_causes},
    kind::Opening,
    memory::{Recalled, Search},
    text::without_words,
    withheld::OVERHEARD,
    wording::Wording,
};

impl Turn<'_> {
    /// Puts the job's input in the window, unless it is there from before a restart.
    pub(super) async fn begin(
        &mut self,
        input: &mut ModelInput<'_>,
        past: &Past,
    ) -> Result<(), Failure> {
        let job = self.context.job;
        if input.window.input().is_some() {
            return Ok(());
        }
        if self.driver.is_reopened()
            && let Some(earlier) = Box::pin(self.earlier_input(past)).await?
        {
            self.log(Entry::User(earlier), &mut input.window);
            return Ok(());
        }
        match (&job.followup, job.event.message()) {
            (Some(followup), _) => self.begin_followup(followup, past, input).await,
            (None, Some(message)) => self.begin_message(message, past, &mut input.window).await,
            (None, None) => self.begin_notice(past, &mut input.window).await,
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
        let topic = self.topic.take().unwrap_or_else(|| topic_of(context, message));
        // Much of what is said to an agent has its name in it, whatever it is about.
        let names = context.account.policy.names.iter().chain(&context.agent.config.name);
        let text = without_words(&topic, names);
        let limit = context.agent.config.settings.memory.recalled_lines as usize;
        let search = Search { text: &text, limit, since, has_floor: true };
        let mut recalled = memories.search(context, search, is_shown).await;
        self.requests.set_recalled(std::mem::take(&mut recalled.sources));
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
        past: &Past,
        window: &mut Window,
    ) -> Result<(), Failure> {
        let TurnContext { job, account, .. } = self.context;
        let is_silent = self.is_paused || self.context.is_reviewed();
        if let Some(emoji) = account.policy.react_emoji.as_ref().filter(|_| !is_silent) {
            let emoji = vec![emoji.as_str().into()];
            self.services.outbound.react_later(job.id, &job.event.address, &message.id, emoji);
        }
        let mut jobs = self.find_merged(message).await?;
        jobs.push(job.clone());
        jobs.sort_by_key(|job| job.id);
        let ids: Vec<_> = jobs.iter().map(|job| job.id).collect();

        let mut input = Input::new(self.lines_before(past, &jobs, window).await?);
        self.add_messages(jobs, &mut input).await?;
        self.take_messages(&ids, &mut input);
        self.log(Entry::User(input), window);
        Ok(())
    }

    async fn begin_notice(&mut self, past: &Past, window: &mut Window) -> Result<(), Failure> {
        let context = self.context;
        let job = context.job;
        let wording = Wording::new(context, &self.services.names, slice::from_ref(job)).await;
        let Some(line) = wording.notice_line(job) else {
            return Err(Failure::new("internal_error", "this kind of event gets no turn"));
        };
        let before = self.lines_before(past, &[], window).await?;
        self.log(Entry::user(before + &line), window);
        Ok(())
    }

    async fn begin_followup(
        &mut self,
        followup: &Followup,
        past: &Past,
        input: &mut ModelInput<'_>,
    ) -> Result<(), Failure> {
        let before = self.lines_before(past, &[], &input.window).await?;
        if self.context.kind.opening == Opening::Talk && !before.contains(OVERHEARD) {
            return Ok(());
        }
        let appendix = self.driver.appendix();
        let text = format!("{before}[{}] {}{appendix}", followup.cause.as_str(), followup.text);
        let Cause::Approved(call) = &followup.cause else {
            self.log(Entry::user(text), &mut input.window);
            return Ok(());
        };
        let mut first = self.run_approved(call, followup.parent).await?;
        first.text = format!("{text} Its result:\n{}", first.text);
        self.log(Entry::User(first), &mut input.window);
        self.hooks.check()?;
        Ok(self.save_input().await?)
    }

    /// Runs the call unless it had begun before a crash, and returns its result. The turn of `asked_in` has made it.
    async fn run_approved(&mut self, call: &ToolCall, asked_in: Id) -> Result<Input, Failure> {
        let context = self.context;
        // A `/stop` that came just as that turn ended has found no approval to close.
        let asking = context.journal.read(|store| store.record(asked_in)).await?;
        if asking.is_some_and(|record| record.job.stopped) {
            return Err(Failure::stopped("/stop"));
        }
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
        result.pictures = output.pictures;
        Ok(result)
    }
}

/// Returns what `message` is about, as far as its words tell.
pub(super) fn topic_of(context: TurnContext<'_>, message: &Message) -> String {
    let bot = context.bot();
    let words = message.segments.iter().filter_map(|segment| match segment {
        Segment::Mention { user, .. } if Some(user) == bot.as_ref() => None,
        Segment::Media(media) => match media.kind {
            MediaKind::File => Some(media.name.clone()),
            _ => media.transcript.clone(),
        },
        Segment::Face(_) => None,
        Segment::Other { summary, .. } => Some(summary.clone()),
        segment => Some(readable([segment])),
    });
    words.collect::<Vec<_>>().join(" ")
}
