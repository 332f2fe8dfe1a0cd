//! One turn: the model and its tools take a message to an answer, and each step is stored as it ends.

pub(crate) mod attachments;
mod calls;
mod input;
mod prompt;
mod reply;
mod think;
mod window;

use std::{mem, sync::Arc};

use claw_llm::Chain;
use claw_protocol::{
    reply::{is_no_reply, visible},
    transcript::{Entry, Input},
};
use claw_store::{Action, Batch, Id, Job, Outcome, SessionKey, Step, StoreError};
use jiff::tz::TimeZone;

use self::window::Window;
use crate::{account::Account, agent::Agent, core::Core, failure::Failure, outbox, setup::Setup};

/// Closes a turn in the log that has no answer, so that the model does not take its question up again.
const UNANSWERED: &str = "[This message was not answered.]";

struct Turn<'a> {
    core: &'a Arc<Core>,
    setup: &'a Setup,
    account: &'a Account,
    agent: &'a Agent,
    models: &'a Chain,
    zone: &'a TimeZone,
    job: &'a Job,
    session: &'a SessionKey,
    /// What has happened since the last commit.
    steps: Vec<Step>,
    entries: Vec<Entry>,
    batch: Batch,
    /// The position in the log of the first of `entries`.
    position: u64,
    /// The most tokens of conversation that the model has not refused.
    room: usize,
}

/// Runs the turn of `job`, or what is left of it. An error means that nothing has been concluded.
pub(crate) async fn run(core: &Arc<Core>, job: &Job) -> Result<(), Failure> {
    let setup = core.setup();
    let gone =
        |reason, what| Failure::new(reason, format!("its {what} is no longer in the config"));
    let account = setup
        .accounts
        .get(&job.event.address.account)
        .ok_or_else(|| gone("no_account", "account"))?;
    let agent = job.agent.as_ref().and_then(|id| setup.agents.get(id));
    let (agent, session) =
        agent.zip(job.session.as_ref()).ok_or_else(|| gone("no_agent", "agent"))?;
    let ready = agent.ready(&setup)?;
    let stored = core.retrying(|store| store.session(session)).await?;
    let (start, heard) = (stored.start, stored.heard);
    let mut turn = Turn {
        core,
        setup: &setup,
        account,
        agent,
        models: &ready.models,
        zone: &ready.zone,
        job,
        session,
        steps: vec![core.step(Action::Started)],
        entries: Vec::new(),
        batch: Batch::default(),
        position: stored.end(),
        room: usize::MAX,
    };
    let mut window = Window::new(stored, job.id);
    window.keep(agent.config.settings.memory_window as usize);

    let result = turn.converse(&mut window, heard).await;
    let in_group = !job.event.address.chat.is_private();
    let is_logged = !turn.entries.is_empty() || window.turn().len() > 1;
    if is_logged && (in_group || window.start() > start) {
        turn.batch.advance(session.clone(), window.start(), job.id);
    }
    let steps = mem::take(&mut turn.steps);
    match result {
        Ok(outcome) => turn.batch.conclude(job.id, outcome.into(), steps),
        Err(failure) => {
            turn.entries.extend(is_logged.then(|| Entry::assistant(UNANSWERED)));
            failure.conclude(core, job.id, Some(&job.event), steps, &mut turn.batch);
        }
    }
    Ok(turn.save().await?)
}

impl Turn<'_> {
    async fn converse(&mut self, window: &mut Window, heard: Id) -> Result<Outcome, Failure> {
        let system = self.system_prompt().await?;
        self.begin(window, heard).await?;
        let tools = &self.setup.tools;
        let specs: Vec<_> = tools.iter().map(|tool| tool.spec()).collect();
        let limit = self.agent.config.settings.max_tool_iterations as usize;
        let mut rounds =
            window.turn().iter().filter(|entry| matches!(entry, Entry::Assistant(_))).count();
        loop {
            let completion = self.think(&system, &specs, window).await.map_err(|error| {
                // A message that the provider refuses would make it refuse every later one too.
                if matches!(error.kind, claw_llm::Failure::Rejected | claw_llm::Failure::Overflow) {
                    self.entries.clear();
                }
                Failure::new("model_error", error)
            })?;
            if completion.truncated {
                self.warn("the answer was cut off at max_tokens");
            }
            let mut answer = completion.answer;
            answer.text = visible(&answer.text).into_owned();
            if answer.calls.is_empty() {
                let outcome = self.answer(&answer.text)?;
                self.entries.push(Entry::Assistant(answer));
                return Ok(outcome);
            }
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
            self.call_tools(tools, &calls, window).await?;
        }
    }

    /// Puts the job's message in the window, unless it is there from before a restart.
    async fn begin(&mut self, window: &mut Window, heard: Id) -> Result<(), Failure> {
        let message = self
            .job
            .event
            .message()
            .ok_or_else(|| Failure::new("internal_error", "only messages get turns"))?;
        if let Some(stored) = window.input() {
            let mut again = Input::default();
            self.attach(message, &mut again).await;
            stored.images = again.images;
        } else {
            let input = self.input(message, heard).await?;
            self.log(Entry::User(input), window);
        }
        Ok(())
    }

    /// Posts the model's last words, unless they say to keep quiet.
    fn answer(&mut self, text: &str) -> Result<Outcome, Failure> {
        if is_no_reply(text) {
            return Ok(Outcome::Silent);
        }
        let drafts = self.drafts(text);
        if drafts.is_empty() {
            return Err(Failure::new(
                "model_error",
                "the model's answer was empty, or held only reasoning",
            ));
        }
        outbox::post(self.core, self.job.id, &self.job.event.address, drafts, &mut self.batch);
        Ok(Outcome::Replied)
    }

    fn log(&mut self, entry: Entry, window: &mut Window) {
        window.push(entry.clone());
        self.entries.push(entry);
    }

    fn warn(&mut self, text: &str) {
        tracing::warn!("{}", self.setup.masker.mask(text));
        self.steps.push(self.core.note(text));
    }

    /// Commits all that has happened since the last commit.
    async fn save(&mut self) -> Result<(), StoreError> {
        let mut batch = mem::take(&mut self.batch);
        for entry in self.entries.drain(..) {
            batch.log(self.session.clone(), self.position, self.job.id, entry);
            self.position += 1;
        }
        batch.trace(self.job.id, mem::take(&mut self.steps));
        self.core.commit(batch).await
    }
}
