//! Decides whether a world should run, and lets the operator pause or resume it. None of this needs a running engine.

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

/// The operator's last `pause` or `resume`, which takes precedence over the windows.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ManualOverride {
    #[default]
    None,
    Paused,
    ResumedUntil(Timestamp),
}

/// Whether a world is running and, if it is not, the reason.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "state")]
#[non_exhaustive]
pub enum Activity {
    /// Beats are running.
    Running {
        /// When the beats stop.
        until: Timestamp,
    },
    /// The time is outside the agent's windows.
    Closed {
        /// When the next window opens, if there is one.
        until: Option<Timestamp>,
    },
    /// The provider has asked for a delay, or keeps refusing the key.
    Halted {
        /// When the provider is tried again.
        until: Timestamp,
        /// The provider's last error.
        reason: String,
    },
    /// The persona has a `TODO` line, or cannot be read.
    Unwritten {
        /// The line that has `TODO`, or the error from reading the file.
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
    /// How many seconds the world has run in total, as of the last checkpoint.
    pub lived_s: u64,
    /// The model calls made today.
    pub calls_today: u32,
    /// The calls that are left for today.
    pub calls_left: u32,
    /// When the agent's `wait` ends, if it is in one.
    pub waiting_until: Option<Timestamp>,
    /// How many places and things there are.
    pub entities: usize,
    /// Where the agent is, what it is doing and what has happened lately, in the words that the agent is shown.
    pub summary: String,
}

impl Stored for ManualOverride {
    const NAME: &str = "hand";
}

/// Returns how an agent's world is doing.
///
/// # Errors
///
/// Fails if the agent's time zone is unknown, or if the store cannot be read.
pub async fn status(
    store: &dyn Store,
    agent: &AgentConfig,
    settings: &WorldSettings,
    now: Timestamp,
) -> Result<Status, WorldError> {
    let schedule = schedule(agent, settings)?;
    let state = stored::read::<State>(store, &agent.id).await?.value;
    let meter = stored::read::<Meter>(store, &agent.id).await?.value;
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
        summary: state.summary(&schedule.zone),
    })
}

/// Stops an agent's world until it is resumed, even inside a window.
///
/// A running world notices the pause at the next [`Worlds::poke`](crate::Worlds::poke).
///
/// # Errors
///
/// Fails if the store cannot be read or written.
pub async fn pause(store: &dyn Store, agent: &AgentId) -> Result<(), StoreError> {
    set_override(store, agent, ManualOverride::Paused).await
}

/// Ends a [`pause`], so that the world follows its windows again.
///
/// # Errors
///
/// Fails if the store cannot be read or written.
pub async fn unpause(store: &dyn Store, agent: &AgentId) -> Result<(), StoreError> {
    set_override(store, agent, ManualOverride::None).await
}

/// Starts an agent's world now, outside a window too, and ends a halt. When the current or next window closes, the
/// windows apply again.
///
/// # Errors
///
/// Fails if the agent's time zone is unknown, or if the store cannot be read or written.
pub async fn resume(
    store: &dyn Store,
    agent: &AgentConfig,
    settings: &WorldSettings,
    now: Timestamp,
) -> Result<(), WorldError> {
    let until = schedule(agent, settings)?.next(now).map_or(Timestamp::MAX, |period| period.end);
    lift_halt(store, &agent.id).await?;
    Ok(set_override(store, &agent.id, ManualOverride::ResumedUntil(until)).await?)
}

/// Ends a halt that the provider caused, if there is one.
pub(crate) async fn lift_halt(store: &dyn Store, agent: &AgentId) -> Result<(), StoreError> {
    let mut meter = stored::read::<Meter>(store, agent).await?;
    let mut batch = Batch::default();
    if meter.value.halt.take().is_some() {
        meter.write(&mut batch)?;
        store.commit(batch.into()).await?;
    }
    Ok(())
}

/// Combines the windows in `settings` with the agent's time zone.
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
    let stopped = |activity| Ok((activity, String::new()));
    let manual_override = stored::read(store, &agent.id).await?.value;
    let until = match (manual_override, schedule.next(now)) {
        (ManualOverride::Paused, _) => return stopped(Activity::Paused),
        (ManualOverride::ResumedUntil(until), _) if until > now => until,
        (_, Some(period)) if period.start <= now => period.end,
        (_, next) => return stopped(Activity::Closed { until: next.map(|period| period.start) }),
    };
    let meter = stored::read::<Meter>(store, &agent.id).await?.value;
    if let Some((until, reason)) = meter.halt
        && until > now
    {
        return stopped(Activity::Halted { until, reason });
    }
    match persona::description(&agent.workspace).await {
        Ok(description) => Ok((Activity::Running { until }, description)),
        Err(error) => stopped(Activity::Unwritten { reason: error.to_string() }),
    }
}

async fn set_override(
    store: &dyn Store,
    agent: &AgentId,
    manual_override: ManualOverride,
) -> Result<(), StoreError> {
    let mut document = stored::read(store, agent).await?;
    let mut batch = Batch::default();
    document.value = manual_override;
    document.write(&mut batch)?;
    store.commit(batch.into()).await.map(drop)
}
