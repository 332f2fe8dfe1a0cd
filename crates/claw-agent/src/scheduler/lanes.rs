//! The worker of the lanes. Each session has one lane, in which its jobs run in order, beside those of other sessions.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use claw_store::{Action, Batch, Id, Job, Lease, Outcome, Record, StoreError};
use tokio::sync::RwLock;
use tracing::Instrument as _;

use crate::{
    clock::later,
    command::Command,
    dispatch::{Dispatch, WorkQueues},
    failure::Failure,
    inbound::Commands,
    journal::{Journal, amended_request, is_withdrawn, reviewed_request},
    kind::TurnKind,
    setup::CurrentSetup,
    sync::lock,
    turn::{Driver, NoDriver, Reopened, Turns},
    workers::{Activity, Next, Panic, Worker},
};

/// A job that was in work through this many crashes is tried alone, and fails if that crashes too.
const MAX_CRASHES: u32 = 3;

pub(crate) struct Lanes {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) queues: Arc<WorkQueues>,
    pub(crate) commands: Arc<Commands>,
    pub(crate) turns: Turns,
    /// Each job holds the read lock, and a job that must run alone takes the write lock.
    pub(crate) solo_lock: RwLock<()>,
    /// The jobs that their own drivers are running in this process.
    pub(crate) driven: Mutex<HashSet<Id>>,
}

/// Keeps a job in [`Lanes::driven`] until it is dropped.
struct Driving<'a>(&'a Lanes, Id);

#[async_trait]
impl Worker<Id, Job> for Lanes {
    async fn work(&self, id: Id, cached: Option<Job>, _: &mut Activity) -> Next {
        self.serve(id, cached).instrument(span(id)).await;
        self.queues.clear_stop(id);
        if self.dispatch.should_give_up_lane() { Next::GiveUp } else { Next::Continue }
    }

    async fn after_panic(&self, id: Id, panic: Panic) {
        let failure = Failure::new("internal_error", panic.to_string());
        match self.read_open(id).await {
            Ok(Some(record)) => self.turns.fail(id, Some(&record.job), failure, Vec::new()).await,
            Ok(None) => {}
            Err(_) => self.turns.fail(id, None, failure, Vec::new()).await,
        }
        self.queues.clear_stop(id);
    }
}

impl Lanes {
    /// Stores `job` and runs its turn at once, in no lane. Its session must be one that no other job has.
    pub(crate) async fn drive(&self, job: &Job, driver: &dyn Driver) -> Result<(), StoreError> {
        let _lease = match &job.session {
            Some(session) => Some(self.dispatch.lease(Lease::session(session)).await),
            None => None,
        };
        lock(&self.driven).insert(job.id);
        let _driving = Driving(self, job.id);
        let mut batch = Batch::default();
        batch.accept(job.clone(), Vec::new());
        self.journal.commit(batch).await?;
        self.turns.run(job, driver).instrument(span(job.id)).await;
        Ok(())
    }

    async fn serve(&self, id: Id, cached: Option<Job>) {
        // A scan finds a driven job too, as it does every open one.
        if lock(&self.driven).contains(&id) {
            return;
        }
        let (job, driver): (Job, &dyn Driver) = match cached {
            Some(job) => (job, &NoDriver),
            None => match self.read_open(id).await {
                Ok(Some(record)) if record.was_reopened() => (record.job, &Reopened),
                Ok(Some(record)) => (record.job, &NoDriver),
                Ok(None) => return,
                Err(error) => return self.turns.fail(id, None, error.into(), Vec::new()).await,
            },
        };
        if let Some(name) = &job.unknown {
            return self.queues.left_for_newer.add(id, id, name);
        }
        if let Err(failure) = self.run(&job, driver).await {
            self.turns.fail(id, Some(&job), failure, Vec::new()).await;
        }
    }

    /// Runs a job when there is room for it. An error means that it has no verdict yet.
    async fn run(&self, job: &Job, driver: &dyn Driver) -> Result<(), Failure> {
        if TurnKind::of(job).is_driven() {
            return Err(Failure::stopped("a restart"));
        }
        if let Some(request) = amended_request(job) {
            return Box::pin(self.turns.amend(job, request)).await;
        }
        if let Some(request) = reviewed_request(job) {
            return Box::pin(self.turns.review(job, request)).await;
        }
        if job.stopped || is_withdrawn(job) {
            return Err(Failure::stopped("/stop"));
        }
        let command = Command::of(job);
        if command.is_none() {
            self.unless_stopped(job, self.turns.wait_for_quiet(job)).await??;
        }
        // A command calls no model, so it needs no slot. `/forget` must not take one from a turn that it waits for.
        let slots = Arc::clone(&self.setup.get().turn_slots);
        let _slot = match command {
            Some(_) => None,
            None => Some(self.unless_stopped(job, slots.acquire()).await?),
        };
        if !driver.is_reopened() && self.expire_if_old(job).await? {
            return Ok(());
        }

        let crashes = job.crashes + u32::from(self.dispatch.has_uncounted_crash(job.id));
        if crashes > MAX_CRASHES {
            let detail =
                format!("the gateway died {crashes} times with it in work, the last time alone");
            return Err(Failure::new("crashed", detail));
        }
        let _alone;
        let _beside_others;
        if crashes == MAX_CRASHES {
            _alone = self.unless_stopped(job, self.solo_lock.write()).await?;
        } else {
            _beside_others = self.unless_stopped(job, self.solo_lock.read()).await?;
        }
        if crashes > 0 {
            let mut batch = Batch::default();
            batch.count_crashes(job.id, crashes);
            batch.trace(job.id, vec![self.journal.step(Action::Resumed { crashes })]);
            self.journal.commit(batch).await?;
        }

        let Some((command, agent)) = command.as_ref().zip(job.agent.as_ref()) else {
            self.turns.run(job, driver).await;
            return Ok(());
        };
        let mut batch = Batch::default();
        let verdict = Box::pin(self.commands.run(command, job, agent, &mut batch)).await?;
        batch.conclude(job.id, verdict, Vec::new());
        Ok(self.journal.commit(batch).await?)
    }

    /// Ends `job` if it has waited too long, and returns whether it had.
    async fn expire_if_old(&self, job: &Job) -> Result<bool, StoreError> {
        let max_age = self.setup.get().max_age;
        if !TurnKind::of(job).expires || self.journal.now() <= later(job.event.at, max_age) {
            return Ok(false);
        }
        let note = format!("it was more than {} s old when its turn came", max_age.as_secs());
        let mut batch = Batch::default();
        batch.conclude(job.id, Outcome::Expired.into(), vec![self.journal.note(&note)]);
        self.journal.commit(batch).await?;
        Ok(true)
    }

    async fn unless_stopped<T>(
        &self,
        job: &Job,
        wait: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            () = self.queues.stopped(job.id) => Err(Failure::stopped("/stop")),
            value = wait => Ok(value),
        }
    }

    /// Returns the record of the job `id`, unless it has its verdict or is suspended.
    async fn read_open(&self, id: Id) -> Result<Option<Record>, StoreError> {
        let record = self.journal.read(|store| store.record(id)).await?;
        Ok(record.filter(|record| record.verdict.is_none()))
    }
}

impl Drop for Driving<'_> {
    fn drop(&mut self) {
        lock(&self.0.driven).remove(&self.1);
    }
}

fn span(request: Id) -> tracing::Span {
    tracing::info_span!(parent: None, "turn", %request)
}
