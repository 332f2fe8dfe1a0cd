//! Jobs whose prompt becomes a turn or whose text is posted, once or again and again, in the chat that made them.

mod fire;
mod job;
mod schedule;

use std::time::Duration;

use claw_store::{Batch, Id, Store, StoreError};
use jiff::Timestamp;
use serde::Deserialize as _;

pub(crate) use self::{
    fire::{correct_schedules, fire},
    job::{CronTimer, Maker, timer_key},
};
pub use self::{job::CronJob, schedule::When};
use crate::clock::later;

/// The most jobs of one agent in one chat.
const MAX_PER_CHAT: usize = 20;
/// The most jobs in all.
const MAX_JOBS: u32 = 2000;
/// A job that is due within this time is not replaced.
const ABOUT_TO_RUN: Duration = Duration::from_secs(5);

/// Why a job was not added.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CronError {
    /// It cannot work as it is, or there are too many.
    #[error("{0}")]
    Invalid(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Stores a job. A running engine takes it up at its next [`scan`](crate::Engine::scan).
///
/// # Errors
///
/// Fails with [`CronError::Invalid`] if there are too many jobs, and with [`CronError::Store`] if the store fails.
pub async fn add(store: &dyn Store, job: CronJob) -> Result<(), CronError> {
    let mut batch = Batch::default();
    add_to_batch(store, job, &mut batch).await?;
    store.commit(batch.into()).await?;
    Ok(())
}

/// Returns all jobs, in the order in which they are due.
///
/// # Errors
///
/// Fails if the store cannot be read. A single job that cannot be read is logged and left out.
pub async fn list(store: &dyn Store) -> Result<Vec<CronJob>, StoreError> {
    let mut jobs = Vec::new();
    for timer in store.timers(job::PREFIX, MAX_JOBS).await? {
        match CronTimer::deserialize(timer.data) {
            Ok(timer) => jobs.push(timer.into_job()),
            Err(_) => tracing::warn!(
                timer = timer.key,
                "this job is from a newer release, and is not listed"
            ),
        }
    }
    Ok(jobs)
}

/// Stores `job` in place of the one with its id. A running engine takes it up at its next [`scan`](crate::Engine::scan).
///
/// # Errors
///
/// Fails with [`CronError::Invalid`] if the job is gone or is just being run, and with [`CronError::Store`] if the store fails.
pub async fn replace(store: &dyn Store, job: CronJob, now: Timestamp) -> Result<(), CronError> {
    // Otherwise the occurrence could be stored again after it has been run.
    if job.next <= later(now, ABOUT_TO_RUN) {
        return Err(CronError::Invalid("the job is due just now; try again in a moment".into()));
    }
    let mut batch = Batch::default();
    batch.take_timer(timer_key(job.id));
    batch.set_timer(job.into_timer());
    match store.commit(batch.into()).await {
        Err(StoreError::Conflict(_)) => {
            Err(CronError::Invalid("the job has ended or been removed".into()))
        }
        result => Ok(result.map(drop)?),
    }
}

/// Removes a job, and returns whether it was there.
///
/// # Errors
///
/// Fails if the store cannot be written.
pub async fn remove(store: &dyn Store, id: Id) -> Result<bool, StoreError> {
    let mut batch = Batch::default();
    batch.take_timer(timer_key(id));
    match store.commit(batch.into()).await {
        Err(StoreError::Conflict(_)) => Ok(false),
        result => result.map(|_| true),
    }
}

/// Adds `job` to `batch`, unless there are too many jobs already.
pub(crate) async fn add_to_batch(
    store: &dyn Store,
    job: CronJob,
    batch: &mut Batch,
) -> Result<(), CronError> {
    let jobs = list(store).await?;
    let in_chat = jobs.iter().filter(|other| other.belongs_to(&job.agent, &job.origin.address));
    if jobs.len() >= MAX_JOBS as usize || in_chat.count() >= MAX_PER_CHAT {
        return Err(CronError::Invalid(format!(
            "a chat has at most {MAX_PER_CHAT} jobs, and all chats {MAX_JOBS}; remove one first"
        )));
    }
    batch.set_timer(job.into_timer());
    Ok(())
}
