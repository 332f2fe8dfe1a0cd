//! A turn that is under way, and what it commits.

use std::{collections::HashMap, mem};

use claw_llm::Chain;
use claw_protocol::{hook::HookEvent, transcript::Entry};
use claw_store::{Batch, Id, Outcome, Session, StoreError};

use super::{
    Driver, StopSignal, Turns,
    marks::{PAUSED, UNANSWERED},
    merge::Taken,
    model_input::ModelInput,
    talk::Past,
    window::Window,
};
use crate::{
    attention,
    context::TurnContext,
    failure::Failure,
    hooks::Hooks,
    journal::source_message,
    kind::Opening,
    memory::Unnoted,
    outbound::{Speaker, keep_typing},
    requests::Recorder,
    tools::{ToolContext, Toolset},
    withheld::Withheld,
};

pub(super) struct Turn<'a> {
    pub(super) services: &'a Turns,
    pub(super) context: TurnContext<'a>,
    pub(super) driver: &'a dyn Driver,
    pub(super) stop: StopSignal<'a>,
    pub(super) models: &'a Chain,
    /// The model that `/model` has put first among those.
    pub(super) chosen_model: Option<String>,
    /// Whether its chat was paused when it began.
    pub(super) is_paused: bool,
    pub(super) requests: Recorder<'a>,
    pub(super) hooks: &'a Hooks<'a>,
    pub(super) speaker: &'a Speaker<'a>,
    pub(super) tool_context: &'a ToolContext<'a>,
    pub(super) tools: &'a Toolset<'a>,
    pub(super) unsaved: Unsaved,
    /// Whether a tool has put something in the chat, so that last words are not needed.
    pub(super) has_posted: bool,
    /// Whether a hook has kept the turn's input from the model.
    pub(super) is_input_refused: bool,
    pub(super) withheld: Withheld,
    /// The notes that are given only once in a turn, and have been given.
    pub(super) noted: Vec<String>,
    /// The newest event of the chat that the turn has been shown or has skipped.
    pub(super) heard_until: Id,
    pub(super) taken: Taken,
    /// How many of the model's answers it has dropped, because its sender had said more meanwhile.
    pub(super) dropped_answers: u32,
    /// What its messages say, with the words of their recordings. Memory is searched for this.
    pub(super) topic: Option<String>,
    /// The line that stands for each picture which the vision model has been asked about, by its path.
    pub(super) descriptions: HashMap<String, String>,
}

/// What a turn has done since its last commit. Its steps are in its [`TurnContext`].
pub(super) struct Unsaved {
    /// New entries for the session's log.
    pub(super) entries: Vec<Entry>,
    /// The position in the log of the first of them.
    position: u64,
    /// The memories of what those entries say. They are committed only together with the entries.
    pub(super) memories: Batch,
    /// All other changes.
    pub(super) batch: Batch,
    /// Whether a commit is due, and waits only for the `before_model` hooks.
    pub(super) is_due: bool,
}

impl Unsaved {
    /// Nothing, in a session whose next entry is at `position`.
    pub(super) fn at(position: u64) -> Self {
        Self {
            entries: Vec::new(),
            position,
            memories: Batch::default(),
            batch: Batch::default(),
            is_due: false,
        }
    }
}

