//! Reads the durations and times that flags take.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp, civil::DateTime, tz::TimeZone};

/// Parses a duration. A day is 24 hours. Months and years have no fixed length, and are refused.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<Span>().ok();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    signed.and_then(|signed| signed.try_into().ok()).ok_or("write it like 90s, 1h30m or 2d")
}

/// Parses the value of `--since`: how long ago, or a time. One without an offset is in the system's zone.
pub(crate) fn since(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || Timestamp::now().checked_sub(duration(text).ok()?).ok();
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = ago().or_else(|| text.parse().ok()).or_else(local);
    time.ok_or("write it like 30m, 2d, 2027-01-04 or 2027-01-04T08:30")
}
