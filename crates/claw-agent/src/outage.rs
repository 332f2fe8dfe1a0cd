//! Lets a turn wait in the store while all its models are down, limited or out of credit.
//!
//! The first turn to find that out is suspended. Each later turn that needs the same models is then suspended behind it,
//! without a call. [`OutageWatch`](crate::scheduler::OutageWatch) resumes them.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_llm::{Attempt, Chain, Failure, ModelError, Request};
use claw_protocol::{Address, AgentId, transcript::Entry};
use claw_store::{Action, Batch, Store, StoreError, Wait, WaitFilter};
use tokio::time::sleep;

use crate::{
    budget::Spending, clock::since, config::Notice, context::TurnContext, journal::Journal,
    outbound::Outbound, report::Report, setup::Agent, sync::lock,
};

/// The most turns that wait. Past this a turn asks its models, and fails if they do.
const MAX_WAITING: u64 = 100_000;
/// How often, and at what interval, a turn looks for a resumed job that is to come into its lane ahead of it.
const LOOKS: u32 = 30;
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// The request that finds out whether a model is there.
const PROBE: &str = "Reply with the one word OK.";
const PROBE_TOKENS: u32 = 16;

/// The models that a turn waits for: those of an agent, with the one that `/model` has put first.
pub(crate) struct Needed {
    pub(crate) agent: AgentId,
    pub(crate) chosen: Option<String>,
}

pub(crate) struct Outages {
    outbound: Arc<Outbound>,
    /// How many turns wait for each cause, as of the last look.
    counts: Mutex<Vec<(String, u64)>>,
}

impl Needed {
    /// Reads the [cause](Wait::cause) of a wait.
    pub(crate) fn of(cause: &str) -> Self {
        match cause.split_once(':') {
            Some((agent, chosen)) => Self { agent: agent.into(), chosen: Some(chosen.into()) },
            None => Self { agent: cause.into(), chosen: None },
        }
    }

    /// This is stored, so its form must not change.
    fn cause(agent: &AgentId, chosen: Option<&str>) -> String {
        chosen.map_or_else(|| agent.to_string(), |chosen| format!("{agent}:{chosen}"))
    }
}

impl Outages {
    pub(crate) fn new(outbound: Arc<Outbound>) -> Self {
        Self { outbound, counts: Mutex::default() }
    }

    pub(crate) fn counts(&self) -> Vec<(String, u64)> {
        lock(&self.counts).clone()
    }

    pub(crate) fn set_counts(&self, counts: Vec<(String, u64)>) {
        *lock(&self.counts) = counts;
    }

    pub(crate) fn total(&self) -> u64 {
        lock(&self.counts).iter().map(|(_, count)| count).sum()
    }

    /// Puts the turn behind any that must go first, and returns whether there was one. `chosen` is its chat's model.
    ///
    /// It is a conflict if the turn has been stopped.
    pub(crate) async fn hold_back(
        &self,
        turn: TurnContext<'_>,
        chosen: Option<&str>,
    ) -> Result<bool, StoreError> {
        if !self.applies_to(turn) {
            return Ok(false);
        }
        let wait = wait_of(turn, chosen);
        match turn.journal.read(|store| store.wait_ahead(&wait)).await? {
            None => Ok(false),
            Some(ahead) if ahead.is_resumed => Ok(self.step_back(turn, &ahead).await),
            Some(ahead) => {
                let mut batch = Batch::default();
                let reason = format!("request {} is waiting for it already", ahead.request);
                self.suspend(turn, chosen, &reason, &mut batch).await?;
                turn.journal.commit(batch).await.map(|()| true)
            }
        }
    }

    /// Returns whether the turn may wait, now that its models have failed.
    pub(crate) async fn may_wait(&self, turn: TurnContext<'_>) -> Result<bool, StoreError> {
        if !self.applies_to(turn) {
            return Ok(false);
        }
        // A provider may answer every probe, and still fail this turn each time that it is resumed.
        let record = turn.journal.read(|store| store.record(turn.job.id)).await?;
        let steps = record.map(|record| record.steps).unwrap_or_default();
        let since_retry = steps.iter().rev().take_while(|step| step.action != Action::Retried);
        let first =
            since_retry.filter(|step| matches!(step.action, Action::Suspended { .. })).last();
        Ok(first.is_none_or(|step| since(step.at, turn.journal.now()) < turn.setup.outage_wait))
    }

