//! Counts and paces the world's model calls. Each is stored before it is made, so no restart gives one back.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_llm::{Completion, Failure, Model, ModelError, ModelFacts, Request};
use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};

use crate::{beat::Pulse, stored::Stored, window::Schedule};

/// The most calls that can be made without waiting.
const BURST: f64 = 20.0;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Meter {
    day: Option<Date>,
    calls: u32,
    /// How many calls could be made at once when the last was made, and when that was.
    credit: Option<(f64, Timestamp)>,
    /// How many beats in a row the provider has refused the key or the account.
    pub(crate) refusals: u32,
    /// No call is made before this time, for this reason.
    pub(crate) halt: Option<(Timestamp, String)>,
}

/// A model whose every try is counted.
pub(crate) struct Metered {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) pulse: Arc<Pulse>,
}

impl Stored for Meter {
    const NAME: &str = "meter";
}

impl Meter {
    pub(crate) fn calls_on(&self, day: Date) -> u32 {
        if self.day == Some(day) { self.calls } else { 0 }
    }

    /// Returns how many calls could be made at once. Credit comes back at the rate that makes the rest of the day's
    /// calls last through the rest of its windows.
    pub(crate) fn credit(&self, schedule: &Schedule, per_day: u32, now: Timestamp) -> f64 {
        let left = f64::from(per_day.saturating_sub(self.calls_on(schedule.today(now))));
        let Some((credit, then)) = self.credit.filter(|_| self.day == Some(schedule.today(now)))
        else {
            return left.min(BURST);
        };
        let (open_then, open_now) = (schedule.seconds_left(then), schedule.seconds_left(now));
        // Outside the windows, as after a resume by hand, the rest of the calls are spread over a day.
        let share = if open_then > open_now {
            1.0 - open_now / open_then
        } else {
            now.duration_since(then).as_secs_f64().max(0.0) / 86_400.0
        };
        (credit + (left - credit).max(0.0) * share).min(left).min(BURST)
    }

    /// Counts one call, unless there is no credit for it.
    pub(crate) fn take(&mut self, schedule: &Schedule, per_day: u32, now: Timestamp) -> bool {
        let (credit, day) = (self.credit(schedule, per_day, now), schedule.today(now));
        if credit >= 1.0 {
            (self.calls, self.day, self.credit) =
                (self.calls_on(day) + 1, Some(day), Some((credit - 1.0, now)));
        }
        credit >= 1.0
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
        self.pulse.take_call().await.map_err(|why| ModelError::new(Failure::Quota, why))?;
        let result = self.model.complete(request).await;
        self.pulse.called(result.as_ref());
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
            windows: ["08:00-10:00", "20:00-22:00"].map(|it| it.parse().unwrap()).into(),
            zone: TimeZone::UTC,
        };
        let (mut meter, midnight) =
            (Meter::default(), "2027-01-04T00:00Z".parse::<Timestamp>().unwrap());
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
