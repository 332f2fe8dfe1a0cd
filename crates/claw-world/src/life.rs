//! One agent's life under one config: the scheduler that starts and stops its beats, and its clock.

use std::{sync::Arc, time::Duration};

use claw_agent::{AgentError, Handle};
use claw_protocol::{AgentId, MessageId};
use claw_store::{Batch, Lease, StoreError};
use jiff::Timestamp;
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    Activity, Beat, BeatOutcome, WorldError, WorldSettings, beat, control, log,
    meter::Meter,
    state::{State, WorldClock},
    stored,
    window::Schedule,
    worlds::Observer,
};

/// Seconds between checkpoints of the clock.
const CHECKPOINT_S: u32 = 60;
/// A gap of more than this many seconds in the clock is told to the agent.
const ABSENCE_S: u32 = 300;
const FOLLOW_EVERY: Duration = Duration::from_secs(2);
/// How many happenings a chat's turn is told of.
const TOLD: usize = 5;

pub(crate) struct Life {
    pub(crate) engine: Handle,
    pub(crate) agent: AgentId,
    pub(crate) settings: WorldSettings,
    pub(crate) schedule: Schedule,
    pub(crate) observer: Observer,
    /// Makes the scheduler look again at whether to run.
    pub(crate) poke: Notify,
    /// Ends this generation. From then on it changes nothing in the world.
    pub(crate) end: CancellationToken,
}

/// The part of a life that exists only while beats come.
struct Stretch {
    stop: CancellationToken,
    /// Holds at most one.
    beat: JoinSet<Beat>,
    next_beat: Timestamp,
    checkpoint: Timestamp,
}

struct Scheduler {
    life: Arc<Life>,
    stretch: Option<Stretch>,
    log: log::Writer,
    activity: Option<Activity>,
    /// When the log was last pruned.
    pruned: Option<Timestamp>,
}

/// Runs until [`Life::end`], and returns only when the last beat has.
pub(crate) async fn run(life: Arc<Life>) {
    let mut scheduler = Scheduler {
        life: Arc::clone(&life),
        stretch: None,
        log: log::Writer::default(),
        activity: None,
        pruned: None,
    };
    let follow = async || {
        if let Ok(state) = life.state().await {
            life.tell_chats(&state);
        }
    };
    // While another node runs the world, this one's chats still hear of its day.
    let mut lease = std::pin::pin!(life.engine.lease(Lease::named("world", &life.agent)));
    let _lease = loop {
        follow().await;
        tokio::select! {
            biased;
            lease = &mut lease => break lease,
            () = life.end.cancelled() => return life.engine.set_day(&life.agent, None),
            () = tokio::time::sleep(FOLLOW_EVERY) => {}
        }
    };
    while !life.end.is_cancelled() {
        let wake = scheduler.step().await.unwrap_or_else(|error| {
            tracing::error!(%error, "the world cannot go on, and is tried again at the next beat");
            (life.observer)(&life.agent, BeatOutcome::Failed);
            later(life.now(), life.settings.beat_s)
        });
        let (clock, running) = (
            life.engine.clock(),
            scheduler.stretch.as_mut().map(|stretch| stretch.beat.join_next()),
        );
        tokio::select! {
            biased;
            () = life.end.cancelled() => {}
            Some(Some(beat)) = futures::future::OptionFuture::from(running) => scheduler.ended(beat).await,
            () = life.poke.notified() => {}
            () = clock.sleep_until(wake) => {}
        }
    }
    scheduler.close().await;
    life.engine.set_day(&life.agent, None);
}

impl Scheduler {
    /// Does what is due, and returns when to look again.
    async fn step(&mut self) -> Result<Timestamp, WorldError> {
        let (life, now) = (Arc::clone(&self.life), self.life.now());
        let (activity, description) = control::activity(
            life.engine.store(),
            &life.engine.agent(&life.agent)?,
            &life.schedule,
            now,
        )
        .await?;
        self.announce(&activity);
        let Activity::Running { until } = activity else {
            self.close().await;
            return Ok(match activity {
                Activity::Closed { until: Some(until) } | Activity::Halted { until, .. } => until,
                Activity::Unwritten { .. } => later(now, life.settings.beat_s),
                _ => Timestamp::MAX,
            });
        };
        if self.pruned.is_none_or(|then| later(then, 86_400) <= now) {
            life.engine.commit(log::prune(life.engine.store(), &life.agent).await?).await?;
            self.pruned = Some(now);
        }
        let stretch = match &mut self.stretch {
            Some(stretch) => stretch,
            empty => {
                life.wake(now).await?;
                empty.insert(Stretch {
                    stop: life.end.child_token(),
                    beat: JoinSet::new(),
                    next_beat: now,
                    checkpoint: now,
                })
            }
        };
        if later(stretch.checkpoint, CHECKPOINT_S) <= now {
            life.checkpoint(std::mem::replace(&mut stretch.checkpoint, now), now).await?;
        }
        let is_due = stretch.next_beat <= now;
        if is_due {
            // Beats that were missed are not made up for.
            stretch.next_beat = Some(later(stretch.next_beat, life.settings.beat_s))
                .filter(|next| *next > now)
                .unwrap_or(later(now, life.settings.beat_s));
        }
        let wake = stretch.next_beat.min(until).min(later(stretch.checkpoint, CHECKPOINT_S));
        if is_due && stretch.beat.is_empty() {
            stretch.beat.spawn(beat::run(life, description, stretch.stop.clone()));
        } else if is_due {
            self.record(Beat::free(now, BeatOutcome::SkippedOverlap, "")).await;
        }
        Ok(wake)
    }