    /// Adds to `batch` that the turn waits, and the notice for its chat unless that has had one.
    pub(crate) async fn suspend(
        &self,
        turn: TurnContext<'_>,
        chosen: Option<&str>,
        reason: &str,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let TurnContext { journal, setup, job, .. } = turn;
        let is_first = count_at(journal, turn.address(), 1).await? == 0;
        if is_first
            && !journal
                .read(|store| store.record(job.id))
                .await?
                .is_some_and(|record| record.was_reopened())
        {
            let minutes = setup.outage_wait.as_secs().div_ceil(60);
            self.outbound.tell(
                Arc::clone(&job.event),
                job.id,
                &setup.say(Notice::WaitingForModel { minutes }),
                batch,
            );
        }
        turn.record(Action::suspended(setup.masker.mask(reason)));
        batch.suspend(wait_of(turn, chosen), turn.steps.take());
        Ok(())
    }

    fn applies_to(&self, turn: TurnContext<'_>) -> bool {
        !turn.setup.outage_wait.is_zero()
            && turn.kind.waits_for_model
            && !turn.account.is_direct
            && turn.journal.store.can_suspend()
            && self.total() < MAX_WAITING
    }

    /// Queues the turn again behind `ahead`, which was resumed while the turn was starting. It returns whether it could.
    async fn step_back(&self, turn: TurnContext<'_>, ahead: &Wait) -> bool {
        let lanes = &self.outbound.queues.lanes;
        for _ in 0..LOOKS {
            if lanes.has_waiting(turn.session, ahead.request) {
                lanes.push_again(turn.session, turn.job.id);
                return true;
            }
            sleep(LOOK_INTERVAL).await;
        }
        turn.warn(&format!(
            "request {} has not come into the lane, so this one goes before it",
            ahead.request
        ));
        false
    }
}

/// Returns whether `error` may pass by itself, and says nothing about one request.
pub(crate) fn is_outage(error: &ModelError) -> bool {
    matches!(error.kind, Failure::Unavailable | Failure::RateLimited | Failure::Quota)
}

/// Asks each of `models` once for a word, and returns the error if they are out. The tokens are counted in `batch`.
pub(crate) async fn probe(
    journal: &Journal,
    agent: &Agent,
    models: &Chain,
    batch: &mut Batch,
) -> Option<ModelError> {
    let entries = [Entry::user(PROBE)];
    // A local server loads its model again whenever it is told another window.
    let window = models.window(agent.config.settings.context_tokens);
    let request =
        Request::new("", &entries).with_max_tokens(PROBE_TOKENS).with_context_tokens(window);
    let mut record = |attempt: Attempt<'_>| {
        journal.report(Report::Model(&agent.config.id, &attempt));
        if let Some(spending) = Spending::of(models, &attempt, PROBE_TOKENS as usize) {
            spending.count_for_agent(journal, agent, batch);
        }
    };
    models.clone().without_retries().complete(&request, &mut record).await.err().filter(is_outage)
}

/// Returns how many turns wait at `address`, but counts no further than `limit`.
pub(crate) async fn count_at(
    journal: &Journal,
    address: &Address,
    limit: u32,
) -> Result<usize, StoreError> {
    let filter = WaitFilter::Address(address.clone());
    Ok(journal.read(|store| store.waits(&filter, limit)).await?.len())
}

/// Adds to `batch` that the turns which wait in the chat at `address` look at their situation again.
pub(crate) async fn resume_chat(
    store: &dyn Store,
    address: &Address,
    batch: &mut Batch,
) -> Result<(), StoreError> {
    for wait in store.waits(&WaitFilter::Chat(address.clone()), u32::MAX).await? {
        batch.resume(wait.session, wait.request);
    }
    Ok(())
}

fn wait_of(turn: TurnContext<'_>, chosen: Option<&str>) -> Wait {
    let cause = Needed::cause(&turn.agent.config.id, chosen);
    Wait::new(turn.job.id, turn.session.clone(), turn.address().clone(), cause, turn.journal.now())
}
