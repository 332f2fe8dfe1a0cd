//! One turn: the model and its tools take a message to an answer, and each step is stored as it ends.

mod arguments;
pub(crate) mod attachments;
mod begin;
mod calls;
mod context;
mod estimate;
mod input;
mod offer;
mod plain;
mod preview;
mod prompt;
mod refusal;
mod rights;
mod scope;
mod speech;
mod suspects;
mod think;
mod window;

use std::{
    mem,
    sync::{Arc, atomic::Ordering},
};

use claw_llm::{Chain, ModelError};
use claw_protocol::{reply::visible, transcript::Entry};
use claw_store::{Action, Batch, Cause, Followup, Id, Job, Outcome, Step, StoreError};

pub(crate) use self::scope::Scope;
use self::{context::Context, preview::Preview, rights::Rights, window::Window};
use crate::{
    Errand, budget,
    core::Core,
    failure::Failure,
    memory::{notes::Backlog, recall},
    subagent,
    withheld::Withheld,
};

/// Closes a turn in the log that has no answer, so that the model does not take its question up again.
const UNANSWERED: &str = "[This message was not answered.]";

/// Comes before something that the agent said unasked, since a conversation cannot begin with the model.
const REMARK: &str = "[Nobody had written. You spoke first:]";

struct Turn<'a> {
    scope: Scope<'a>,
    models: &'a Chain,
    preview: Option<&'a Preview<'a>>,
    /// Whether a tool has put something in the chat, so that last words are not needed.
    has_posted: bool,
    /// What has happened since the last commit.
    steps: Vec<Step>,
    entries: Vec<Entry>,
    batch: Batch,
    /// What commits only together with `entries`.
    memories: Batch,
    /// The position in the log of the first of `entries`.
    position: u64,
    withheld: Withheld,
    /// The notes that are given only once a turn, and have been.
    noted: Vec<String>,
}

/// Runs the turn of `job`, or what is left of it. An error means that nothing has been concluded.
pub(crate) async fn run(
    core: &Arc<Core>,
    job: &Job,
    errand: Option<&dyn Errand>,
) -> Result<(), Failure> {
    let setup = core.setup();
    let gone =
        |reason, what| Failure::new(reason, format!("its {what} is no longer in the config"));
    let account = errand
        .map(|_| crate::errand::account())
        .or_else(|| setup.accounts.get(&job.event.address.account).cloned());
    let account = &account.ok_or_else(|| gone("no_account", "account"))?;
    let agent = job.agent.as_ref().and_then(|id| setup.agents.get(id));
    let (agent, session) =
        agent.zip(job.session.as_ref()).ok_or_else(|| gone("no_agent", "agent"))?;
    let models = errand.map_or_else(|| agent.models(&setup), |errand| Ok(errand.models()))?;
    let character = agent
        .workspace
        .character()
        .await
        .map_err(|error| Failure::new("workspace_error", error))?;
    let rights = Rights::of(core, &setup, account, agent, job, errand).await?;
    let stored = core.retrying(|store| store.session(session)).await?;
    let (start, heard) = (stored.start, stored.heard);
    let backlog = Backlog::of(&stored);
    let scope = Scope {
        core,
        setup: &setup,
        account,
        agent,
        zone: agent.zone(),
        job,
        session,
        character: &character,
        rights: &rights,
        errand,
    };
    let preview = Preview::of(scope).await?;
    let mut turn = Turn {
        scope,
        models,
        preview: preview.as_ref(),
        has_posted: false,
        steps: vec![core.step(Action::Started)],
        entries: Vec::new(),
        batch: Batch::default(),
        memories: Batch::default(),
        position: stored.end(),
        withheld: Withheld::of(&stored.window),
        noted: Vec::new(),
    };
    turn.steps.extend(character.notes().iter().map(|note| core.note(note)));
    let mut window = Window::new(stored, job.id);
    window.keep(agent.config.settings.memory_window as usize);
    let mut context = Context::new(window);

    let result = tokio::select! {
        biased;
        result = turn.converse(&mut context, heard) => result,
        never = scope.keep_typing() => match never {},
    };
    turn.retract_preview().await;
    let window = context.window;
    // A followup is shown no overheard talk, which so waits for the next message.
    let has_heard = !job.event.address.chat.is_private() && job.followup.is_none();
    let is_logged = !turn.entries.is_empty() || window.turn().len() > 1;
    if is_logged && (has_heard || window.start() > start) {
        turn.batch.advance(session.clone(), window.start(), if has_heard { job.id } else { heard });
    }
    let steps = mem::take(&mut turn.steps);
    match result {
        Ok(outcome) => turn.batch.conclude(job.id, outcome.into(), steps),
        Err(failure) => {
            turn.entries.extend(is_logged.then(|| Entry::assistant(UNANSWERED)));
            failure.conclude(core, job.id, Some(job), steps, &mut turn.batch);
        }
    }
    if session.parent().is_some() {
        // A subagent's or an errand's steps stay in the journal, and nothing will read its log again.
        turn.entries.clear();
        turn.batch.erase_session(session.clone());
    } else if is_logged {
        backlog.add_round(core, agent, session, window.start(), &mut turn.batch);
    }
    turn.save().await?;
    recall::embed_later(turn.scope);
    Ok(())
}

