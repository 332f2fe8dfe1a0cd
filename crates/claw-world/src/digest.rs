//! A short account of each of the agent's last days. It is made of what the agent really did, and needs no model.

use std::fmt::Write as _;

use jiff::civil::{Date, DateTime, Time};
use serde::{Deserialize, Serialize};

/// How many days are kept: today and yesterday, if the agent has done anything on them.
const DAYS: usize = 2;
/// The most entries of one day, and the most bytes in each.
const MAX_ENTRIES: usize = 10;
const MAX_ENTRY_BYTES: usize = 90;

/// The last days on which the agent did anything, oldest first.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub(crate) struct Digests(Vec<Day>);

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Day {
    date: Date,
    entries: Vec<(Time, String)>,
    /// How many entries had to make room for others.
    dropped: u32,
}

impl Digests {
    /// Adds that the agent did `what`, which is one line, at the local `time`.
    pub(crate) fn record(&mut self, time: DateTime, what: &str) {
        let date = time.date();
        let place = self.0.binary_search_by_key(&date, |day| day.date).unwrap_or_else(|place| {
            self.0.insert(place, Day { date, entries: Vec::new(), dropped: 0 });
            place
        });
        self.0[place].record(time.time(), what);
        self.0.drain(..self.0.len().saturating_sub(DAYS));
    }

    /// Returns one line for each day. A day goes by its date, so the lines stay true however old they get.
    pub(crate) fn lines(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        for day in &self.0 {
            let entries =
                day.entries.iter().map(|(time, what)| format!("{} {what}", time.strftime("%H:%M")));
            let entries = entries.collect::<Vec<_>>().join("; ");
            _ = write!(text, "\nWhat you did on {}: {entries}", day.date.strftime("%Y-%m-%d %a"));
            if day.dropped > 0 {
                _ = write!(text, "; and {} more things in between", day.dropped);
            }
        }
        text
    }
}

impl Day {
    fn record(&mut self, time: Time, what: &str) {
        let (start, rest) = what.split_at(what.floor_char_boundary(MAX_ENTRY_BYTES));
        let what = if rest.is_empty() { start.to_owned() } else { format!("{start}…") };
        if self.entries.last().is_some_and(|(_, last)| *last == what) {
            return;
        }
        self.entries.push((time, what));
        self.entries.sort_by_key(|(time, _)| *time);
        if self.entries.len() > MAX_ENTRIES {
            // The entry that leaves the smallest gap goes, so that the rest still covers the whole day.
            let gap =
                |index: &usize| self.entries[index + 1].0.duration_since(self.entries[index - 1].0);
            let crowded = (1..MAX_ENTRIES).min_by_key(gap).unwrap_or_default();
            self.entries.remove(crowded);
            self.dropped += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::{ToSpan as _, civil::date};

    use super::*;

    #[test]
    fn a_busy_day_is_covered_from_morning_to_night() {
        let mut digests = Digests::default();
        for day in 3..=5 {
            for minute in (0..720).step_by(3) {
                digests.record(
                    date(2027, 1, day).at(8, 0, 0, 0) + minute.minutes(),
                    &format!("thing {minute}"),
                );
            }
        }
        assert_eq!(digests.0.iter().map(|day| day.date.day()).collect::<Vec<_>>(), [4, 5]);
        let entries = &digests.0[0].entries;
        assert_eq!(
            (entries[0].1.as_str(), entries[MAX_ENTRIES - 1].1.as_str()),
            ("thing 0", "thing 717")
        );
        assert!(entries.windows(2).all(|pair| pair[1].0.duration_since(pair[0].0).as_hours() < 3));
        assert!(digests.lines().ends_with("; and 230 more things in between"));
    }
}
