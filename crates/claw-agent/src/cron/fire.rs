//! Starts the turn of a job that is due.

use std::{sync::Arc, time::Duration};

use claw_store::{Batch, Cause, Followup, Grant, Outcome, SessionKey, StoreError, Verdict};
use jiff::{Timestamp, tz::TimeZone};

use super::{CronJob, timer_key};
use crate::{
    clock::later,
    dispatch::{Dispatch, WorkQueues},
    journal::Journal,
    text::defuse,
};

/// An occurrence is skipped while this much waits in its chat, so that a job cannot pile up behind a dead connection
/// or a model that is down.
const MAX_BACKLOG: usize = 50;
/// The agent is told when a job was due if it starts later than this.
const LATE: Duration = Duration::from_secs(120);

/// Queues the job's turn and moves its timer on, in one commit. This one turn stands for any occurrences that were missed.
pub(crate) async fn fire(
    journal: &Journal,
    dispatch: &dyn Dispatch,
    queues: &WorkQueues,
    mut job: CronJob,
) -> Result<(), StoreError> {
    let now = journal.now();
    let zone =
        TimeZone::get(&job.timezone).map_err(|error| StoreError::Unreadable(error.to_string()))?;
    let mut turn = if job.is_text {
        journal.new_remark(&job.agent, &job.origin.address, job.id, job.prompt.clone())
    } else {
        let grant = Grant { depth: 1, ..job.grant.clone() };
        let followup = Followup::new(job.id, Cause::Reminder, instruction(&job, &zone, now), grant);
        journal.new_followup(&job.agent, Arc::clone(&job.origin), followup)
    };
    let next = job.due_after(&zone, now.max(job.next));

    let mut batch = Batch::default();
    batch.take_timer(timer_key(job.id));
    let address = &job.origin.address;
    let mut backlog =
        dispatch.backlog(&SessionKey::new(&job.agent, address)) + queues.outbox.len(address);
    if !job.is_text {
        backlog += crate::outage::count_at(journal, address, MAX_BACKLOG as u32).await?;
    }
    if next.is_some() && backlog >= MAX_BACKLOG {
        let id = turn.id;
        turn.session = None;
        batch.accept(turn, Vec::new());
        batch.conclude(id, Verdict::because(Outcome::Ignored, "backlog_full"), Vec::new());
    } else {
        batch.accept(turn, Vec::new());
    }
    match next {
        Some(Ok(next)) => {
            job.next = next;
            batch.set_timer(job.into_timer());
        }
        Some(Err(why)) => tracing::warn!(job = %job.id, "the job ends here: {why}"),
        None => {}
    }
    journal.commit(batch).await
}

/// Moves back each recurring job that is due more than one occurrence later than it should be.
///
/// That happens when the clock was ahead while the job last ran. A smaller difference is left alone, so that a clock
/// which is set back a little does not make a job run twice.
pub(crate) async fn correct_schedules(journal: &Journal) -> Result<(), StoreError> {
    for mut job in super::list(&*journal.store).await? {
        let Ok(zone) = TimeZone::get(&job.timezone) else { continue };
        let Some(Ok(next)) = job.due_after(&zone, journal.now()) else { continue };
        // Two ways of reaching the same occurrence may differ by less than the store's millisecond.
        if matches!(job.due_after(&zone, next), Some(Ok(second)) if second.as_second() + 1 < job.next.as_second())
        {
            tracing::warn!(job = %job.id, "the clock has gone back, so this job is due at {next} instead of {}", job.next);
            let mut batch = Batch::default();
            batch.take_timer(timer_key(job.id));
            job.next = next;
            batch.set_timer(job.into_timer());
            match journal.commit(batch).await {
                // The job has just been removed.
                Err(StoreError::Conflict(_)) => {}
                result => result?,
            }
        }
    }
    Ok(())
}

/// Returns what the agent is told when `job` runs at `now`.
fn instruction(job: &CronJob, zone: &TimeZone, now: Timestamp) -> String {
    let local = |time| zone.to_datetime(time).strftime("%Y-%m-%d %a %H:%M");
    let lateness = match now > later(job.next, LATE) {
        true => format!(" It was due at {}.", local(job.next)),
        false => String::new(),
    };
    let prompt = defuse(&job.prompt);
    format!("It is {}, and the job {} is due.{lateness} Do this now: {prompt}", local(now), job.id)
}
