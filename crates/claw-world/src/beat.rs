//! Runs one beat: it settles the acts that are due, and then gives the agent a turn of its own.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use claw_agent::AgentError;
use claw_llm::{Chain, Completion, Failure, ModelError};
use claw_store::{Action, Id, Outcome, Record};
use tokio_util::sync::CancellationToken;

use crate::{
    Beat, BeatOutcome, WorldError, chats,
    meter::{Meter, Metered},
    settle::settle,
    state::State,
    stored,
    turn::BeatTurn,
    world::{World, later},
};

/// Beats are halted after the provider has refused the key or the account in this many beats in a row.
const MAX_REFUSALS: u32 = 3;
/// How long that halt lasts, in seconds. It also limits a halt that the provider asks for.
const HALT_S: u32 = 6 * 3600;

/// The state that a beat shares with its tools and its models.
pub(crate) struct BeatContext {
    pub(crate) world: Arc<World>,
    pub(crate) stop: CancellationToken,
    progress: Mutex<Progress>,
}

/// What a beat has used and produced so far.
#[derive(Default)]
pub(crate) struct Progress {
    calls: u32,
    tokens: u64,
    pub(crate) rounds: u32,
    /// How the last call failed, if it did.
    error: Option<ModelError>,
    is_out_of_calls: bool,
    pub(crate) last_words: String,
}

/// Runs one beat, and returns its line for the log. `description` is the agent's `persona/world.md`.
///
/// The future must be polled until it ends. Cancelling `stop` makes it end quickly.
pub(crate) async fn run(world: Arc<World>, description: String, stop: CancellationToken) -> Beat {
    let mut beat = Beat::new(world.now(), BeatOutcome::Idle, "");
    let context = Arc::new(BeatContext { world, stop, progress: Mutex::default() });
    let work = async {
        let result = settle_and_act(&context, &description, &mut beat).await;
        let halt_updated = context.update_halt().await;
        result.and(halt_updated)
    };
    // Boxed, because a future that is moved into another is stored twice.
    let result = context.world.engine.fenced(Box::pin(work)).await;
    let result = result.unwrap_or_else(|evicted| Err(evicted.into()));
    let progress = context.progress();
    beat.calls = progress.calls;
    beat.tokens = progress.tokens;
    match result {
        Ok(()) => {}
        Err(WorldError::Agent(AgentError::Budget)) => {
            beat.outcome = BeatOutcome::Budget;
            beat.detail = "budget.tokens_per_day".into();
        }
        Err(_) if progress.is_out_of_calls && progress.error.is_none() => {
            beat.outcome = BeatOutcome::Budget;
            beat.detail = "calls_per_day".into();
        }
        Err(error) => {
            let detail =
                progress.error.as_ref().map_or_else(|| error.to_string(), ToString::to_string);
            beat.outcome = BeatOutcome::Failed;
            beat.detail = context.world.engine.mask(&detail);
        }
    }
    beat
}

async fn settle_and_act(
    context: &Arc<BeatContext>,
    description: &str,
    beat: &mut Beat,
) -> Result<(), WorldError> {
    let world = &context.world;
    let mut state = world.state().await?;
    if world.is_waiting(&state).await? {
        beat.outcome = BeatOutcome::Waiting;
        return Ok(());
    }
    if !context.has_credit().await? {
        beat.outcome = BeatOutcome::Budget;
        beat.detail = "calls_per_day".into();
        return Ok(());
    }
    let metered = |model| Arc::new(Metered { model, context: Arc::clone(context) }) as _;
    let models = world.engine.models(&world.agent).await?.into_iter().map(metered).collect();
    // A failed call is not retried, because the next beat tries again anyway.
    let models = Chain::new(models, Arc::default()).without_retries();
    while let Some(act) = state.acts.iter().find(|act| act.due <= world.now()) {
        let settling = settle(context, &models, description, &state, act);
        let Some(settled) = context.stop.run_until_cancelled(settling).await else {
            return Err(AgentError::Unusable("it was stopped".into()).into());
        };
        settled?;
        state = world.state().await?;
        beat.outcome = BeatOutcome::Acted;
        beat.detail = "settled ".into();
        if !context.has_credit().await? {
            return Ok(());
        }
    }

    let course = chats::course(world, &state.reading).await?;
    note_reading(world, &state, course.private).await?;
    let is_private = course.private.is_some();
    let turn = BeatTurn::new(Arc::clone(context), models, description, course);
    let record = world.engine.run(&world.agent, input(world, &state), &turn).await?;
    let used = tools_used(&record);
    beat.request = Some(record.job.id);
    if !used.is_empty() {
        beat.outcome = BeatOutcome::Acted;
        beat.detail.push_str(&used.join(" "));
    }
    let verdict = record.outcome();
    if verdict.reason.as_deref() == Some("budget") {
        return Err(AgentError::Budget.into());
    }
    if verdict.outcome != Outcome::Silent {
        return Err(AgentError::Unusable(format!("its turn ended as {verdict}")).into());
    }
    let mut thought = std::mem::take(&mut context.progress().last_words);
    // The thought of an idle beat is not kept, because such thoughts would crowd out what the agent did.
    if used.is_empty() || is_private || world.guard_diary(&thought).await.is_err() {
        thought.clear();
    }
    finish_turn(world, &state, &used, &thought).await
}

