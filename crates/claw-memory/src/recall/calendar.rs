//! The days that a scope's memories span, numbered from the first.

use jiff::{Timestamp, civil::Date, tz::Offset};

use super::periods::Period;

const MICROS_PER_DAY: i64 = 86_400_000_000;
const EPOCH: Date = Date::constant(1970, 1, 1);
/// Days from 1900 to 2100. A memory from outside them counts as from the nearest end, which keeps the tables small.
const DAY_RANGE: (i64, i64) = (-25_567, 47_482);
/// How many days around a period are still near it.
const NEARBY_DAYS: i64 = 60;

pub(super) struct Calendar {
    /// The first and the last day, counted from 1970.
    first: i64,
    last: i64,
    /// The zone's offset, in microseconds.
    offset: i64,
}

impl Calendar {
    /// Spans `times`, in microseconds, in a zone that is `offset` seconds ahead of UTC.
    pub(super) fn new(times: Option<(i64, i64)>, offset: i32) -> Self {
        let offset = i64::from(offset) * 1_000_000;
        let day =
            |time: i64| (time + offset).div_euclid(MICROS_PER_DAY).clamp(DAY_RANGE.0, DAY_RANGE.1);
        let (earliest, latest) = times.unwrap_or_default();
        Self { first: day(earliest), last: day(latest), offset }
    }

    pub(super) fn len(&self) -> usize {
        (self.last - self.first) as usize + 1
    }

    pub(super) fn day(&self, time: i64) -> usize {
        ((time + self.offset).div_euclid(MICROS_PER_DAY).clamp(self.first, self.last) - self.first)
            as usize
    }

    /// Returns for each day 1 if it lies in one of `periods`, and less the further it is from them.
    ///
    /// The value falls more slowly after a period than before it, since people talk about things after they happen.
    pub(super) fn nearness(&self, periods: &[Period]) -> Vec<f32> {
        let mut nearness = vec![0.0_f32; self.len()];
        let years = year(self.first) - 1..=year(self.last) + 1;
        for (from, to) in periods.iter().flat_map(|period| period.dates(years.clone())) {
            let from = day_number(from);
            let to = day_number(to);
            for day in self.first.max(from - NEARBY_DAYS)..=self.last.min(to + NEARBY_DAYS) {
                let distance = (from - day).max(0) as f32 + (day - to).max(0) as f32 / 2.0;
                let near = &mut nearness[(day - self.first) as usize];
                *near = near.max(1.0 / (1.0 + distance));
            }
        }
        nearness
    }
}

fn day_number(date: Date) -> i64 {
    date.duration_since(EPOCH).as_hours() / 24
}

fn year(day: i64) -> i16 {
    Offset::UTC
        .to_datetime(Timestamp::from_microsecond(day * MICROS_PER_DAY).unwrap_or_default())
        .year()
}
