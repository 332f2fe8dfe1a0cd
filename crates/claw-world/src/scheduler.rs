//! Starts and stops the beats of one world.

use std::{sync::Arc, time::Duration};

use claw_store::Lease;
use futures::future::OptionFuture;
use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{
    Activity, Beat, BeatOutcome, WorldError, beat, control, log,
    world::{World, later},
};

/// Seconds between checkpoints of the world's clock.
const CHECKPOINT_S: u32 = 60;
/// How often a node that does not run the world reads its state.
const FOLLOW_EVERY: Duration = Duration::from_secs(2);

/// The scheduler's state during a period in which beats run.
struct ActivePeriod {
    stop: CancellationToken,
    /// The beat that is running. There is at most one.
    beat: JoinSet<Beat>,
    next_beat: Timestamp,
    checkpoint: Timestamp,
}

struct Scheduler {
    world: Arc<World>,
    period: Option<ActivePeriod>,
    log: log::Writer,
    activity: Option<Activity>,
    /// When the log was last pruned.
    pruned: Option<Timestamp>,
}

/// Runs the world until [`World::end`] is cancelled, and then waits for its last beat.
pub(crate) async fn run(world: Arc<World>) {
    let mut scheduler = Scheduler {
        world: Arc::clone(&world),
        period: None,
        log: log::Writer::default(),
        activity: None,
        pruned: None,
    };
    let follow = async || {
        if let Ok(state) = world.state().await {
            world.publish_summary(&state);
        }
    };
    // While another node holds the lease and runs the world, this node's chats are still told of the agent's day.
    let mut lease = std::pin::pin!(world.engine.lease(Lease::named("world", &world.agent)));
    let _lease = loop {
        follow().await;
        tokio::select! {
            biased;
            lease = &mut lease => break lease,
            () = world.end.cancelled() => return world.withdraw_summary(),
            () = tokio::time::sleep(FOLLOW_EVERY) => {}
        }
    };
    while !world.end.is_cancelled() {
        let wake = scheduler.step().await.unwrap_or_else(|error| {
            tracing::error!(%error, "the world cannot go on, and is tried again at the next beat");
            (world.observer)(&world.agent, BeatOutcome::Failed);
            later(world.now(), world.settings.beat_s)
        });
        let clock = world.engine.clock();
        let running = scheduler.period.as_mut().map(|period| period.beat.join_next());
        tokio::select! {
            biased;
            () = world.end.cancelled() => {}
            Some(Some(beat)) = OptionFuture::from(running) => scheduler.record_ended(beat).await,
            () = world.poke.notified() => {}
            () = clock.sleep_until(wake) => {}
        }
    }
    scheduler.close().await;
    world.withdraw_summary();
}

impl Scheduler {
    /// Does what is due, and returns when to look again.
    async fn step(&mut self) -> Result<Timestamp, WorldError> {
        let world = Arc::clone(&self.world);
        let now = self.world.now();
        let agent = world.engine.agent(&world.agent)?;
        let (activity, description) =
            control::activity(world.engine.store(), &agent, &world.schedule, now).await?;
        self.log_activity(&activity);
        let Activity::Running { until } = activity else {
            self.close().await;
            return Ok(match activity {
                Activity::Closed { until: Some(until) } | Activity::Halted { until, .. } => until,
                Activity::Unwritten { .. } => later(now, world.settings.beat_s),
                _ => Timestamp::MAX,
            });
        };
        if self.pruned.is_none_or(|then| later(then, 86_400) <= now) {
            let pruning = log::prune(world.engine.store(), &world.agent).await?;
            world.engine.commit(pruning).await?;
            self.pruned = Some(now);
        }
        let period = match &mut self.period {
            Some(period) => period,
            empty => {
                world.record_start(now).await?;
                empty.insert(ActivePeriod {
                    stop: world.end.child_token(),
                    beat: JoinSet::new(),
                    next_beat: now,
                    checkpoint: now,
                })
            }
        };
        if later(period.checkpoint, CHECKPOINT_S) <= now {
            let previous = std::mem::replace(&mut period.checkpoint, now);
            world.checkpoint(previous, now).await?;
        }
        let is_due = period.next_beat <= now;
        if is_due {
            let on_schedule = later(period.next_beat, world.settings.beat_s);
            // Missed beats are skipped, and the schedule restarts from the present.
            period.next_beat =
                if on_schedule > now { on_schedule } else { later(now, world.settings.beat_s) };
        }
        let wake = period.next_beat.min(until).min(later(period.checkpoint, CHECKPOINT_S));
        if is_due && period.beat.is_empty() {
            period.beat.spawn(beat::run(world, description, period.stop.clone()));
        } else if is_due {
            self.record(Beat::new(now, BeatOutcome::SkippedOverlap, "")).await;
        }
        Ok(wake)
    }

    /// Stops the beats, and waits for the one that is running.
    async fn close(&mut self) {
        let Some(mut period) = self.period.take() else { return };
        period.stop.cancel();
        if let Some(beat) = period.beat.join_next().await {
            self.record_ended(beat).await;
        }
        if let Err(error) = self.world.checkpoint(period.checkpoint, self.world.now()).await {
            tracing::error!(%error, "the world's clock could not be stored");
        }
    }

    /// Records a beat whose task has ended. A task that panicked counts as a failed beat.
    async fn record_ended(&mut self, joined: Result<Beat, tokio::task::JoinError>) {
        let beat = joined.unwrap_or_else(|error| {
            Beat::new(self.world.now(), BeatOutcome::Failed, error.to_string())
        });
        self.record(beat).await;
    }

    /// Adds a beat to the log, and tells the observer.
    async fn record(&mut self, beat: Beat) {
        let world = &self.world;
        if beat.outcome == BeatOutcome::Failed {
            tracing::warn!(
                request = beat.request.map(tracing::field::display),
                "a beat failed: {}",
                beat.detail
            );
        }
        let outcome = beat.outcome;
        let written = async {
            let batch = self.log.add(&world.agent, world.engine.next_id(), beat)?;
            world.engine.commit(batch).await
        };
        if let Err(error) = written.await {
            tracing::error!(%error, "a beat could not be logged");
            self.log = log::Writer::default();
        }
        (world.observer)(&world.agent, outcome);
    }

    /// Logs the world's activity if it has changed.
    fn log_activity(&mut self, activity: &Activity) {
        let previous = self.activity.replace(activity.clone());
        if previous.as_ref() == Some(activity) {
            return;
        }
        match activity {
            Activity::Running { until } => tracing::info!(%until, "the world runs"),
            Activity::Halted { until, reason } => {
                tracing::warn!(%until, "beats rest, while people are still answered: {reason}")
            }
            Activity::Unwritten { reason } => tracing::warn!("no world is started: {reason}"),
            Activity::Closed { until } => {
                tracing::info!(until = until.map(tracing::field::display), "the world is closed")
            }
            Activity::Paused | Activity::Disabled => tracing::info!("the world is paused"),
        }
    }
}