/// Stores the newest private message that the beat is about to be shown, if any.
async fn note_reading(world: &World, state: &State, private: Option<Id>) -> Result<(), WorldError> {
    if private.is_none() && !state.reading.was_last_beat {
        return Ok(());
    }
    let note = |state: &mut State, _: &mut _| {
        state.reading.was_last_beat = private.is_some();
        state.reading.seen = private.unwrap_or(state.reading.seen);
        Ok(())
    };
    world.change(note).await
}

/// Stores the agent's `thought`, if it has one, and clears the notice and any wait that is over.
async fn finish_turn(
    world: &World,
    state: &State,
    used_tools: &[&str],
    thought: &str,
) -> Result<(), WorldError> {
    let keeps_thought = !thought.is_empty();
    if !keeps_thought && state.notice.is_none() && state.wait.is_none() {
        return Ok(());
    }
    let began_wait = used_tools.contains(&"wait");
    world
        .change(|state, batch| {
            state.notice = None;
            state.wait.take_if(|wait| wait.until <= world.now() || !began_wait);
            if keeps_thought {
                state.record_activity(world.now(), &format!("Thought: {thought}"));
                world.engine.remember(&world.agent, thought, batch)?;
            }
            Ok(())
        })
        .await
}

/// Returns what the agent is told at the start of its turn.
fn input(world: &World, state: &State) -> String {
    let now = world.schedule.zone.to_datetime(world.now()).strftime("%Y-%m-%d %a %H:%M");
    let mut notices = String::new();
    if let Some(notice) = &state.notice {
        notices = format!(" {notice}");
    }
    // A turn runs before the end of a wait only if a message has interrupted it.
    if state.wait.as_ref().is_some_and(|wait| wait.until > world.now()) {
        notices.push_str(" A message in one of your chats woke you.");
    }
    format!("It is {now}.{notices}\n{}", state.summary(&world.schedule.zone))
}

/// Returns the name of the tool of each call that succeeded.
fn tools_used(record: &Record) -> Vec<&str> {
    let names = record.steps.iter().filter_map(|step| match &step.action {
        Action::Tool { name, failed: false, .. } => Some(name.as_str()),
        _ => None,
    });
    names.collect()
}

impl BeatContext {
    /// Counts a model call in the store before it is made, or returns why it is not allowed.
    pub(crate) async fn take_call(&self) -> Result<(), String> {
        let world = &self.world;
        let take = |meter: &mut Meter, _: &mut _| {
            Ok::<_, WorldError>(meter.take(
                &world.schedule,
                world.settings.calls_per_day,
                world.now(),
            ))
        };
        if self.stop.is_cancelled() {
            return Err("the world has stopped".into());
        }
        let taken = stored::update(&world.engine, &world.agent, take).await;
        if !taken.map_err(|error| error.to_string())? {
            self.progress().is_out_of_calls = true;
            return Err("world.calls_per_day allows no call now".into());
        }
        self.progress().calls += 1;
        Ok(())
    }

    /// Records the tokens or the error of a model call that has ended.
    pub(crate) fn record_call(&self, result: Result<&Completion, &ModelError>) {
        let mut progress = self.progress();
        if let Some(usage) = result.ok().and_then(|completion| completion.usage) {
            progress.tokens += usage.input.saturating_add(usage.output);
        }
        progress.error = result.err().cloned();
    }

    pub(crate) async fn has_credit(&self) -> Result<bool, WorldError> {
        let world = &self.world;
        let meter = world.meter().await?;
        let credit = meter.credit(&world.schedule, world.settings.calls_per_day, world.now());
        Ok(credit >= 1.0)
    }

    /// Halts the beats if the provider has asked for a delay, or keeps refusing the key.
    async fn update_halt(&self) -> Result<(), WorldError> {
        let world = &self.world;
        let calls = self.progress().calls;
        let error = self.progress().error.clone();
        if calls == 0 || (error.is_none() && world.meter().await?.refusals == 0) {
            return Ok(());
        }
        let update = |meter: &mut Meter, _: &mut _| {
            let Some(error) = &error else {
                meter.refusals = 0;
                meter.halt = None;
                return Ok(());
            };
            let is_refused =
                matches!(error.kind, Failure::Auth | Failure::Quota | Failure::Misconfigured);
            meter.refusals = if is_refused { meter.refusals + 1 } else { 0 };
            let halt_s = if meter.refusals >= MAX_REFUSALS {
                Some(HALT_S)
            } else {
                error.retry_after.map(|delay| delay.as_secs().min(HALT_S.into()) as u32 + 1)
            };
            meter.halt = halt_s.map(|seconds| {
                (later(world.now(), seconds), world.engine.mask(&error.to_string()))
            });
            Ok(())
        };
        stored::update(&world.engine, &world.agent, update).await
    }

    pub(crate) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
