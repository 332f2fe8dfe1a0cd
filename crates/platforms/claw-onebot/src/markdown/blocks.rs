//! The markup of whole lines: fences, headings, lists, quotes, rules and tables.

use std::ops::Range;

use super::{Mark, Marked, has_words};

/// The longest text after a fence that is taken for the name of a language.
const MAX_LANGUAGE_BYTES: usize = 20;

impl Marked<'_> {
    /// Marks the whole piece as code, and removes the fences around it.
    pub(super) fn fenced_block(&mut self) {
        let whole = 0..self.text.len();
        self.set(whole.clone(), Mark::Code);
        let lines = self.lines(whole.clone());
        let [opener, second, ..] = lines.as_slice() else { return };
        let opening = self.slice(opener.clone()).trim();
        let fence_char = if opening.starts_with('`') { '`' } else { '~' };
        let language = opening.trim_start_matches(fence_char);
        let fence_length = opening.len() - language.len();
        let last = lines.last().map_or("", |line| self.slice(line.clone()).trim());
        let is_closed = last.len() >= fence_length && last.chars().all(|c| c == fence_char);

        // Tildes at the start of a line are more often a tone of voice than a block that was left open.
        if !is_language(language.trim()) || (fence_char == '~' && !is_closed) {
            return;
        }
        self.set(0..second.start, Mark::Removed);
        if is_closed && let [.., last_of_code, _] = lines.as_slice() {
            self.set(last_of_code.end..whole.end, Mark::Removed);
        }
    }

    pub(super) fn heading(&mut self, range: Range<usize>) {
        let lines = self.lines(range.clone());
        if let [_, .., underline] = lines.as_slice() {
            return self.rule(underline.clone());
        }
        let range = self.trimmed(range);
        let line = self.slice(range.clone());
        let title = line.trim_start_matches('#').trim_start();
        if title.trim_matches('#').is_empty() {
            return;
        }
        self.set(range.start..range.end - title.len(), Mark::Removed);
        // Closing marks follow a space, unlike the one in `C#`.
        let unclosed = title.trim_end_matches('#');
        if unclosed.ends_with(' ') {
            let closing_length = title.len() - unclosed.trim_end().len();
            self.set(range.end - closing_length..range.end, Mark::Removed);
        }
    }

    /// Gives an item a bullet. Numbers stay, and so does `+`, which may be a sign.
    pub(super) fn list_item(&mut self, range: Range<usize>) {
        let range = self.trimmed(range);
        let item = self.slice(range.clone());
        if item.starts_with(['-', '*']) && has_words(item) {
            self.set(range.start..range.start + 1, Mark::Replaced('•'));
        }
    }

    /// Draws a bar beside a quote. A `>` without a space after it stays, as in `>_<` and `>= 3`.
    pub(super) fn quote(&mut self, range: Range<usize>) {
        if !has_words(self.slice(range.clone())) {
            return;
        }
        for line in self.lines(range) {
            let mut rest = self.trimmed(line);
            while self.slice(rest.clone()) == ">" || self.slice(rest.clone()).starts_with("> ") {
                self.set(rest.start..rest.start + 1, Mark::Replaced('│'));
                rest = self.trimmed(rest.start + 1..rest.end);
            }
        }
    }

    /// Draws a short line in place of a rule, or of the underline of a heading.
    pub(super) fn rule(&mut self, range: Range<usize>) {
        let range = self.trimmed(range);
        let rule = self.slice(range.clone());
        // Three stars alone are also what is left of a masked secret.
        let is_mask = rule == "***" && self.text.trim() == rule;
        if rule.len() >= 3 && !is_mask && rule.chars().all(|c| "-=*_ \t".contains(c)) {
            self.set(range.clone(), Mark::Removed);
            self.set(range.start..range.start + 3, Mark::Replaced('─'));
        }
    }

    /// Removes the outer bars of a row, and the whole of the line under a table's head.
    ///
    /// The rest of a table that was cut has no head, so the parser does not find it. Its rows are known by their bars.
    pub(super) fn table_row(&mut self, line: Range<usize>, is_in_table: bool) {
        let unquoted = self.slice(line.clone()).trim_start_matches(['>', ' ', '\t']);
        let range = self.trimmed(line.end - unquoted.len()..line.end);
        let row = self.slice(range.clone());
        let has_bars = row.starts_with('|') && row.ends_with('|') && row.matches('|').count() > 2;
        let is_row = is_in_table || (has_bars && (row.starts_with("| ") || row.contains("---")));
        if !is_row || self.marks.get(range.start).is_none_or(|mark| *mark == Mark::Code) {
            return;
        }
        let is_divider = row.contains('-') && row.chars().all(|c| "|-: \t".contains(c));
        // A later row of single dashes holds empty values.
        let follows_head = || {
            !self
                .slice(0..line.start)
                .trim_end()
                .lines()
                .rev()
                .nth(1)
                .is_some_and(|above| above.contains('|'))
        };
        if is_divider && (row.contains("--") || follows_head()) {
            let above = self.slice(0..line.start).trim_end_matches(['\r', '\n']).len();
            let below =
                self.slice(line.end..self.text.len()).trim_start_matches(['\r', '\n']).len();
            let with_break = if above > 0 { above..line.end } else { 0..self.text.len() - below };
            return self.set(with_break, Mark::Removed);
        }
        if let Some(cells) = row.strip_prefix('|') {
            self.set(range.start..range.end - cells.trim_start().len(), Mark::Removed);
        }
        if let Some(cells) = row.strip_suffix('|').filter(|cells| !cells.ends_with('\\')) {
            self.set(range.start + cells.trim_end().len()..range.end, Mark::Removed);
        }
        for (offset, _) in row.match_indices("\\|") {
            self.set(range.start + offset..range.start + offset + 1, Mark::Removed);
        }
    }
}

fn is_language(name: &str) -> bool {
    name.len() <= MAX_LANGUAGE_BYTES
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "+#-_.".contains(c))
}
