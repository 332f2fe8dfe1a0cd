//! The newest log lines, which the console shows.

use std::{collections::VecDeque, sync::Mutex};

use serde::Serialize;
use tracing::Level;

use crate::lock;

/// How many lines are kept. A new line pushes out the oldest.
const KEPT_LINES: usize = 500;
/// How many bytes of each line are kept. A longer line is cut and ends in `…`.
const KEPT_BYTES: usize = 2000;

/// A line that has been logged.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Line {
    number: u64,
    level: &'static str,
    text: Box<str>,
}

#[derive(Debug, Default)]
pub(super) struct RecentLines(Mutex<VecDeque<Line>>);

impl RecentLines {
    pub(super) fn push(&self, level: Level, text: &str) {
        let text = shorten(text);
        let mut lines = lock(&self.0);
        let number = lines.back().map_or(1, |line| line.number + 1);
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(Line { number, level: level.as_str(), text: text.into() });
    }

    /// Returns the lines that follow the one with this number, and the number of the newest line.
    pub(super) fn after(&self, number: u64) -> (Vec<Line>, u64) {
        let lines = lock(&self.0);
        let newest = lines.back().map_or(0, |line| line.number);
        // A number beyond the newest comes from an earlier process, so that reader gets every line.
        let wanted = lines.iter().filter(|line| line.number > number || number > newest);
        (wanted.cloned().collect(), newest)
    }
}

fn shorten(text: &str) -> String {
    if text.len() <= KEPT_BYTES {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(KEPT_BYTES - '…'.len_utf8());
    format!("{}…", text.split_at(end).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_lines_are_kept_for_the_console() {
        let recent = RecentLines::default();
        for _ in 0..=KEPT_LINES {
            recent.push(Level::INFO, &"汉".repeat(KEPT_BYTES));
        }
        let (lines, newest) = recent.after(0);
        assert_eq!((lines.len(), lines[0].number, newest), (KEPT_LINES, 2, 501));
        assert!(lines[0].text.ends_with('…'));
        assert!(lines[0].text.len() <= KEPT_BYTES);
        assert!(recent.after(newest).0.is_empty());
    }
}
