//! Names that are typed, not mentioned: `mei: try again`, `thanks, mei!`, `谢谢小明`.

use serde::{Deserialize, Serialize};

/// The longest name that is recognised, in bytes.
const MAX_NAME_BYTES: usize = 64;
/// Room for a name and the character beside it.
const EDGE_BYTES: usize = MAX_NAME_BYTES + char::MAX.len_utf8();

/// The start and the end of a text, without the punctuation that goes around a name.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(super) struct Edges {
    head: Box<str>,
    tail: Box<str>,
}

impl Edges {
    pub(super) fn new(first: &str, last: &str) -> Self {
        let head = first.trim_start_matches(|c: char| c.is_whitespace() || "@＠".contains(c));
        let tail = last.trim_end_matches(|c: char| {
            c.is_whitespace() || ".,:;!?)~。，：；！？）～…".contains(c)
        });
        let head = head.split_at(head.floor_char_boundary(EDGE_BYTES)).0;
        let tail = tail.split_at(tail.ceil_char_boundary(tail.len().saturating_sub(EDGE_BYTES))).1;
        Self { head: head.into(), tail: tail.into() }
    }

    pub(super) fn starts_with(&self, name: &str) -> bool {
        self.head.split_at_checked(name.len()).is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case(name) && is_word_boundary(word, rest)
        })
    }

    pub(super) fn ends_with(&self, name: &str) -> bool {
        let start = self.tail.len().checked_sub(name.len());
        start.and_then(|start| self.tail.split_at_checked(start)).is_some_and(|(rest, word)| {
            word.eq_ignore_ascii_case(name) && is_word_boundary(rest, word)
        })
    }
}

/// Returns whether `name` can be distinguished from prose. A single character, such as 我 or I, cannot.
pub(super) fn is_recognisable(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES && name.chars().nth(1).is_some()
}

/// Returns whether a word may end between the two texts.
fn is_word_boundary(before: &str, after: &str) -> bool {
    !(before.ends_with(is_word_char) && after.starts_with(is_word_char))
}

/// Returns whether `c` is a letter or digit of a script that puts spaces between words. Thai and CJK do not, and Korean
/// attaches its particles to a name.
fn is_word_char(c: char) -> bool {
    c.is_alphanumeric()
        && !matches!(c,
            '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
            | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}
