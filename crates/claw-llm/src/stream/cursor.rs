//! Tells which part of a growing text is new.

/// Remembers how much of a text has been yielded.
#[derive(Default)]
pub(super) struct Cursor {
    yielded: String,
}

impl Cursor {
    /// Returns what `so_far` adds to the yielded text, and counts that as yielded. It returns `None` if `so_far` does
    /// not continue that text.
    ///
    /// The end is held back while it is white space, which a model may trim, or half of a character.
    pub(super) fn advance(&mut self, so_far: &str) -> Option<String> {
        let is_unsure = |c: char| c.is_whitespace() || c == char::REPLACEMENT_CHARACTER;
        let sure = so_far.trim_end_matches(is_unsure);
        let new = self.rest(sure)?;
        sure.clone_into(&mut self.yielded);
        Some(new)
    }

    /// Returns what follows the yielded text in `whole`, or `None` if `whole` does not start with the same words.
    ///
    /// White space may differ: the Responses API, for one, has paragraph breaks only in the whole answer.
    pub(super) fn rest(&self, whole: &str) -> Option<String> {
        if let Some(rest) = whole.strip_prefix(&self.yielded) {
            return Some(rest.to_owned());
        }
        let mut rest = whole;
        for character in self.yielded.chars().filter(|c| !c.is_whitespace()) {
            rest = rest.trim_start().strip_prefix(character)?;
        }
        Some(rest.to_owned())
    }
}
