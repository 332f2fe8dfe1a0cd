//! The loop of a turn: ask the model, run its calls, and ask again until it has its last words.

use std::sync::atomic::Ordering;

use claw_llm::{Completion, ModelError};
use claw_protocol::{hook::HookEvent, reply::visible, transcript::Entry};
use claw_store::Outcome;

use super::{
    Turn,
    marks::WAITING,
    model_input::ModelInput,
    plain, prompt,
    talk::Past,
    tool_choice::{self, FIND_TOOLS},
    window::Window,
};
use crate::{
    budget,
    failure::Failure,
    hooks::{Decision, Point},
    kind::{Opening, Prompt},
    memory::Notebooks,
    text::text_mut,
    withheld::MEMORY_LINES,
};

/// Comes before something that the agent said unasked, since a conversation cannot begin with the model.
const SPOKE_FIRST: &str = "[Nobody had written. You spoke first:]";

impl<'a> Turn<'a> {
    /// Takes the turn to its outcome.
    pub(super) async fn converse(
        &mut self,
        input: &mut ModelInput<'a>,
        past: &Past,
    ) -> Result<Outcome, Failure> {
        let context = self.context;
        if self.is_paused {
            return Box::pin(self.only_listen(input, past)).await;
        }
        match context.kind.opening {
            Opening::FinishedText => return self.send_finished_text(&input.window).await,
            // This comes first, so that a message which is refused for its cost does not fill the window.
            Opening::Message => budget::check(context, &mut self.unsaved.batch).await?,
            Opening::Followup | Opening::Notice | Opening::Talk => {}
        }
        self.begin(input, past).await?;
        if input.window.turn().is_empty() {
            context.note("the talk has been withdrawn, or was shown to an earlier turn");
            return Ok(Outcome::Silent);
        }
        self.add_prompt(input).await;
        self.add_head(&mut input.window, past).await?;

        let configured_rounds = context.agent.config.settings.max_tool_iterations as usize;
        let max_rounds = configured_rounds.min(context.kind.max_rounds);
        let is_answer = |entry: &&Entry| matches!(entry, Entry::Assistant(_));
        let mut rounds = input.window.turn().iter().filter(is_answer).count();
        loop {
            self.run_before_model_hooks(&mut input.window).await?;
            if rounds > 0 || context.kind.opening != Opening::Message {
                budget::check(context, &mut self.unsaved.batch).await?;
            }
            let Completion { mut answer, truncated, .. } = self.complete_up_to_date(input).await?;
            answer.text = visible(&answer.text).into_owned();
            if self.services.is_paused(context).await? {
                self.note_unsent("the chat was paused while this was written", &answer.text);
                return Err(Failure::paused());
            }
            answer.tool_pictures = std::mem::take(&mut input.tool_pictures);
            if answer.calls.is_empty() {
                let outcome = self.speak_last(&answer.text, truncated, &input.window).await?;
                if answer.text.is_empty() {
                    // Some APIs refuse a message from the user straight after a tool's result.
                    answer.text = "NO_REPLY".into();
                }
                self.unsaved.entries.push(Entry::Assistant(answer));
                return Ok(outcome);
            }

            self.speak_beside_calls(&mut answer.text, &input.window).await?;
            if rounds >= max_rounds {
                let detail = format!("the model still called tools after {max_rounds} rounds");
                return Err(Failure::new("tool_limit", detail));
            }
            rounds += 1;
            // The calls are stored before they run, so that none is ever run twice.
            let calls = answer.calls.clone();
            self.log(Entry::Assistant(answer), &mut input.window);
            self.save().await?;
            self.call_tools(&calls, input).await?;
            if self.has_posted {
                // The answer must come after what the tools have posted.
                self.speaker.retract_preview().await;
            }
            if self.tool_context.is_waiting() {
                self.unsaved.entries.push(Entry::assistant(WAITING));
                let has_replied = self.has_sent_words(&input.window);
                return Ok(if has_replied { Outcome::Replied } else { Outcome::Silent });
            }
            if !self.driver.goes_on().await {
                return Ok(Outcome::Silent);
            }
        }
    }

    /// Puts the turn's input in the conversation of a paused chat, so that the agent knows of it afterwards.
    async fn only_listen(
        &mut self,
        input: &mut ModelInput<'a>,
        past: &Past,
    ) -> Result<Outcome, Failure> {
        if self.context.kind.opening != Opening::FinishedText {
            self.begin(input, past).await?;
        }
        if !input.window.turn().is_empty() {
            self.run_before_model_hooks(&mut input.window).await?;
        }
        Err(Failure::paused())
    }

    async fn send_finished_text(&mut self, window: &Window) -> Result<Outcome, Failure> {
        let text = self.context.job.followup.as_ref().map_or("", |followup| &followup.text);
        let outcome = self.speak_last(text, false, window).await?;
        self.unsaved.entries.extend([Entry::user(SPOKE_FIRST), Entry::assistant(text)]);
        Ok(outcome)
    }

