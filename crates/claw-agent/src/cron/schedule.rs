//! When a job is due.

use std::time::Duration;

use croner::parser::{CronParser, Seconds};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::clock::later;

/// The shortest interval, which is also the shortest that cron fields can give.
const MIN_INTERVAL: Duration = Duration::from_secs(60);

/// When a job is due.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum When {
    /// Once, after this long.
    In(Duration),
    /// Once, at an ISO 8601 time. Without an offset it is in the job's time zone.
    At(String),
    /// Whenever these five cron fields match.
    Expr(String),
    /// Again and again, each time after this long. It must be whole seconds, and at least a minute.
    Every(Duration),
}

impl When {
    /// Returns when a job that is made at `now` is first due. The error is for whoever made the job.
    pub(super) fn first_time(&self, zone: &TimeZone, now: Timestamp) -> Result<Timestamp, String> {
        let time = match self {
            Self::Every(interval) if *interval < MIN_INTERVAL || interval.subsec_nanos() > 0 => {
                return Err("an interval must be whole seconds, and at least 60 of them".into());
            }
            Self::In(delay) | Self::Every(delay) => later(now, *delay),
            Self::At(text) => {
                let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
                let time = text.parse().ok().or_else(local);
                time.ok_or_else(|| format!("`{text}` is not a time like 2027-01-04T08:30"))?
            }
            Self::Expr(expr) => occurrence(expr, zone, now)?,
        };
        if time < now || time == Timestamp::MAX {
            let now = zone.to_datetime(now).strftime("%Y-%m-%dT%H:%M");
            return Err(format!("that time is past or too far off; it is now {now}"));
        }
        Ok(time)
    }
}

/// Returns the first time after `after` that lies a whole number of intervals from `known`, before or after it.
pub(super) fn next_in_step(known: Timestamp, interval_s: u64, after: Timestamp) -> Timestamp {
    let interval_ms = i128::from(interval_s.max(1)) * 1000;
    let since_last = after.duration_since(known).as_millis().rem_euclid(interval_ms);
    later(after, Duration::from_millis((interval_ms - since_last).try_into().unwrap_or(u64::MAX)))
}

/// Returns the first time after `after` that matches `expr`.
///
/// A time that the clocks pass twice occurs once. A time that they skip occurs when they have jumped.
pub(super) fn occurrence(
    expr: &str,
    zone: &TimeZone,
    after: Timestamp,
) -> Result<Timestamp, String> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).build();
    let cron = parser.parse(expr).map_err(|error| {
        format!("`{expr}` is not five cron fields, such as `30 8 * * *`: {error}")
    })?;
    let after = Timestamp::from_second(after.as_second()).map_err(|error| error.to_string())?;
    let next = cron.find_next_occurrence(&after.to_zoned_datetime(zone.clone()), false);
    next.map(|next| next.timestamp()).map_err(|_| format!("`{expr}` never occurs"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(expr: &str, zone: &str, after: &str) -> String {
        occurrence(expr, &TimeZone::get(zone).unwrap(), after.parse().unwrap()).unwrap().to_string()
    }

    #[test]
    fn a_job_keeps_to_its_own_zone_and_its_changes_of_clock() {
        assert_eq!(
            next("30 8 * * *", "Asia/Shanghai", "2027-01-04T00:00:00Z"),
            "2027-01-04T00:30:00Z"
        );
        assert_eq!(
            next("30 1 * * *", "America/New_York", "2027-11-07T04:00:00Z"),
            "2027-11-07T05:30:00Z"
        );
        for after in ["2027-11-07T05:30:00.004Z", "2027-11-07T06:10:00Z"] {
            assert_eq!(next("30 1 * * *", "America/New_York", after), "2027-11-08T06:30:00Z");
        }
        assert_eq!(
            next("30 2 * * *", "America/New_York", "2027-03-14T05:00:00Z"),
            "2027-03-14T07:00:00Z"
        );
    }

    #[test]
    fn what_is_no_schedule_is_refused() {
        for expr in ["", "daily", "* * * * * *", "61 * * * *", "0 0 30 2 *"] {
            assert!(occurrence(expr, &TimeZone::UTC, Timestamp::UNIX_EPOCH).is_err(), "{expr}");
        }
    }
}
