//! Figures for each hour, which the console draws. They are counted in memory and added to the store now and then.

use std::{collections::BTreeMap, mem, sync::Mutex};

use claw_agent::Report;
use claw_store::{Batch, Outcome, Store, StoreError};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::Offset};
use serde::Serialize;

use crate::lock;

/// The counts that are not in the store yet, by hour and figure.
#[derive(Default)]
pub(crate) struct HourlyStats(Mutex<BTreeMap<(Timestamp, Figure), u64>>);

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Figure {
    Outcome(&'static str),
    /// Counts the replies that took at most this many milliseconds, and fit no smaller bucket.
    Latency(u64),
    Tokens,
}

/// One hour's figures, as the API shows them.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Hour {
    at: Timestamp,
    outcomes: BTreeMap<String, u64>,
    tokens: u64,
    median_ms: Option<u64>,
    p95_ms: Option<u64>,
}

impl HourlyStats {
    pub(crate) fn count(&self, report: &Report<'_>, now: Timestamp) {
        let add =
            |figure, amount| *lock(&self.0).entry((hour_of(now), figure)).or_default() += amount;
        match report {
            Report::Settled(settled, elapsed) => {
                add(Figure::Outcome(settled.verdict.outcome.as_str()), 1);
                if settled.verdict.outcome == Outcome::Replied {
                    add(Figure::Latency(latency_bucket(elapsed.as_millis() as u64)), 1);
                }
            }
            Report::Model(_, attempt) => {
                if let Some(used) = attempt.result.ok().and_then(|answer| answer.usage) {
                    add(
                        Figure::Tokens,
                        used.input.saturating_add(used.output).min(u32::MAX.into()),
                    );
                }
            }
            _ => {}
        }
    }

    /// Adds what has been counted to the store. If that fails, it is kept for the next time.
    pub(crate) async fn save(&self, store: &dyn Store) -> Result<(), StoreError> {
        let counts = mem::take(&mut *lock(&self.0));
        let mut batch = Batch::default();
        if counts.is_empty() {
            return Ok(());
        }
        for ((hour, figure), count) in &counts {
            let (day, prefix) = counter_location(*hour);
            batch.count(day, prefix + &figure.key(), *count);
        }
        store.commit(batch.into()).await.map(drop).inspect_err(|_| {
            let mut newer = lock(&self.0);
            for (key, count) in counts {
                *newer.entry(key).or_default() += count;
            }
        })
    }

    /// Returns the 24 hours up to `now`, oldest first.
    pub(crate) async fn last_day(
        &self,
        store: &dyn Store,
        now: Timestamp,
    ) -> Result<Vec<Hour>, StoreError> {
        self.save(store).await?;
        let mut hours = Vec::new();
        for ago in (0..24).rev() {
            let at = hour_of(now).checked_sub(SignedDuration::from_hours(ago)).unwrap_or(now);
            let (day, prefix) = counter_location(at);
            let mut hour = Hour { at, ..Hour::default() };
            let mut latencies = BTreeMap::new();
            for (key, count) in store.counters(day, &prefix).await? {
                match key.strip_prefix(&prefix).and_then(|key| key.split_once(':')) {
                    Some(("outcome", name)) => _ = hour.outcomes.insert(name.into(), count),
                    Some(("ms", bucket)) => {
                        latencies.extend(bucket.parse().map(|ms: u64| (ms, count)))
                    }
                    Some(("tokens", _)) => hour.tokens = count,
                    _ => {}
                }
            }
            hour.median_ms = percentile(&latencies, 50);
            hour.p95_ms = percentile(&latencies, 95);
            hours.push(hour);
        }
        Ok(hours)
    }
}

impl Figure {
    fn key(self) -> String {
        match self {
            Self::Outcome(name) => format!("outcome:{name}"),
            Self::Latency(bucket) => format!("ms:{bucket}"),
            Self::Tokens => "tokens:all".into(),
        }
    }
}

fn hour_of(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() / 3600 * 3600).unwrap_or(time)
}

/// Returns the day that an hour's counters are stored under, and the prefix of their keys.
fn counter_location(hour: Timestamp) -> (Date, String) {
    let time = Offset::UTC.to_datetime(hour);
    (time.date(), format!("hour:{:02}:", time.hour()))
}

/// Returns the upper bound of the bucket for `ms`: it is rounded up to one significant digit, and to at least 10.
fn latency_bucket(ms: u64) -> u64 {
    let ms = ms.clamp(10, u32::MAX.into());
    ms.next_multiple_of(10_u64.pow(ms.ilog10()))
}

fn percentile(counts: &BTreeMap<u64, u64>, percent: u64) -> Option<u64> {
    let wanted = (counts.values().sum::<u64>() * percent).div_ceil(100);
    let mut seen = 0;
    counts.iter().find_map(|(bucket, count)| {
        seen += count;
        (seen >= wanted).then_some(*bucket)
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use claw_store::{Id, Settled, SqlStore};

    use super::*;

    #[tokio::test]
    async fn figures_outlast_the_process_and_stay_in_their_hour() {
        let store = SqlStore::in_memory().unwrap();
        let hours = HourlyStats::default();
        let replied = Settled { id: Id::default(), verdict: Outcome::Replied.into() };
        for ms in [120, 180, 950, 4100] {
            let report = Report::Settled(&replied, Duration::from_millis(ms));
            hours.count(&report, "2027-01-04T23:59:00Z".parse().unwrap());
        }
        hours.save(&store).await.unwrap();
        let day = HourlyStats::default()
            .last_day(&store, "2027-01-05T00:01:00Z".parse().unwrap())
            .await
            .unwrap();
        let [.., before, now] = &day[..] else { panic!() };
        assert_eq!(
            (before.outcomes["replied"], before.median_ms, before.p95_ms),
            (4, Some(200), Some(5000))
        );
        assert_eq!((day.len(), now.outcomes.len(), now.median_ms), (24, 0, None));
    }
}
