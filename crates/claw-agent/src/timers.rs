//! Fires the store's timers. A timer is removed in the commit that does its work, so that work is done once.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_memory::Scope;
use claw_protocol::AgentId;
use claw_store::{Batch, Id, Lease, SessionKey, StoreError, Timer};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{
    clock::later,
    core::Core,
    cron::{self, CronJob},
    gauge::Counted,
    lock,
    memory::{
        chores::{self, Chore},
        notes,
    },
    questions,
};

/// How long a timer whose work failed is put off.
const RETRY: Duration = Duration::from_secs(60);

/// How long a timer whose work goes on in the background is put off. That work sets or clears it when it ends.
const PUT_OFF: Duration = Duration::from_secs(900);
/// The most timers of one kind that a start looks through for work that was cut off. The rest wait out their time.
const CUT_OFF: u32 = 50_000;

/// Wakes the timers' task when there is something earlier to do than it knows of.
#[derive(Default)]
pub(crate) struct Bell {
    notify: Notify,
    /// Until when the task sleeps, if it does.
    asleep_until: Mutex<Option<Timestamp>>,
    /// Counts as work from a ring until the task has looked, so that a drain cannot slip in between.
    rung: Mutex<Option<[Counted; 2]>>,
}

/// What a timer is for.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Alarm {
    /// The end of this question.
    Deadline(Id),
    /// The end of the wait for a receipt that would explain this reaction.
    Held(Id),
    /// A look at whether a session needs notes, which `is_due` says it did.
    Notes { session: SessionKey, is_due: bool },
    /// The next occurrence of a job.
    Job(Box<CronJob>),
    /// Another try at handing an agent's exchanges to its backend.
    Forward { agent: AgentId, failures: u32 },
}

impl Alarm {
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Deadline(id) => format!("deadline:{id}"),
            Self::Held(id) => format!("held:{id}"),
            Self::Notes { session, .. } => format!("notes:{session}"),
            Self::Job(job) => cron::key(job.id),
            Self::Forward { agent, .. } => format!("forward:{agent}"),
        }
    }

    pub(crate) fn at(&self, due: Timestamp) -> Timer {
        Timer { key: self.key(), due, data: serde_json::json!(self) }
    }
}

impl Bell {
    pub(crate) fn ring(&self, core: &Core, due: Timestamp) {
        if lock(&self.asleep_until).is_none_or(|until| due < until) && !core.draining.is_cancelled()
        {
            *lock(&self.rung) = Some(core.busy());
            self.notify.notify_one();
        }
    }
}

/// `busy` covers the timers that came due while the gateway was down.
pub(crate) async fn serve(core: Arc<Core>, busy: [Counted; 2]) {
    let (mut busy, bell) = (Some(busy), &core.timers);
    if core.cluster.is_some() {
        // This node may never get the timers, so it is not busy with them, and no ring is for it.
        *lock(&bell.asleep_until) = Some(Timestamp::MIN);
        drop((busy.take(), lock(&bell.rung).take()));
    }
    let lease = core.draining.run_until_cancelled(core.lease(Lease::named("timers", "all")));
    let Some(_lease) = lease.await else { return };
    *lock(&bell.asleep_until) = None;
    if let Err(error) = resume(&core).await {
        core.store_failed(&error);
    }
    let mut unknown = 0;
    loop {
        drop(lock(&bell.rung).take());
        let due = match next(&core, &mut unknown).await {
            Ok(Some(timer)) if timer.due <= core.clock.now() => {
                fire(&core, timer).await;
                continue;
            }
            Ok(timer) => timer.map_or(Timestamp::MAX, |timer| timer.due),
            Err(error) => {
                core.store_failed(&error);
                later(core.clock.now(), RETRY)
            }
        };
        *lock(&bell.asleep_until) = Some(due);
        drop(busy.take());
        tokio::select! {
            () = core.clock.sleep_until(due) => {}
            () = bell.notify.notified() => {}
            () = core.draining.cancelled() => return drop(lock(&bell.rung).take()),
        }
        *lock(&bell.asleep_until) = None;
        busy = Some(core.busy());
    }
}

/// Takes up the background work that the last run had in hand.
async fn resume(core: &Arc<Core>) -> Result<(), StoreError> {
    for prefix in ["notes:", "forward:"] {
        for timer in core.retrying(|store| store.timers(prefix, CUT_OFF)).await? {
            if let Ok(Alarm::Notes { is_due: true, .. } | Alarm::Forward { .. }) =
                Alarm::deserialize(&timer.data)
            {
                fire(core, timer).await;
            }
        }
    }
    Ok(())
}

/// Puts the timer off and queues its chore; without one, it is dropped.
async fn delegate(
    core: &Arc<Core>,
    timer: &Timer,
    chore: Option<(Scope, Chore)>,
) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    match chore {
        Some(_) => {
            batch.set_timer(Timer { due: later(core.clock.now(), PUT_OFF), ..timer.clone() })
        }
        None => batch.clear_timer(timer.key.clone()),
    }
    core.commit(batch).await?;
    if let Some((scope, chore)) = chore {
        chores::push(core, scope, chore);
    }
    Ok(())
}

/// Returns the first timer of a kind that this release knows. Others stay as they are, for a newer one.
///
/// `unknown` is how many of those stood before it at the last look.
async fn next(core: &Core, unknown: &mut u32) -> Result<Option<Timer>, StoreError> {
    let mut limit = *unknown + 1;
    loop {
        let mut timers = core.retrying(|store| store.timers("", limit)).await?;
        let known = timers.iter().position(|timer| Alarm::deserialize(&timer.data).is_ok());
        if known.is_none() && timers.len() >= limit as usize {
            limit = limit.saturating_mul(2);
            continue;
        }
        let skipped = known.unwrap_or(timers.len());
        for timer in timers.iter().take(skipped).skip(*unknown as usize) {
            tracing::warn!(
                timer = timer.key,
                "this timer is from a newer release, and waits for one"
            );
        }
        *unknown = skipped as u32;
        return Ok(known.map(|index| timers.swap_remove(index)));
    }
}

async fn fire(core: &Arc<Core>, timer: Timer) {
    let fired = async {
        match Alarm::deserialize(&timer.data)? {
            Alarm::Deadline(question) => questions::expire(core, question).await,
            Alarm::Held(reaction) => questions::release(core, reaction).await,
            Alarm::Notes { session, .. } => {
                let scope = notes::scope_of(&core.setup(), &session).map(|(_, scope)| scope);
                delegate(core, &timer, scope.map(|scope| (scope, Chore::Notes(session)))).await
            }
            Alarm::Job(job) => cron::fire(core, *job).await,
            Alarm::Forward { agent, failures } => {
                delegate(
                    core,
                    &timer,
                    Some((Scope::shared(&agent), Chore::Forward(agent, failures))),
                )
                .await
            }
        }
    };
    // After a conflict the timer is gone or due again, and either way the next look at the table is right.
    if let Err(error) = fired.await
        && !matches!(error, StoreError::Conflict(_))
    {
        tracing::error!(timer = timer.key, %error, "a timer's work failed, and is tried again in a minute");
        let mut batch = Batch::default();
        batch.set_timer(Timer { due: later(core.clock.now(), RETRY), ..timer });
        if core.commit(batch).await.is_err() {
            tokio::time::sleep(RETRY).await;
        }
    }
}
