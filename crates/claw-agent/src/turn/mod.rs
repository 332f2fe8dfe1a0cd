//! One turn: the model and its tools take a message to an answer, and each step is stored as it ends.

mod amendment;
mod attempts;
mod begin;
mod call_runner;
mod calls;
mod driver;
mod estimate;
mod head;
mod input;
mod marks;
mod merge;
mod model_input;
mod outage;
mod pictures;
mod plain;
mod prompt;
mod refusal;
mod restart;
mod review;
mod rounds;
mod screen;
mod speech;
mod state;
mod steer;
mod suspects;
mod talk;
mod think;
mod tool_choice;
mod waiting;
mod window;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, atomic::AtomicBool},
};

use claw_llm::Chain;
use claw_store::{Action, Batch, Id, Job, Session, Step, StoreError};

pub(crate) use self::{
    calls::{ended_calls, is_same_call},
    driver::{Driver, NoDriver, Reopened},
    marks::{WAITING, is_mark},
};
use self::{
    driver::StopSignal,
    marks::{UNANSWERED, ends_failed_turn},
    merge::Taken,
    state::{Turn, Unsaved},
};
use crate::{
    attachments::Attachments,
    context::{Steps, TurnContext},
    dispatch::{Dispatch, WorkQueues},
    failure::Failure,
    hooks::Hooks,
    journal::{Journal, is_withdrawn},
    kind::{Opening, TurnKind},
    knowledge::Indexer,
    memory::Memories,
    model_choice,
    names::Names,
    outage::Outages,
    outbound::{Outbound, Speaker},
    pauses::Pauses,
    questions::Questions,
    requests::{KeptTexts, Recorder},
    setup::{Account, CurrentSetup, Setup},
    tools::{Rights, ToolContext, Toolset},
    withheld::Withheld,
    workers::Supervisor,
};

/// Runs turns.
pub(crate) struct Turns {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) queues: Arc<WorkQueues>,
    pub(crate) attachments: Arc<Attachments>,
    pub(crate) outbound: Arc<Outbound>,
    pub(crate) questions: Arc<Questions>,
    pub(crate) memories: Arc<Memories>,
    pub(crate) indexer: Arc<Indexer>,
    pub(crate) names: Arc<Names>,
    pub(crate) outages: Arc<Outages>,
    pub(crate) pauses: Arc<Pauses>,
    pub(crate) kept_texts: Arc<KeptTexts>,
}

impl Turns {
    /// Runs the turn of `job`, or what is left of it. The job gets a verdict even if the turn fails or panics.
    pub(crate) async fn run(&self, job: &Job, driver: &dyn Driver) {
        let steps = Steps::default();
        // The turn is boxed, so that a lane which only waits for one is small.
        let turn = Box::pin(self.try_run(job, driver, &steps));
        let failure = match self.supervisor.catch("a turn", turn).await {
            Ok(Ok(())) => return,
            Ok(Err(failure)) => failure,
            Err(panic) => Failure::new("internal_error", panic.to_string()),
        };
        self.fail(job.id, Some(job), failure, steps.take()).await;
    }

    /// Commits the end of the job `id` in `failure`. `job` is `None` if it could not be read.
    pub(crate) async fn fail(&self, id: Id, job: Option<&Job>, failure: Failure, steps: Vec<Step>) {
        let failure = self.explain_stop(id, failure).await;
        let mut batch = Batch::default();
        self.outbound.fail(id, job, failure, steps, &mut batch);
        let session = job.and_then(|job| job.session.as_ref());
        if let Some(session) = session.filter(|session| session.task().is_some()) {
            batch.erase_session(session.clone());
        }
        if let Err(error) = self.journal.commit(batch).await {
            tracing::error!(%error, "the failure could not be recorded; the event stays pending until the next start");
        }
    }

    /// Returns `failure` with its true cause. A withdrawal stops a turn in the same way as `/stop` does.
    async fn explain_stop(&self, id: Id, failure: Failure) -> Failure {
        if !failure.is_cancellation() {
            return failure;
        }
        // If the store fails here, so does the commit of the verdict, which reports it.
        match self.journal.read(|store| store.record(id)).await {
            Ok(Some(record)) if is_withdrawn(&record.job) => Failure::recalled(),
            _ => failure,
        }
    }

    /// Finds the turn's account, agent and session, and shows its message to the hooks.
    ///
    /// An error means that the job has no verdict yet.
    async fn try_run(&self, job: &Job, driver: &dyn Driver, steps: &Steps) -> Result<(), Failure> {
        let setup = self.setup.get();
        let own_account = driver.account();
        let context = self.context(&setup, job, own_account.as_ref(), steps)?;
        let chosen = Self::chosen_model(context).await?;
        let is_paused = self.is_paused(context).await?;
        if !is_paused
            && self
                .outages
                .hold_back(context, chosen.as_deref())
                .await
                .map_err(outage::not_suspended)?
        {
            return Ok(());
        }
        let stored = self.journal.read(|store| store.session(context.session)).await?;

        let last = stored.window.last();
        let is_resumed =
            last.is_some_and(|logged| logged.request == job.id && !ends_failed_turn(&logged.entry));
        let mut rewritten = None;
        if context.kind.opening == Opening::Message && !is_resumed {
            let mut batch = Batch::default();
            rewritten = self.screen(context, &mut batch).await;
            if rewritten.is_none() {
                return Ok(self.journal.commit(batch).await?);
            }
        }
        let job = rewritten.as_deref().unwrap_or(job);
        self.take_turn(TurnContext { job, ..context }, driver, stored, chosen, is_paused).await
    }