    /// Gives `input` its system prompt, and what memory has on the turn's message.
    async fn add_prompt(&mut self, input: &mut ModelInput<'a>) {
        let is_plain = self.models.is_plain();
        let is_told_of_chat = self.context.kind.prompt == Prompt::Chat && !is_plain;
        let chat_name = match is_told_of_chat {
            true => self.services.names.of_chat(self.context).await,
            false => None,
        };
        let prompt = prompt::system(self.tool_context, self.driver, is_plain, chat_name.as_deref());
        input.system = prompt.text;
        input.descriptions = prompt.descriptions;
        if is_plain {
            self.context.note(plain::NOTE);
        } else if self.context.kind.prompt != Prompt::Subagent {
            let Notebooks { recalled, earlier_summary } =
                self.services.memories.read_notebooks(self.context, input.window.oldest()).await;
            input.window.head.earlier_summary = earlier_summary;
            input.notebooks = self.note_problems(recalled);
            input.system.push_str(&input.notebooks);
            self.recall(&mut input.window).await;
        }
    }

    /// Shows the newest entry to the hooks. What they make of it goes to the model, and into the log.
    async fn run_before_model_hooks(&mut self, window: &mut Window) -> Result<(), Failure> {
        let newest = window.newest_text().filter(|_| self.hooks.handle(HookEvent::BeforeModel));
        let Some(newest) = newest else { return Ok(()) };
        if let Some(text) = self.pass_before_model(newest).await? {
            if let Some(entry) = self.unsaved.entries.last_mut() {
                *text_mut(entry) = without_recalled_lines(&text, newest);
            }
            *newest = text;
        }
        if self.unsaved.is_due {
            self.save().await?;
        }
        Ok(())
    }

    /// Shows `text` to the `before_model` hooks, and returns what they have put in its place, if anything.
    pub(super) async fn pass_before_model(
        &mut self,
        text: &str,
    ) -> Result<Option<String>, Failure> {
        let decision = self.stop.interrupt(self.hooks.run(Point::BeforeModel, text)).await;
        let failure = match decision.flatten() {
            Ok(Decision::Keep) => return Ok(None),
            Ok(Decision::Replace(text) | Decision::Reply(text)) => return Ok(Some(text)),
            Ok(Decision::Stop(why)) => Failure::stopped_by_hook(why),
            Err(failure) => failure,
        };
        // An input that has not passed must not reach the model with a later message either.
        self.unsaved.entries.clear();
        self.is_input_refused = true;
        Err(failure)
    }

    /// Gets one answer from the model.
    pub(super) async fn complete(
        &mut self,
        input: &mut ModelInput<'a>,
    ) -> Result<Completion, Failure> {
        self.choose_tools(input);
        let stop = self.stop;
        let completion = match stop.interrupt(self.think_with_pictures(input)).await? {
            Ok(completion) => completion,
            Err(error) => Box::pin(self.after_failure(error, input)).await?,
        };
        if completion.truncated {
            self.context.warn("the answer was cut off at max_tokens");
        }
        Ok(completion)
    }

    /// Chooses the tools for the next request.
    fn choose_tools(&mut self, input: &mut ModelInput<'a>) {
        if self.models.is_plain() {
            return;
        }
        let agent = self.context.agent;
        let all = self.tools.specs();
        let context_tokens = self.models.window(agent.config.settings.context_tokens);
        input.tools = tool_choice::choose(&all, input.window.entries(), context_tokens as usize);
        if input.tools.last().is_some_and(|tool| tool.name == FIND_TOOLS) {
            let note = format!(
                "{} tools are too many for one request, so the model must look some up with find_tools",
                all.len()
            );
            if !agent.has_warned_of_tools.swap(true, Ordering::Relaxed) {
                tracing::warn!(agent = %agent.config.id, "{note}");
            }
            self.note_once(note);
        }
    }

    pub(super) fn model_failed(&mut self, error: ModelError) -> Failure {
        let mut failure = Failure::caused_by("model_error", &error);
        if matches!(error.kind, claw_llm::Failure::Rejected | claw_llm::Failure::Overflow) {
            // A message that the provider refuses is not kept, since every later request would have to go without it.
            self.unsaved.entries.clear();
            failure.may_be_about_input = true;
        }
        failure
    }
}

/// Returns a hook's `replacement` for `input` without the recalled lines of that input, which are for one turn only.
fn without_recalled_lines(replacement: &str, input: &str) -> String {
    let is_recalled = |line: &&str| MEMORY_LINES.iter().any(|start| line.starts_with(start));
    let mut text = replacement.to_owned();
    for line in input.split_inclusive('\n').take_while(is_recalled) {
        text = text.replacen(line, "", 1);
    }
    // The hook may have changed some of those lines.
    text.split_inclusive('\n').filter(|line| !is_recalled(line)).collect()
}
