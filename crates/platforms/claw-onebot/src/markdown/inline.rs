//! The markup within a line: emphasis, code spans and links.
//!
//! CommonMark finds emphasis in formulas, file names and kaomoji. A star that stays does less harm than one that is
//! lost, so markup is removed only where it is unlikely to be anything else.

use std::{collections::HashSet, ops::Range};

use super::{Mark, Marked, PLACEHOLDER, has_words};

/// A text between emphasis marks, with its surroundings. None of the three includes the marks of nested emphasis.
struct Emphasised<'a> {
    before: &'a str,
    inner: &'a str,
    after: &'a str,
}

impl<'a> Marked<'a> {
    pub(super) fn code_span(&mut self, range: Range<usize>) {
        let span = self.slice(range.clone());
        let code = span.trim_start_matches('`');
        // Two kaomoji such as (´・ω・`) make a code span of the words between them.
        if !code.contains('´') && !code.starts_with([')', '）']) {
            self.unwrap(range, span.len() - code.len(), Mark::Code);
        }
    }

    /// Removes the `width` marks at each end of `range` if they are meant as emphasis, and returns whether they are.
    pub(super) fn emphasis(&mut self, range: Range<usize>, width: usize) -> bool {
        let text = self.emphasised(range.clone());
        let is_meant = match (self.slice(range.clone()).starts_with('*'), width) {
            (true, 1) if !self.slice(range.clone()).starts_with("***") => text.suits_one_star(),
            (true, _) => text.suits_two_stars(),
            (false, _) => text.suits_underscores(width),
        };
        if is_meant {
            self.set(range.start..range.start + width, Mark::Removed);
            self.set(range.end - width..range.end, Mark::Removed);
        }
        is_meant
    }

    /// Removes the `**` in `line` pair by pair, where the parser agrees or the text is Chinese. `parsed` is what the
    /// parser takes for emphasis.
    ///
    /// CommonMark wants a space between a word and emphasis that begins or ends with punctuation. Chinese has no
    /// spaces, so `**注意：**这里` is not emphasis by its rules, and its stars may be paired with the wrong ones.
    pub(super) fn paired_stars(&mut self, line: Range<usize>, parsed: &HashSet<Range<usize>>) {
        let mut opener: Option<Range<usize>> = None;
        for stars in self.star_runs(line) {
            if let Some(opener) = opener.take().filter(|opener| opener.len() == stars.len()) {
                let range = opener.start..stars.end;
                let is_pair =
                    parsed.contains(&range) || self.emphasised(range.clone()).is_chinese();
                if is_pair && self.emphasis(range, stars.len()) {
                    continue;
                }
            }
            opener = Some(stars);
        }
    }

    /// Turns `[text](url)` into `text (url)`, or into the URL alone if the text adds nothing.
    pub(super) fn link(&mut self, range: Range<usize>, url: &str) {
        let link = self.slice(range.clone());
        // `handlers[0](event.data)` and `[笑](小声)` are no links.
        let follows_name = self.slice(0..range.start).ends_with(is_in_identifier);
        let is_address = url.contains("://") || (url.contains([':', '/', '.']) && !follows_name);
        let Some(middle) = link.rfind("](").filter(|_| is_address) else { return };
        let middle = range.start + middle;
        let text_start = range.start + if link.starts_with('!') { 2 } else { 1 };
        let text = self.slice(text_start..middle);
        let target = middle + 1..range.end;
        if text.is_empty() || text == url {
            self.set(range.start..target.start, Mark::Removed);
            self.unwrap(target, 1, Mark::Code);
        } else {
            self.set(range.start..text_start, Mark::Removed);
            self.set(middle..target.start, Mark::Replaced(' '));
            self.set(target, Mark::Code);
        }
    }

    fn emphasised(&self, range: Range<usize>) -> Emphasised<'a> {
        let marks = ['*', '_'];
        Emphasised {
            before: self.slice(0..range.start).trim_end_matches(marks),
            inner: self.slice(range.clone()).trim_matches(marks),
            after: self.slice(range.end..self.text.len()).trim_start_matches(marks),
        }
    }

    /// Returns the runs of two or three stars in `line` that are still prose.
    fn star_runs(&self, line: Range<usize>) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let is_star =
            |at: &usize| self.text.as_bytes()[*at] == b'*' && self.marks[*at] == Mark::Prose;
        for at in line.filter(is_star) {
            match runs.last_mut() {
                Some(run) if run.end == at => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs.retain(|run| matches!(run.len(), 2 | 3));
        runs
    }
}

impl Emphasised<'_> {
    /// Rules out products such as `2*3*4` and `长*宽*高`, patterns of file names, and kaomoji such as `(*^▽^*)`.
    fn suits_one_star(&self) -> bool {
        let is_operand_before = self.before.ends_with(|c: char| c.is_alphanumeric() || c == ')');
        let is_operand_after = self.after.starts_with(|c: char| c.is_alphanumeric() || c == '(');
        let touches_name = self.before.ends_with(|c| is_in_identifier(c) || "/\\.".contains(c))
            || self.after.starts_with(is_in_identifier);
        let starts_as_words =
            self.inner.starts_with(|c: char| c.is_alphanumeric() || "\"“‘「《[`".contains(c));
        let starts_plainly =
            self.inner.starts_with(|c: char| c.is_ascii_alphanumeric() || is_han(c));
        let is_face = self.before.ends_with(['(', '（'])
            && !(starts_plainly && self.inner.chars().count() > 1);
        let is_product = is_operand_before && is_operand_after;
        starts_as_words && !is_product && !touches_name && !is_face
    }

    /// Rules out powers such as `x**2 + y**2`, patterns such as `a/**/b/**/c`, and masks such as `138****0000`.
    fn suits_two_stars(&self) -> bool {
        let has_base = self.before.ends_with(|c| is_in_identifier(c) || c == ')');
        let has_exponent = self.inner.starts_with(|c: char| c.is_ascii_digit())
            || self.after.starts_with(|c| is_in_identifier(c) || c == '(');
        let is_power = has_base && has_exponent;
        let is_in_path = self.before.ends_with(['/', '\\']) && self.inner.starts_with(['/', '\\'])
            || self.inner.starts_with('/') && self.inner.ends_with('/');
        let starts_badly = self.inner.starts_with(|c| ",;)，。、；）".contains(c));
        let has_content =
            has_words(self.inner) || self.inner.contains(PLACEHOLDER) || !self.inner.is_ascii();
        has_content && !is_power && !is_in_path && !starts_badly
    }

    /// Rules out names such as `__init__` and `_config_.yml`, and kaomoji such as `>_<` and `_(:з」∠)_`.
    fn suits_underscores(&self, width: usize) -> bool {
        let is_words = self.inner.starts_with(char::is_alphanumeric)
            && self.inner.ends_with(|c: char| c.is_alphanumeric() || ".!?。！？".contains(c));
        let is_name = width == 2 && self.inner.chars().all(is_in_identifier);
        let has_extension =
            self.after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_in_identifier));
        let is_in_path = self.before.ends_with(['/', '\\', '.', '='])
            || self.after.starts_with(['/', '\\', '(']);
        is_words && !is_name && !has_extension && !is_in_path
    }

    /// Returns whether the marks hug their text, and Chinese or the like is in it or next to it.
    fn is_chinese(&self) -> bool {
        let is_wide = |c: char| !c.is_ascii();
        self.inner.trim() == self.inner
            && (self.inner.contains(is_wide)
                || self.before.ends_with(is_wide)
                || self.after.starts_with(is_wide))
    }
}

fn is_in_identifier(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_han(character: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&character)
}
