//! Writes the results of replays for a terminal.

use claw_agent::replay::{Comparison, Ending, Side, Tokens};
use textwrap::core::display_width;

use crate::output;

/// The width of each of the two columns. With the bar between them, they fit a terminal of 80 columns.
const COLUMN: usize = 38;
/// How many characters of the message are shown.
const ASKED_CHARS: usize = 200;

/// Returns the old answer beside the new one, under what they answer.
pub(super) fn side_by_side(comparison: &Comparison) -> String {
    let Comparison { request_id, asked, before, after, is_changed, notes, .. } = comparison;
    let asked: String = asked.chars().take(ASKED_CHARS).collect();
    let mut lines = vec![
        format!("{request_id}: {}", if *is_changed { "changed" } else { "the same" }),
        output::one_line(format_args!("asked: {asked}")),
    ];
    lines.extend(notes.iter().map(|note| output::one_line(format_args!("note: {note}"))));
    lines.extend(columns(&format!("before: {}", before.model), &format!("after: {}", after.model)));
    lines.push(format!("{0}-+-{0}", "-".repeat(COLUMN)));
    lines.extend(columns(&answer(before), &answer(after)));
    lines.extend(columns(&usage(before.tokens), &usage(after.tokens)));
    lines.join("\n") + "\n"
}

/// Returns how many turns have changed, were silent or failed, and what they have used.
pub(super) fn total(comparisons: &[Comparison]) -> String {
    let changed = comparisons.iter().filter(|comparison| comparison.is_changed).count();
    let ended =
        |ending| comparisons.iter().filter(|comparison| comparison.after.ending == ending).count();
    let sum = |side: fn(&Comparison) -> &Side| {
        comparisons.iter().map(|one| side(one).tokens).fold(Tokens::default(), Tokens::plus)
    };
    format!(
        "{}: {changed} changed, {} silent, {} failed, {} ended at a call without a recorded result\nbefore: {}\nafter: {}",
        output::counted(comparisons.len(), "turn"),
        ended(Ending::Silent),
        ended(Ending::Failed),
        ended(Ending::Unrecorded),
        usage(sum(|comparison| &comparison.before)),
        usage(sum(|comparison| &comparison.after)),
    )
}

pub(super) fn usage(Tokens { input, output, cost, .. }: Tokens) -> String {
    let cost = cost.map_or("no price is set".into(), |cost| format!("cost {cost:.4}"));
    format!("{input} tokens in, {output} out, {cost}")
}

fn answer(side: &Side) -> String {
    let mut lines: Vec<_> = side.calls.iter().map(|call| format!("[calls {call}]")).collect();
    if side.ending == Ending::Silent {
        lines.push("[silent]".into());
    } else if !side.text.is_empty() {
        lines.push(side.text.clone());
    }
    lines.extend(side.error.iter().map(|error| format!("[{error}]")));
    lines.join("\n") + "\n"
}

fn columns(left: &str, right: &str) -> Vec<String> {
    let [left, right] = [left, right].map(|text| output::lines(text).replace('\t', "    "));
    let left = textwrap::wrap(&left, COLUMN);
    let right = textwrap::wrap(&right, COLUMN);
    let row = |index: usize| {
        let [left, right] = [&left, &right].map(|lines| lines.get(index).map_or("", AsRef::as_ref));
        let padding = " ".repeat(COLUMN.saturating_sub(display_width(left)));
        format!("{left}{padding} | {right}").trim_end().to_owned()
    };
    (0..left.len().max(right.len())).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_stays_in_line_beside_chinese_and_control_characters() {
        let rows = columns(&format!("{}\n\u{1b}[2J\tx", "退款九十元。".repeat(9)), "ok");
        assert_eq!(rows.len(), 4);
        for row in rows {
            assert_eq!(display_width(row.split_once('|').unwrap().0), COLUMN + 1, "{row}");
            assert!(!row.contains('\u{1b}'));
        }
    }
}
