//! Whether a world is to run now, and the operator's say in that. All of it works with or without a running engine.

use claw_agent::{AgentConfig, AgentError};
use claw_protocol::AgentId;
use claw_store::{Batch, Store, StoreError};
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{
    WorldError, WorldSettings,
    meter::Meter,
    persona,
    state::{State, WorldClock},
    stored::{self, Stored},
    window::Schedule,
};

/// What the operator has said by hand, which wins over the windows.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Hand {
    #[default]
    None,
    Paused,
    ResumedUntil(Timestamp),
}

/// Whether a world runs, and why not.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "state")]
#[non_exhaustive]
pub enum Activity {
    /// Beats come.
    Running {
        /// When they stop.
        until: Timestamp,
    },
    /// It is outside the windows.
    Closed {
        /// When the next one opens, if there is any.
        until: Option<Timestamp>,
    },
    /// The provider has asked for time, or keeps refusing the key.
    Halted {
        /// When it is tried again.
        until: Timestamp,
        /// The provider's last error.
        reason: String,
    },
    /// The persona has a `TODO` line, or cannot be read.
    Unwritten {
        /// Which line, or why not.
        reason: String,
    },
    /// The operator has paused it.
    Paused,
    /// `world.enabled` is off.
    Disabled,
}

/// How a world is doing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Whether it runs, or would in a running gateway.
    pub activity: Activity,
    /// The seconds that the agent has lived, as of the last checkpoint.
    pub lived_s: u64,
    /// The model calls made today.
    pub calls_today: u32,
    /// The calls that are left for today.
    pub calls_left: u32,
    /// When the agent's `wait` ends, if it is in one.
    pub waiting_until: Option<Timestamp>,
    /// How many places and things there are.
    pub entities: usize,
    /// Where the agent is, what it is doing and what has happened lately, as it is told itself.
    pub summary: String,
}

impl Stored for Hand {
    const NAME: &str = "hand";
}

/// Returns how an agent's world is doing.
pub async fn status(
    store: &dyn Store,
    agent: &AgentConfig,
    settings: &WorldSettings,
    now: Timestamp,
) -> Result<Status, WorldError> {
    let schedule = schedule(agent, settings)?;
    let (state, meter) = (
        stored::read::<State>(store, &agent.id).await?.value,
        stored::read::<Meter>(store, &agent.id).await?.value,
    );
    let calls_today = meter.calls_on(schedule.today(now));
    Ok(Status {
        activity: if settings.enabled {
            activity(store, agent, &schedule, now).await?.0
        } else {
            Activity::Disabled
        },
        lived_s: stored::read::<WorldClock>(store, &agent.id).await?.value.lived_s,
        calls_today,
        calls_left: settings.calls_per_day.saturating_sub(calls_today),
        waiting_until: state.wait.as_ref().map(|wait| wait.until).filter(|until| *until > now),
        entities: state.scene.len(),
        summary: state.summary(&schedule.zone, usize::MAX),
    })
}

/// Stops an agent's world, in a window too, until it is resumed. A running one sees that at its next [`poke`](crate::Worlds::poke).
pub async fn pause(store: &dyn Store, agent: &AgentId) -> Result<(), StoreError> {
    set(store, agent, Hand::Paused).await
}

/// Starts an agent's world now, outside a window too, and ends a halt. When the current or next window closes, the
/// windows apply again.
pub async fn resume(
    store: &dyn Store,
    agent: &AgentConfig,
    settings: &WorldSettings,
    now: Timestamp,
) -> Result<(), WorldError> {
    let until = schedule(agent, settings)?.next(now).map_or(Timestamp::MAX, |stretch| stretch.end);
    lift_halt(store, &agent.id).await?;
    Ok(set(store, &agent.id, Hand::ResumedUntil(until)).await?)
}

pub(crate) async fn lift_halt(store: &dyn Store, agent: &AgentId) -> Result<(), StoreError> {
    let (mut meter, mut batch) = (stored::read::<Meter>(store, agent).await?, Batch::default());
    if meter.value.halt.take().is_some() {
        meter.write(&mut batch)?;
        store.commit(batch.into()).await?;
    }
    Ok(())
}

pub(crate) fn schedule(
    agent: &AgentConfig,
    settings: &WorldSettings,
) -> Result<Schedule, AgentError> {
    let zone = TimeZone::get(&agent.settings.timezone)
        .map_err(|error| AgentError::Unusable(error.to_string()))?;
    Ok(Schedule { windows: settings.windows.clone(), zone })
}

/// Returns whether an enabled world runs and, if it does, the agent's `persona/world.md`.
pub(crate) async fn activity(
    store: &dyn Store,
    agent: &AgentConfig,
    schedule: &Schedule,
    now: Timestamp,
) -> Result<(Activity, String), StoreError> {
    let not = |activity| Ok((activity, String::new()));
    let until = match (stored::read(store, &agent.id).await?.value, schedule.next(now)) {
        (Hand::Paused, _) => return not(Activity::Paused),
        (Hand::ResumedUntil(until), _) if until > now => until,
        (_, Some(stretch)) if stretch.start <= now => stretch.end,
        (_, next) => return not(Activity::Closed { until: next.map(|stretch| stretch.start) }),
    };
    if let Some((until, reason)) =
        stored::read::<Meter>(store, &agent.id).await?.value.halt.filter(|(until, _)| *until > now)
    {
        return not(Activity::Halted { until, reason });
    }
    match persona::world(&agent.workspace).await {
        Ok(description) => Ok((Activity::Running { until }, description)),
        Err(error) => not(Activity::Unwritten { reason: error.to_string() }),
    }
}

async fn set(store: &dyn Store, agent: &AgentId, hand: Hand) -> Result<(), StoreError> {
    let (mut document, mut batch) = (stored::read(store, agent).await?, Batch::default());
    document.value = hand;
    document.write(&mut batch)?;
    store.commit(batch.into()).await.map(drop)
}
