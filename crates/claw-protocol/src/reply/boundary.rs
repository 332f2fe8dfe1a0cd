//! Ranks the places at which a long message can be cut.

/// The kind of gap between two graphemes, ordered from the worst place for a cut to the best.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Boundary {
    /// On a fence's own lines, where a cut would break it.
    Forbidden,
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
const CLOSING_MARKS: [char; 11] = ['"', '\'', ')', '*', '”', '’', '）', '」', '』', '》', '】'];

impl Boundary {
    /// Classifies the gap between two pieces of prose.
    ///
    /// A cut goes before white space, so that the white space does not count towards the part's length.
    pub(super) fn in_prose(before: &str, after: &str) -> Self {
        let Some(next) = after.chars().next() else { return Self::Paragraph };
        if let Some(below) = strip_line_break(after) {
            let is_blank = strip_line_break(below.trim_start_matches([' ', '\t'])).is_some();
            return if is_blank { Self::Paragraph } else { Self::Line };
        }
        if CLOSING_MARKS.contains(&next) || WIDE_STOPS.contains(&next) {
            return Self::Grapheme;
        }
        let is_before_space = next.is_whitespace() && next != '\u{a0}';
        let sentence = before.trim_end_matches(CLOSING_MARKS);
        // A stop after a digit, as in the list item `1.`, does not end a sentence.
        let ends_in_stop =
            sentence.strip_suffix(STOPS).is_some_and(|stem| !stem.ends_with(char::is_numeric));
        if sentence.ends_with(WIDE_STOPS) || (is_before_space && ends_in_stop) {
            Self::Sentence
        } else if before.ends_with(WIDE_COMMAS) {
            Self::Clause
        } else if is_before_space {
            Self::Word
        } else {
            Self::Grapheme
        }
    }

    /// Classifies the gap before `after` in a fenced block.
    pub(super) fn in_code(after: &str) -> Self {
        if strip_line_break(after).is_some() {
            Self::Line
        } else if after.starts_with(' ') {
            Self::Word
        } else {
            Self::Grapheme
        }
    }
}

/// Returns what follows the line break that starts `text`, if one does.
pub(super) fn strip_line_break(text: &str) -> Option<&str> {
    text.strip_prefix("\r\n").or_else(|| text.strip_prefix('\n'))
}
