//! One lane a session: its jobs run in order, and beside those of other sessions.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use claw_store::{Action, Batch, Cause, Id, Job, Outcome, SessionKey, StoreError};
use futures::FutureExt as _;
use tracing::Instrument as _;

use crate::{
    Errand,
    clock::later,
    commands::Command,
    core::Core,
    failure::Failure,
    turn::{self, attachments},
};

/// An event that was in work through this many crashes is tried alone, and fails if that crashes too.
const CRASHES: u32 = 3;

/// Queues a stored job. Without `job`, it is read from the store when its time comes.
pub(crate) fn push(core: &Arc<Core>, session: &SessionKey, id: Id, job: Option<Job>) {
    if let Some(job) = &job
        && core.lanes.len(session) > 0
    {
        attachments::prefetch(core, job);
    }
    if core.lanes.push(session, id, job, core.pending.count()) {
        let (lane, session, active) = (Arc::clone(core), session.clone(), core.active.count());
        core.spawn(async move {
            let _active = active;
            while let Some((id, job)) = lane.lanes.next(&session) {
                serve(&lane, id, job)
                    .instrument(tracing::info_span!(parent: None, "turn", request = %id))
                    .await;
                lane.stopping.send_if_modified(|stopping| stopping.remove(&id));
                if lane.is_handing_over() || lane.is_crowded() {
                    lane.give_up(|| lane.lanes.abandon(&session));
                    break;
                }
            }
            lane.nudge();
        });
    }
}

/// Makes a job whose stop is stored see it: one that waits is read again, and one in work is interrupted.
pub(crate) fn stop(core: &Core, session: &SessionKey, id: Id) {
    core.lanes.forget_waiting(session);
    if core.lanes.current().contains(&id) {
        core.stopping.send_modify(|stopping| _ = stopping.insert(id));
    }
}

/// Returns the jobs in work that have had a crash counted against them in advance.
pub(crate) fn cut_off(core: &Core) -> Vec<Id> {
    core.lanes.current().into_iter().filter(|id| *id <= core.first_id).collect()
}

/// Takes that count back, since an orderly stop is no crash.
pub(crate) async fn excuse(core: &Core, jobs: Vec<Id>) {
    let excuse = async {
        let mut batch = Batch::default();
        for id in jobs {
            if let Some(record) = core.store.record(id).await? {
                batch.count_crashes(id, record.job.crashes.saturating_sub(1));
            }
        }
        core.store.commit(batch.into()).await
    };
    if !matches!(tokio::time::timeout(Duration::from_secs(5), excuse).await, Ok(Ok(_))) {
        tracing::warn!("could not record that this stop was no crash");
    }
}

async fn serve(core: &Arc<Core>, id: Id, job: Option<Job>) {
    let slots = Arc::clone(&core.setup().slots.0);
    let _slot = slots.acquire().await;
    let job = match job {
        Some(job) => job,
        None => match core.retrying(|store| store.record(id)).await {
            Ok(Some(record)) if record.verdict.is_none() => record.job,
            Ok(_) => return,
            Err(error) => return fail(core, id, None, error.into()).await,
        },
    };
    if let Some(name) = &job.unknown {
        return core.left_for_newer.add(id, id, name);
    }
    match job.cause() {
        // A scan has found an errand that is under way. Among nodes, that would have its session's lease.
        Some(Cause::Beat) if id > core.first_id && core.cluster.is_none() => {}
        Some(Cause::Beat) => fail(core, id, Some(&job), Failure::stopped("a restart")).await,
        // Boxed, so that a lane which only waits for a slot is small.
        _ => conclude(core, &job, Box::pin(run(core, &job))).await,
    }
}

pub(crate) async fn run_errand(core: &Arc<Core>, job: &Job, errand: &dyn Errand) {
    let turn = Box::pin(turn::run(core, job, Some(errand)));
    conclude(core, job, turn)
        .instrument(tracing::info_span!(parent: None, "turn", request = %job.id))
        .await;
}

/// Sees to it that `job` gets a verdict, even if `work` fails or panics.
async fn conclude(core: &Arc<Core>, job: &Job, work: impl Future<Output = Result<(), Failure>>) {
    let result = AssertUnwindSafe(work).catch_unwind().await;
    if let Err(failure) =
        result.unwrap_or_else(|_| Err(Failure::new("internal_error", "the turn panicked")))
    {
        fail(core, job.id, Some(job), failure).await;
    }
}

async fn run(core: &Arc<Core>, job: &Job) -> Result<(), Failure> {
    if job.stopped {
        return Err(Failure::stopped("/stop"));
    }
    let max_age = core.setup().max_age;
    if matches!(job.cause(), None | Some(Cause::Remark))
        && core.clock.now() > later(job.event.at, max_age)
    {
        let mut batch = Batch::default();
        let note =
            core.note(&format!("it was more than {} s old when its turn came", max_age.as_secs()));
        batch.conclude(job.id, Outcome::Expired.into(), vec![note]);
        return Ok(core.commit(batch).await?);
    }
    // Nothing is written when a new job starts, so one from an earlier run is taken to have been in work at its end.
    let crashes = job.crashes + u32::from(job.id <= core.first_id);
    if crashes > CRASHES {
        return Err(Failure::new(
            "crashed",
            format!("the gateway died {crashes} times with it in work, the last time alone"),
        ));
    }
    let _company = match crashes {
        CRASHES => (None, Some(core.company.write().await)),
        _ => (Some(core.company.read().await), None),
    };
    if crashes > 0 {
        count_crashes(core, job.id, crashes).await?;
    }
    let command = job.event.message().filter(|_| job.followup.is_none()).and_then(Command::parse);
    let Some((command, agent)) = command.zip(job.agent.as_ref()) else {
        return turn::run(core, job, None).await;
    };
    let mut batch = Batch::default();
    let verdict = command.run(core, job, agent, &mut batch).await?;
    batch.conclude(job.id, verdict, Vec::new());
    Ok(core.commit(batch).await?)
}

async fn count_crashes(core: &Arc<Core>, id: Id, crashes: u32) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    batch.count_crashes(id, crashes);
    batch.trace(id, vec![core.step(Action::Resumed { crashes })]);
    core.commit(batch).await
}

async fn fail(core: &Arc<Core>, id: Id, job: Option<&Job>, failure: Failure) {
    let mut batch = Batch::default();
    failure.conclude(core, id, job, Vec::new(), &mut batch);
    if let Some(session) =
        job.and_then(|job| job.session.clone()).filter(|session| session.parent().is_some())
    {
        batch.erase_session(session);
    }
    if let Err(error) = core.commit(batch).await {
        tracing::error!(%error, "the failure could not be recorded; the event stays pending until the next start");
    }
}