    /// Stops the beats, and waits for the one that is running.
    async fn close(&mut self) {
        let Some(mut stretch) = self.stretch.take() else { return };
        stretch.stop.cancel();
        if let Some(beat) = stretch.beat.join_next().await {
            self.ended(beat).await;
        }
        if let Err(error) = self.life.checkpoint(stretch.checkpoint, self.life.now()).await {
            tracing::error!(%error, "the world's clock could not be stored");
        }
    }

    async fn ended(&mut self, beat: Result<Beat, tokio::task::JoinError>) {
        self.record(beat.unwrap_or_else(|error| {
            Beat::free(self.life.now(), BeatOutcome::Failed, error.to_string())
        }))
        .await;
    }

    async fn record(&mut self, beat: Beat) {
        let life = &self.life;
        if beat.outcome == BeatOutcome::Failed {
            tracing::warn!(
                request = beat.request.map(tracing::field::display),
                "a beat failed: {}",
                beat.detail
            );
        }
        let outcome = beat.outcome;
        let written = async {
            life.engine.commit(self.log.add(&life.agent, life.engine.next_id(), beat)?).await
        };
        if let Err(error) = written.await {
            tracing::error!(%error, "a beat could not be logged");
            self.log = log::Writer::default();
        }
        (life.observer)(&life.agent, outcome);
    }

    fn announce(&mut self, activity: &Activity) {
        match self.activity.replace(activity.clone()) {
            Some(before) if before == *activity => {}
            _ => match activity {
                Activity::Running { until } => tracing::info!(%until, "the world runs"),
                Activity::Halted { until, reason } => {
                    tracing::warn!(%until, "beats rest, while people are still answered: {reason}")
                }
                Activity::Unwritten { reason } => tracing::warn!("no world is started: {reason}"),
                Activity::Closed { until } => tracing::info!(
                    until = until.map(tracing::field::display),
                    "the world is closed"
                ),
                Activity::Paused | Activity::Disabled => tracing::info!("the world is paused"),
            },
        }
    }
}

impl Life {
    pub(crate) fn now(&self) -> Timestamp {
        self.engine.clock().now()
    }

    pub(crate) async fn state(&self) -> Result<State, StoreError> {
        Ok(stored::read(self.engine.store(), &self.agent).await?.value)
    }

    pub(crate) async fn meter(&self) -> Result<Meter, StoreError> {
        Ok(stored::read(self.engine.store(), &self.agent).await?.value)
    }

    /// The one way in which the world's state changes.
    pub(crate) async fn change<R>(
        &self,
        change: impl Fn(&mut State, &mut Batch) -> Result<R, WorldError>,
    ) -> Result<R, WorldError> {
        let fenced = |state: &mut State, batch: &mut Batch| match self.end.is_cancelled() {
            true => {
                Err(WorldError::from(AgentError::Unusable("this world has been replaced".into())))
            }
            false => Ok((change(state, batch)?, state.clone())),
        };
        let (result, state) = stored::update(&self.engine, &self.agent, fenced).await?;
        self.tell_chats(&state);
        Ok(result)
    }

    pub(crate) async fn is_waiting(&self, state: &State) -> Result<bool, StoreError> {
        match state.wait.as_ref().filter(|wait| wait.until > self.now()) {
            Some(wait) => Ok(self.last_messages().await? == wait.heard),
            None => Ok(false),
        }
    }

    pub(crate) async fn last_messages(&self) -> Result<Vec<Option<MessageId>>, StoreError> {
        futures::future::try_join_all(
            self.settings.speak_to.iter().map(|chat| self.engine.store().last_message(chat)),
        )
        .await
    }

    fn tell_chats(&self, state: &State) {
        self.engine.set_day(&self.agent, Some(state.summary(&self.schedule.zone, TOLD)));
    }

    /// Turns the time since the last checkpoint into one notice.
    async fn wake(&self, now: Timestamp) -> Result<(), WorldError> {
        let clock: WorldClock = stored::read(self.engine.store(), &self.agent).await?.value;
        if let Some(then) = clock.checkpoint.filter(|then| later(*then, ABSENCE_S) < now) {
            let notice = format!(
                "Time has passed without you since {}.",
                self.schedule.zone.to_datetime(then).strftime("%Y-%m-%d %H:%M")
            );
            let keep_first = |state: &mut State, _: &mut Batch| {
                state.notice.get_or_insert_with(|| notice.clone());
                Ok(())
            };
            self.change(keep_first).await?;
        }
        Ok(self.checkpoint(now, now).await?)
    }

    async fn checkpoint(&self, since: Timestamp, now: Timestamp) -> Result<(), StoreError> {
        let lived = now
            .as_second()
            .saturating_sub(since.as_second())
            .clamp(0, ABSENCE_S.into())
            .unsigned_abs();
        let advance = |clock: &mut WorldClock, _: &mut Batch| {
            *clock = WorldClock { lived_s: clock.lived_s + lived, checkpoint: Some(now) };
            Ok(())
        };
        stored::update(&self.engine, &self.agent, advance).await
    }
}

pub(crate) fn later(time: Timestamp, seconds: u32) -> Timestamp {
    time.checked_add(Duration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX)
}
