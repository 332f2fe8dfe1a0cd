//! A format string, read backwards: from the finished text to what filled its blanks.

/// Fixed pieces with a blank between each two.
#[derive(Debug)]
pub(super) struct Template {
    pieces: Vec<String>,
    /// Each blank's name. One without a name has its number, as in `format!`.
    names: Vec<String>,
}

impl Template {
    pub(super) fn parse(format: &str) -> Self {
        let mut pieces = Vec::new();
        let mut names = Vec::new();
        let mut piece = String::new();
        let mut unnamed = 0;
        let mut chars = format.chars().peekable();
        while let Some(c) = chars.next() {
            let is_doubled_brace = matches!(c, '{' | '}') && chars.next_if_eq(&c).is_some();
            if c != '{' || is_doubled_brace {
                piece.push(c);
                continue;
            }
            let blank: String = chars.by_ref().take_while(|c| *c != '}').collect();
            let mut name = blank.split(':').next().unwrap_or_default().to_owned();
            if name.is_empty() {
                name = unnamed.to_string();
                unnamed += 1;
            }
            names.push(name);
            pieces.push(std::mem::take(&mut piece));
        }
        pieces.push(piece);
        Self { pieces, names }
    }

    pub(super) fn has_blanks(&self) -> bool {
        !self.names.is_empty()
    }

    pub(super) fn starts_with_blank(&self) -> bool {
        self.pieces.first().is_some_and(String::is_empty)
    }

    /// Returns how much of a text it fixes, in bytes.
    pub(super) fn fixed_len(&self) -> usize {
        self.pieces.iter().map(String::len).sum()
    }

    pub(super) fn fixed_words(&self) -> usize {
        let words = self.pieces.iter().flat_map(|piece| piece.split(' '));
        words.filter(|word| word.contains(char::is_alphabetic)).count()
    }

    /// Returns each blank's name and what `text` has there, if `text` has this form. Earlier blanks take the least.
    pub(super) fn read<'t>(&self, text: &'t str) -> Option<Vec<(&str, &'t str)>> {
        let (first, others) = self.pieces.split_first()?;
        let (last, middle) = others.split_last()?;
        let mut rest = text.strip_prefix(first)?.strip_suffix(last)?;
        let mut values = Vec::new();
        for piece in middle {
            let (value, after) = rest.split_once(piece)?;
            values.push(value);
            rest = after;
        }
        values.push(rest);
        Some(self.names.iter().map(String::as_str).zip(values).collect())
    }

    /// Writes the text. `value` is given a blank's name, and whether the blank stands in backticks or quotes.
    pub(super) fn fill(&self, mut value: impl FnMut(&str, bool) -> String) -> String {
        let mut text = String::new();
        let mut is_code = false;
        for (index, piece) in self.pieces.iter().enumerate() {
            text += piece;
            is_code ^= piece.matches('`').count() % 2 == 1;
            if let Some(name) = self.names.get(index) {
                text += &value(name, is_code || piece.ends_with(['"', '“']));
            }
        }
        text
    }
}
