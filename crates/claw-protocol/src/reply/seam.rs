//! How good a place each gap between two graphemes is for a cut.

/// From worst to best.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Seam {
    /// On a fence's own lines, where a cut would break it.
    Closed,
    Grapheme,
    Word,
    Clause,
    Sentence,
    Line,
    Paragraph,
}

/// These end a sentence by themselves, while `.`, `!` and `?` need a space after them.
const WIDE_STOPS: [char; 5] = ['。', '！', '？', '；', '…'];
const STOPS: [char; 3] = ['.', '!', '?'];
const WIDE_COMMAS: [char; 3] = ['，', '、', '：'];
/// What may follow a stop and still belongs to its sentence.
const TRAILERS: [char; 11] = ['"', '\'', ')', '*', '”', '’', '）', '」', '』', '》', '】'];

impl Seam {
    /// Judges the gap between two pieces of prose. A cut goes before white space, which then needs no room.
    pub(super) fn in_prose(before: &str, after: &str) -> Self {
        let Some(next) = after.chars().next() else { return Self::Paragraph };
        if let Some(below) = strip_break(after) {
            let blank = strip_break(below.trim_start_matches([' ', '\t'])).is_some();
            return if blank { Self::Paragraph } else { Self::Line };
        }
        if TRAILERS.contains(&next) || WIDE_STOPS.contains(&next) {
            return Self::Grapheme;
        }
        let spaced = next.is_whitespace() && next != '\u{a0}';
        let sentence = before.trim_end_matches(TRAILERS);
        // The number of a list item is no sentence.
        let stopped = sentence.strip_suffix(STOPS).is_some_and(|s| !s.ends_with(char::is_numeric));
        if sentence.ends_with(WIDE_STOPS) || (spaced && stopped) {
            Self::Sentence
        } else if before.ends_with(WIDE_COMMAS) {
            Self::Clause
        } else if spaced {
            Self::Word
        } else {
            Self::Grapheme
        }
    }

    /// Judges the gap before `after` in a fenced block.
    pub(super) fn in_code(after: &str) -> Self {
        if strip_break(after).is_some() {
            Self::Line
        } else if after.starts_with(' ') {
            Self::Word
        } else {
            Self::Grapheme
        }
    }
}

/// Returns what follows the line break that starts `text`, if one does.
pub(super) fn strip_break(text: &str) -> Option<&str> {
    text.strip_prefix("\r\n").or_else(|| text.strip_prefix('\n'))
}
