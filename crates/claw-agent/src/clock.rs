//! The time of day.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// Tells the engine the time. By default it is the system's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    origin: Option<(Timestamp, Instant)>,
}

impl Clock {
    /// A clock that reads `time` now and then follows Tokio's, so that pausing that one pauses this.
    pub fn starting_at(time: Timestamp) -> Self {
        Self { origin: Some((time, Instant::now())) }
    }

    /// Returns the time.
    pub fn now(&self) -> Timestamp {
        self.origin.map_or_else(Timestamp::now, |(time, instant)| later(time, instant.elapsed()))
    }

    /// Waits until `time`. It looks again every minute, since the system's clock can jump.
    pub async fn sleep_until(&self, time: Timestamp) {
        while let Ok(left) = Duration::try_from(time.duration_since(self.now()))
            && !left.is_zero()
        {
            tokio::time::sleep(left.min(Duration::from_secs(60))).await;
        }
    }
}

pub(crate) fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

pub(crate) fn earlier(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}