    /// Finds the job's account, agent and session. `own_account` takes the place of the one in its address.
    fn context<'a>(
        &'a self,
        setup: &'a Setup,
        job: &'a Job,
        own_account: Option<&'a Arc<Account>>,
        steps: &'a Steps,
    ) -> Result<TurnContext<'a>, Failure> {
        let gone =
            |reason, what| Failure::new(reason, format!("its {what} is no longer in the config"));
        let account = own_account.or_else(|| setup.account_at(&job.event.address));
        let account = account.ok_or_else(|| gone("no_account", "account"))?;
        let agent = job.agent.as_ref().and_then(|id| setup.agents.get(id));
        let (agent, session) =
            agent.zip(job.session.as_ref()).ok_or_else(|| gone("no_agent", "agent"))?;
        let journal = &self.journal;
        let kind = TurnKind::of(job);
        Ok(TurnContext { journal, setup, account, agent, job, session, kind, steps })
    }

    /// Returns the model that an admin has chosen for the turn's chat, if the turn is one that uses it.
    async fn chosen_model(context: TurnContext<'_>) -> Result<Option<String>, StoreError> {
        let TurnContext { journal, setup, agent, kind, .. } = context;
        if kind.opening == Opening::FinishedText || kind.is_driven() {
            return Ok(None);
        }
        let mut chosen =
            model_choice::read(journal, setup, &agent.config.id, context.address()).await?;
        if let Some(model) = chosen.take_if(|model| !setup.model_names.contains(model)) {
            context
                .warn(&format!("{model} was chosen with /model, but is no longer in the config"));
        }
        Ok(chosen)
    }

    /// Returns the turn's models, if they are not its agent's: none for a finished text, or the choice of an admin.
    fn models_in_place_of_agents(
        context: TurnContext<'_>,
        chosen: Option<&String>,
    ) -> Result<Option<Chain>, Failure> {
        if context.kind.opening == Opening::FinishedText {
            return Ok(Some(Chain::new(Vec::new(), Arc::clone(&context.setup.cooldowns))));
        }
        chosen.map(|model| context.agent.chain(context.setup, Some(model))).transpose()
    }

    /// Returns whether the turn is to say nothing, because a person has taken its chat over.
    async fn is_paused(&self, context: TurnContext<'_>) -> Result<bool, StoreError> {
        Ok(context.kind.is_supervised && self.pauses.covers(context.address()).await?)
    }

    /// Gathers the turn's models, persona, rights and tools, and takes the turn with them.
    async fn take_turn(
        &self,
        context: TurnContext<'_>,
        driver: &dyn Driver,
        stored: Session,
        chosen_model: Option<String>,
        is_paused: bool,
    ) -> Result<(), Failure> {
        let for_this_turn;
        let models = match driver.models() {
            Some(models) => models,
            None => {
                for_this_turn = Self::models_in_place_of_agents(context, chosen_model.as_ref())?;
                for_this_turn.as_ref().map_or_else(|| context.agent.models(context.setup), Ok)?
            }
        };
        let character = context.agent.workspace.character().await;
        let character = character.map_err(|error| Failure::caused_by("workspace_error", &error))?;
        let rights = Rights::of(context, driver.tools()).await?;
        let hooks = Hooks::new(context, &self.supervisor);
        let mut speaker = Speaker::new(&self.outbound, &hooks, rights.file_access());
        // A preview of its earlier try has been taken away, and a platform would take a new one for a repeat of that.
        if !driver.is_reopened() {
            speaker = speaker.with_previews().await?;
        }
        let tool_context = ToolContext {
            turn: context,
            rights: &rights,
            character: &character,
            speaker: &speaker,
            dispatch: &*self.dispatch,
            outbound: &self.outbound,
            questions: &self.questions,
            memories: &self.memories,
            attachments: &self.attachments,
            indexer: &self.indexer,
            names: &self.names,
            effects: Mutex::default(),
            pictures: Mutex::default(),
            is_waiting: AtomicBool::new(false),
        };
        let tools = Toolset::new(&tool_context, driver.tool_variants(&tool_context));

        context.record(Action::Started);
        for note in character.notes() {
            context.note(&note);
        }
        let turn = Turn {
            services: self,
            context,
            driver,
            stop: StopSignal::new(&self.queues, context.job.id, driver),
            models,
            chosen_model,
            is_paused,
            requests: Recorder::new(context, &stored, &self.kept_texts),
            hooks: &hooks,
            speaker: &speaker,
            tool_context: &tool_context,
            tools: &tools,
            unsaved: Unsaved::at(stored.end()),
            has_posted: false,
            is_input_refused: false,
            withheld: Withheld::of(&stored.window),
            noted: Vec::new(),
            heard_until: context.job.id,
            taken: Taken::before_restart(&stored, context.job.id),
            dropped_answers: 0,
            topic: None,
            descriptions: HashMap::new(),
        };
        turn.run(stored).await?;
        self.memories.embed_later(context);
        Ok(())
    }
}
