//! Scores the anchors that the example `replay` finds. `docs/guide/anchors.md` describes the files.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{answer, find_files, json_lines, read_json_lines};

/// One line of a log. `replay` is not given its labels.
#[derive(Deserialize, Serialize)]
struct Line {
    id: u64,
    time: String,
    /// A line of the system has none.
    user: Option<String>,
    text: String,
    /// The ids of the lines that it answers, or its own.
    #[serde(skip_serializing, default)]
    parents: Vec<u64>,
    /// Whether it is scored. The others are only context.
    #[serde(skip_serializing)]
    labelled: bool,
}

/// Prints for each log, and for all together, the share of labelled messages whose anchor is one of their parents.
pub(super) fn score(folder: &Path, replay: &Path) -> Result<()> {
    println!("log                       labelled   right");
    let mut all = Vec::new();
    for file in find_files(folder, ".jsonl")? {
        let mut lines: Vec<Line> = read_json_lines(&file)?;
        lines.retain(|line| line.user.is_some());
        let given: Vec<_> = lines.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
        let anchors: Vec<u64> = json_lines(&answer(&mut Command::new(replay), given.into_iter())?)?;
        ensure!(anchors.len() == lines.len(), "not every line of {} got an anchor", file.display());
        let marks = mark(&lines, &anchors);
        ensure!(!marks.is_empty(), "{} has no labelled message", file.display());
        print_row(&file.file_stem().unwrap_or_default().to_string_lossy(), &marks);
        all.extend(marks);
    }
    print_row("all", &all);
    Ok(())
}

/// Returns for each labelled line whether its anchor is right.
fn mark(lines: &[Line], anchors: &[u64]) -> Vec<bool> {
    let labelled = lines.iter().zip(anchors).filter(|(line, _)| line.labelled);
    labelled.map(|(line, anchor)| line.parents.contains(anchor)).collect()
}

fn print_row(name: &str, marks: &[bool]) {
    let right = marks.iter().filter(|is_right| **is_right).count();
    println!("{name:<26}{:>8}{:>7.1}%", marks.len(), 100.0 * right as f64 / marks.len() as f64);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_labelled_lines_count_and_no_label_is_given_away() {
        let line = |id: u64, parents: &[u64], labelled: bool| {
            let line = json!({ "id": id, "time": "", "user": "mei", "text": "", "parents": parents, "labelled": labelled });
            serde_json::from_value::<Line>(line).unwrap()
        };
        let lines = [line(1, &[], false), line(2, &[2], true), line(3, &[1, 2], true)];
        assert_eq!(mark(&lines, &[1, 1, 2]), [false, true]);
        assert_eq!(json!(lines[2]), json!({ "id": 3, "time": "", "user": "mei", "text": "" }));
    }
}
