//! The time of day.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// Tells the engine the time. By default it is the system's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    /// The time at which the clock started, and Tokio's instant then. This is `None` for the system's clock.
    origin: Option<(Timestamp, Instant)>,
}

impl Clock {
    /// Returns a clock that starts at `time` and follows Tokio's clock. Pausing Tokio's clock pauses it too.
    pub fn starting_at(time: Timestamp) -> Self {
        Self { origin: Some((time, Instant::now())) }
    }

    /// Returns the time.
    pub fn now(&self) -> Timestamp {
        self.origin.map_or_else(Timestamp::now, |(time, instant)| later(time, instant.elapsed()))
    }

    /// Waits until `time`. It checks the time at least once a minute, because the system's clock can jump.
    pub async fn sleep_until(&self, time: Timestamp) {
        while let Ok(left) = Duration::try_from(time.duration_since(self.now()))
            && !left.is_zero()
        {
            tokio::time::sleep(left.min(Duration::from_secs(60))).await;
        }
    }
}

/// Adds `by` to `time`, stopping at the greatest time.
pub(crate) fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

/// Subtracts `by` from `time`, stopping at the least time.
pub(crate) fn earlier(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}

/// Returns how long before `now` the time `then` was, or zero if it is later.
pub(crate) fn since(then: Timestamp, now: Timestamp) -> Duration {
    Duration::try_from(now.duration_since(then)).unwrap_or_default()
}
