//! Daily time windows, and the periods of real time that they cover.

use std::{fmt, ops::Range, str::FromStr};

use jiff::{
    Timestamp, ToSpan as _,
    civil::{Date, Time},
    tz::TimeZone,
};
use serde::{Deserialize, Serialize};

/// A part of each day, written `HH:MM-HH:MM`. If the end is not after the start, the window ends on the next day.
///
/// ```
/// use claw_world::Window;
///
/// let night: Window = "22:00-2:00".parse()?;
/// assert_eq!(night.to_string(), "22:00-02:00");
/// # Ok::<(), claw_world::BadWindow>(())
/// ```
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct Window {
    start: Time,
    end: Time,
}

/// Text that is not a [`Window`].
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("`{0}` is not a window such as 14:00-18:00; for the whole day, write 00:00-24:00")]
pub struct BadWindow(String);

/// An agent's windows in its time zone.
#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    pub(crate) windows: Vec<Window>,
    pub(crate) zone: TimeZone,
}

impl Window {
    pub(crate) const AFTERNOON: Self =
        Self { start: Time::constant(14, 0, 0, 0), end: Time::constant(18, 0, 0, 0) };

    /// Returns the period that the window covers when it starts on `day`.
    ///
    /// When the clocks change, a skipped time is moved forward by the length of the jump, and a repeated time means
    /// its first occurrence.
    fn on(self, day: Date, zone: &TimeZone) -> Option<Range<Timestamp>> {
        let last_day = if self.end > self.start { day } else { day.tomorrow().ok()? };
        let start = zone.to_timestamp(day.to_datetime(self.start)).ok()?;
        let end = zone.to_timestamp(last_day.to_datetime(self.end)).ok()?;
        Some(start..end)
    }
}

impl FromStr for Window {
    type Err = BadWindow;

    fn from_str(text: &str) -> Result<Self, BadWindow> {
        let time = |text: &str| {
            let (hour, minute) =
                text.trim().split_once(':').filter(|(_, minute)| minute.len() == 2)?;
            Time::new(hour.parse().ok()?, minute.parse().ok()?, 0, 0).ok()
        };
        let window =
            text.split_once('-').and_then(|(start, end)| match (time(start)?, end.trim()) {
                (start, "24:00") => Some(Self { start, end: Time::MIN }),
                (start, end) => {
                    time(end).filter(|end| *end != start).map(|end| Self { start, end })
                }
            });
        window.ok_or_else(|| BadWindow(text.into()))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = if self.end == Time::MIN {
            "24:00".into()
        } else {
            self.end.strftime("%H:%M").to_string()
        };
        write!(f, "{}-{end}", self.start.strftime("%H:%M"))
    }
}

impl TryFrom<String> for Window {
    type Error = BadWindow;

    fn try_from(text: String) -> Result<Self, BadWindow> {
        text.parse()
    }
}

impl From<Window> for String {
    fn from(window: Window) -> Self {
        window.to_string()
    }
}

impl Schedule {
    /// Returns the period that is open at `now`, or else the next one.
    pub(crate) fn next(&self, now: Timestamp) -> Option<Range<Timestamp>> {
        self.periods(now).into_iter().find(|period| period.end > now)
    }

    /// Returns how many seconds of today's windows are still to come.
    pub(crate) fn seconds_left(&self, now: Timestamp) -> f64 {
        let midnight = self
            .today(now)
            .tomorrow()
            .and_then(|day| self.zone.to_timestamp(day.into()))
            .unwrap_or(now);
        let left = |period: &Range<Timestamp>| {
            period.end.min(midnight).duration_since(period.start.max(now)).as_secs_f64().max(0.0)
        };
        self.periods(now).iter().map(left).sum()
    }

    pub(crate) fn today(&self, now: Timestamp) -> Date {
        self.zone.to_datetime(now).date()
    }

    /// Returns the open periods from yesterday to the day after tomorrow, in order. Periods that touch are joined.
    fn periods(&self, now: Timestamp) -> Vec<Range<Timestamp>> {
        let days = (-1..=2).filter_map(|offset| self.today(now).checked_add(offset.days()).ok());
        let mut all: Vec<_> = days
            .flat_map(|day| {
                self.windows.iter().filter_map(move |window| window.on(day, &self.zone))
            })
            .collect();
        all.retain(|period| !period.is_empty());
        all.sort_by_key(|period| period.start);
        all.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(windows: &[&str], now: &str, next: &str, hours_left: f64) {
        let windows = windows.iter().map(|window| window.parse().unwrap()).collect();
        let schedule = Schedule { windows, zone: TimeZone::get("America/New_York").unwrap() };
        let now = now.parse().unwrap();
        let period = schedule.next(now).unwrap();
        assert_eq!(
            format!("{} {}", period.start.strftime("%dT%H"), period.end.strftime("%dT%H")),
            next
        );
        assert_eq!(schedule.seconds_left(now) / 3600.0, hours_left);
    }

    #[test]
    fn windows_may_be_several_overlap_and_run_overnight() {
        check(&["14:00-18:00", "9:00-10:00"], "2027-01-04T15:00Z", "04T19 04T23", 4.0);
        check(&["14:00-18:00", "17:00-19:00"], "2027-01-04T20:00Z", "04T19 05T00", 4.0);
        check(&["22:00-02:00"], "2027-01-04T06:00Z", "04T03 04T07", 3.0);
        check(&["22:00-02:00"], "2027-01-04T07:00Z", "05T03 05T07", 2.0);
    }

    #[test]
    fn a_window_follows_the_clocks_when_they_change() {
        check(&["00:00-04:00"], "2027-03-14T05:00Z", "14T05 14T08", 3.0);
        check(&["00:00-04:00"], "2027-11-07T04:00Z", "07T04 07T09", 5.0);
    }

    #[test]
    fn only_a_window_is_read_as_one() {
        for text in
            ["", "14:00", "14-18", "14:00-14:00", "25:00-26:00", "14:0-18:00", "24:00-02:00"]
        {
            assert!(text.parse::<Window>().is_err(), "{text}");
        }
        assert_eq!("0:00 - 24:00".parse::<Window>().unwrap().to_string(), "00:00-24:00");
    }
}