impl Turn<'_> {
    /// Takes the turn in the session `stored`, and commits its end.
    pub(super) async fn run(mut self, mut stored: Session) -> Result<(), Failure> {
        let context = self.context;
        let old_start = stored.start;
        let heard = stored.heard;
        let past = Past {
            heard,
            undelivered: mem::take(&mut stored.undelivered),
            has_notes: stored.noted > 0,
            end: stored.end(),
        };
        let unnoted = Unnoted::of(&stored);
        let mut window = Window::new(stored, context.job.id);
        window.keep(context.agent.config.settings.memory_window as usize);
        let mut input = ModelInput::new(window);

        let result = tokio::select! {
            biased;
            result = self.converse(&mut input, &past) => result,
            never = keep_typing(context) => match never {},
        };
        self.speaker.retract_preview().await;
        let result = match result {
            Ok(outcome) => Ok(outcome),
            Err(failure) if failure.is_outage => return Box::pin(self.suspend(&failure)).await,
            Err(failure) => Err(self.services.explain_stop(context.job.id, failure).await),
        };
        let is_recalled = result.as_ref().is_err_and(Failure::is_recall);
        if is_recalled && self.unsaved.entries.len() == input.window.turn().len() {
            // Nothing of the turn is stored yet, so the conversation need never hold the message.
            self.unsaved.entries.clear();
        }

        let start = input.window.start();
        let is_logged = !self.unsaved.entries.is_empty() || input.window.turn().len() > 1;
        let has_heard = context.kind.is_shown_talk && !context.address().chat.is_private();
        if is_logged && (has_heard || start > old_start) {
            let heard = if has_heard { self.heard_until } else { heard };
            self.unsaved.batch.advance(context.session.clone(), start, heard);
        } else if has_heard && self.is_input_refused {
            // The cause may be an overheard line, which must not come back with every later message.
            self.unsaved.batch.advance(context.session.clone(), old_start, self.heard_until);
        }
        let is_worker = context.session.task().is_some();
        let is_waiting = result.is_ok() && self.tool_context.is_waiting();
        self.conclude(result, is_logged);
        if is_worker && !is_waiting {
            // Its steps stay in the journal, and nothing will read its log again.
            self.unsaved.entries.clear();
            self.unsaved.batch.erase_session(context.session.clone());
        } else if is_logged && !is_worker && context.kind.opening != Opening::FinishedText {
            unnoted.add_round(context, start, &mut self.unsaved.batch);
        }
        let saved = self.save().await;
        if !self.taken.messages.is_empty() {
            // The lane may hold copies of those messages, which do not show that they have their verdicts.
            self.services.queues.lanes.uncache(context.session);
        }
        Ok(saved?)
    }

    /// Adds `entry` to the conversation.
    pub(super) fn log(&mut self, entry: Entry, window: &mut Window) {
        window.push(entry.clone());
        self.unsaved.entries.push(entry);
    }

    /// Adds a note to the record, unless this turn has given it before.
    pub(super) fn note_once(&mut self, text: String) {
        if !self.noted.contains(&text) {
            self.context.note(&text);
            self.noted.push(text);
        }
    }

    /// Commits all that has happened since the last commit.
    pub(super) async fn save(&mut self) -> Result<(), StoreError> {
        let TurnContext { journal, job, session, steps, .. } = self.context;
        let unsaved = &mut self.unsaved;
        self.requests.finish(&unsaved.entries, &mut unsaved.batch);
        let memories = mem::take(&mut unsaved.memories);
        let mut batch = if unsaved.entries.is_empty() { Batch::default() } else { memories };
        batch.append(mem::take(&mut unsaved.batch));
        for entry in unsaved.entries.drain(..) {
            batch.log(session.clone(), unsaved.position, job.id, entry);
            unsaved.position += 1;
        }
        unsaved.is_due = false;
        batch.trace(job.id, steps.take());
        journal.commit(batch).await
    }

    /// Commits an entry that is the model's next input.
    ///
    /// If a hook may change that input, the entry waits for it, and only the other changes are committed now. The log
    /// must hold what the model was shown, or later requests would carry the unchanged text.
    pub(super) async fn save_input(&mut self) -> Result<(), StoreError> {
        if !self.hooks.handle(HookEvent::BeforeModel) {
            return self.save().await;
        }
        let entries = mem::take(&mut self.unsaved.entries);
        self.save().await?;
        self.unsaved.entries = entries;
        self.unsaved.is_due = true;
        Ok(())
    }

    /// Gives the agent's attention to the sender, whom the turn has answered.
    fn keep_listening(&mut self) {
        let TurnContext { journal, account, job, kind, .. } = self.context;
        let policy = &account.policy;
        let is_for_sender = kind.is_awaited && source_message(job).is_some();
        if is_for_sender && policy.attention_s > 0 && attention::span(policy, &job.event).is_some()
        {
            attention::answered(&job.event, journal.now(), &mut self.unsaved.batch);
        }
    }

    fn conclude(&mut self, result: Result<Outcome, Failure>, is_logged: bool) {
        let job = self.context.job;
        let steps = self.context.steps.take();
        if !result.as_ref().is_err_and(Failure::is_cancellation) {
            self.conclude_merged(result.as_ref().is_err_and(Failure::is_pause));
        }
        match result {
            Ok(outcome) => {
                if outcome == Outcome::Replied || self.has_posted {
                    self.keep_listening();
                }
                // A finished text shows nothing about the agent's models.
                if self.context.kind.opening != Opening::FinishedText {
                    self.context.agent.turn_succeeded();
                }
                self.unsaved.batch.conclude(job.id, outcome.into(), steps);
            }
            Err(failure) => {
                let mark = if failure.is_pause() { PAUSED } else { UNANSWERED };
                self.unsaved.entries.extend(is_logged.then(|| Entry::assistant(mark)));
                self.services.outbound.fail(
                    job.id,
                    Some(job),
                    failure,
                    steps,
                    &mut self.unsaved.batch,
                );
            }
        }
    }
}