impl<'a> Turn<'a> {
    async fn converse(&mut self, context: &mut Context<'a>, heard: Id) -> Result<Outcome, Failure> {
        let scope = self.scope;
        if let Some(Followup { cause: Cause::Remark, text, .. }) = &scope.job.followup {
            self.entries.extend([Entry::user(REMARK), Entry::assistant(text)]);
            return self.speak_last(text, false, &context.window);
        }
        if scope.job.followup.is_none() {
            // A message that is refused for its cost must not fill the window meanwhile.
            budget::check(scope, &mut self.batch).await?;
        }
        self.begin(&mut context.window, heard).await?;
        self.add_prompt(context).await;

        let mut limit = scope.agent.config.settings.max_tool_iterations as usize;
        if scope.job.cause() == Some(&Cause::Task) {
            limit = limit.min(subagent::MAX_ROUNDS);
        }
        let answers =
            context.window.turn().iter().filter(|entry| matches!(entry, Entry::Assistant(_)));
        let mut rounds = answers.count();
        loop {
            if rounds > 0 || scope.job.followup.is_some() {
                budget::check(scope, &mut self.batch).await?;
            }
            self.offer_tools(context);
            let completion = scope.unless_stopped(self.think(context)).await?;
            let completion = completion.map_err(|error| self.model_failed(error))?;
            if completion.truncated {
                self.warn("the answer was cut off at max_tokens");
            }
            let window = &mut context.window;
            let mut answer = completion.answer;
            answer.text = visible(&answer.text).into_owned();
            if answer.calls.is_empty() {
                let outcome = self.speak_last(&answer.text, completion.truncated, window)?;
                if answer.text.is_empty() {
                    // Some APIs refuse a message from the user straight after a tool's result.
                    answer.text = "NO_REPLY".into();
                }
                self.entries.push(Entry::Assistant(answer));
                return Ok(outcome);
            }
            self.speak_beside_calls(&answer.text, window);
            if rounds >= limit {
                return Err(Failure::new(
                    "tool_limit",
                    format!("the model still called tools after {limit} rounds"),
                ));
            }
            rounds += 1;
            let calls = answer.calls.clone();
            // The calls are stored before they run, so that none is ever run twice.
            self.log(Entry::Assistant(answer), window);
            self.save().await?;
            self.call_tools(&calls, window).await?;
            if self.has_posted {
                // The answer must come after what the tools have posted.
                self.retract_preview().await;
            }
            if let Some(errand) = scope.errand
                && !errand.goes_on().await
            {
                return Ok(Outcome::Silent);
            }
        }
    }

    /// Gives `context` its system prompt, and what memory has on the turn's message.
    async fn add_prompt(&mut self, context: &mut Context<'a>) {
        let scope = self.scope;
        let is_plain = self.models.is_plain();
        context.system = prompt::system(scope, is_plain);
        if is_plain {
            self.steps.push(scope.core.note(plain::NOTE));
        } else if scope.job.cause() != Some(&Cause::Task) {
            let notebooks = recall::notebooks(scope).await;
            context.notebooks = self.unless_failed(notebooks);
            context.system.push_str(&context.notebooks);
            self.recall(&mut context.window).await;
        }
    }

    /// Chooses the tools for the next request.
    fn offer_tools(&mut self, context: &mut Context<'a>) {
        if self.models.is_plain() {
            return;
        }
        let all = self.scope.usable_tools();
        let context_tokens = self.models.window(self.scope.agent.config.settings.context_tokens);
        context.tools = offer::choose(&all, context.window.entries(), context_tokens as usize);
        if context.tools.last().is_some_and(|tool| tool.name == offer::FIND_TOOLS) {
            let note = format!(
                "{} tools are too many for one request, so the model must look some up with find_tools",
                all.len()
            );
            if !self.scope.agent.has_warned_of_tools.swap(true, Ordering::Relaxed) {
                tracing::warn!(agent = %self.scope.agent.config.id, "{note}");
            }
            self.note_once(note);
        }
    }

    fn model_failed(&mut self, error: ModelError) -> Failure {
        // A message that the provider refuses is not kept, since every later request would have to go without it.
        if matches!(error.kind, claw_llm::Failure::Rejected | claw_llm::Failure::Overflow) {
            self.entries.clear();
        }
        Failure::new("model_error", error)
    }

    async fn retract_preview(&mut self) {
        if let Some(preview) = self.preview
            && let Some(problem) = preview.retract().await
        {
            self.warn(&problem);
        }
    }

    fn log(&mut self, entry: Entry, window: &mut Window) {
        window.push(entry.clone());
        self.entries.push(entry);
    }

    fn warn(&mut self, text: &str) {
        tracing::warn!("{}", self.scope.setup.masker.mask(text));
        self.steps.push(self.scope.core.note(text));
    }

    /// Adds a note to the record, unless this turn has given it before.
    fn note_once(&mut self, text: String) {
        if !self.noted.contains(&text) {
            self.steps.push(self.scope.core.note(&text));
            self.noted.push(text);
        }
    }

    /// Commits all that has happened since the last commit.
    async fn save(&mut self) -> Result<(), StoreError> {
        let memories = mem::take(&mut self.memories);
        let mut batch = if self.entries.is_empty() { Batch::default() } else { memories };
        batch.append(mem::take(&mut self.batch));
        for entry in self.entries.drain(..) {
            batch.log(self.scope.session.clone(), self.position, self.scope.job.id, entry);
            self.position += 1;
        }
        batch.trace(self.scope.job.id, mem::take(&mut self.steps));
        self.scope.core.commit(batch).await
    }
}
