//! Counts a world's model calls, and spreads them over the day.
//!
//! Each call is counted in the store before it is made, so a restart never resets the count.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_llm::{Completion, Failure, Model, ModelError, ModelFacts, Request};
use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};

use crate::{beat::BeatContext, stored::Stored, window::Schedule};

/// The most calls that can be made without waiting.
const BURST: f64 = 20.0;

/// The stored count of one day's model calls. It works like a token bucket, whose content is the *credit*.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Meter {
    day: Option<Date>,
    calls: u32,
    /// The credit that was left after the last call, and the time of that call.
    credit: Option<(f64, Timestamp)>,
    /// In how many consecutive beats the provider has refused the key or the account.
    pub(crate) refusals: u32,
    /// No call is made before this time, for this reason.
    pub(crate) halt: Option<(Timestamp, String)>,
}

/// Wraps a model so that every call, successful or not, is counted.
pub(crate) struct Metered {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) context: Arc<BeatContext>,
}

impl Stored for Meter {
    const NAME: &str = "meter";
}

impl Meter {
    pub(crate) fn calls_on(&self, day: Date) -> u32 {
        if self.day == Some(day) { self.calls } else { 0 }
    }

    /// Returns how many calls could be made at once.
    ///
    /// The credit refills at a rate that spreads the day's remaining calls over its remaining windows.
    pub(crate) fn credit(&self, schedule: &Schedule, per_day: u32, now: Timestamp) -> f64 {
        let today = schedule.today(now);
        let left = f64::from(per_day.saturating_sub(self.calls_on(today)));
        let Some((credit, then)) = self.credit.filter(|_| self.day == Some(today)) else {
            return left.min(BURST);
        };
        let open_then = schedule.seconds_left(then);
        let open_now = schedule.seconds_left(now);
        // Outside the windows, as after a manual resume, the remaining calls are spread over 24 hours.
        let share = if open_then > open_now {
            1.0 - open_now / open_then
        } else {
            now.duration_since(then).as_secs_f64().max(0.0) / 86_400.0
        };
        (credit + (left - credit).max(0.0) * share).min(left).min(BURST)
    }

    /// Counts one call if there is credit for it, and returns whether there was.
    pub(crate) fn take(&mut self, schedule: &Schedule, per_day: u32, now: Timestamp) -> bool {
        let credit = self.credit(schedule, per_day, now);
        let day = schedule.today(now);
        if credit >= 1.0 {
            self.calls = self.calls_on(day) + 1;
            self.day = Some(day);
            self.credit = Some((credit - 1.0, now));
            return true;
        }
        false
    }
}

#[async_trait]
impl Model for Metered {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn facts(&self) -> ModelFacts {
        self.model.facts()
    }

    fn timeout(&self) -> Option<Duration> {
        self.model.timeout()
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        self.context.take_call().await.map_err(|why| ModelError::new(Failure::Quota, why))?;
        let result = self.model.complete(request).await;
        self.context.record_call(result.as_ref());
        result
    }
}

#[cfg(test)]
mod tests {
    use jiff::{ToSpan as _, tz::TimeZone};

    use super::*;

    #[test]
    fn a_greedy_world_spreads_its_calls_over_all_windows() {
        let schedule = Schedule {
            windows: ["08:00-10:00", "20:00-22:00"].map(|window| window.parse().unwrap()).into(),
            zone: TimeZone::UTC,
        };
        let mut meter = Meter::default();
        let midnight = "2027-01-04T00:00Z".parse::<Timestamp>().unwrap();
        let mut hour = |hour: i64| {
            (0..3600)
                .filter(|second| {
                    meter.take(&schedule, 420, midnight + (hour * 3600 + second).seconds())
                })
                .count()
        };
        let calls = [8, 9, 20, 21, 32].map(&mut hour);
        assert!(calls[..4].iter().sum::<usize>() <= 420, "{calls:?}");
        assert!(
            calls.iter().zip([120, 100, 100, 100, 120]).all(|(made, due)| made.abs_diff(due) <= 20),
            "{calls:?}"
        );
    }
}
