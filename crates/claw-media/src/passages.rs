//! Splits a document's text into passages for a search index.

use crate::format::extension_of;

/// A passage ends at the first end of a paragraph after this many bytes.
const PREFERRED_BYTES: usize = 700;
/// The most bytes of a heading that are kept in a passage's place.
const MAX_HEADING_BYTES: usize = 120;
/// The most bytes of a table's first row that are repeated in each of the table's passages.
const MAX_HEADER_BYTES: usize = 300;

/// A piece of a document that can be understood by itself.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Passage {
    /// Its page and the headings above it, such as `page 3 > Release > Rollback`. It is empty if there are none.
    pub place: String,
    /// Its text.
    pub text: String,
}

/// Splits `text`, which [`Reader::document`](crate::Reader::document) gave for the file `name`.
///
/// No passage crosses a heading or a page. One that continues a table starts with the table's first row.
///
/// ```
/// let passages = claw_media::passages("deploy.md", "# Release\n\n## Rollback\n\nFreeze the queue.");
/// assert_eq!(passages[0].place, "Release > Rollback");
/// assert!(passages[0].text.ends_with("Freeze the queue."));
/// ```
pub fn passages(name: &str, text: &str) -> Vec<Passage> {
    let mut splitter = Splitter::default();
    let is_table = matches!(extension_of(name).as_str(), "csv" | "tsv");
    let mut is_in_code = false;
    for line in text.lines() {
        is_in_code ^= line.starts_with("```");
        let is_markup = !is_in_code && !is_table;
        if let Some(page) = page_of(line).filter(|_| is_markup) {
            splitter.end_passage();
            splitter.page = Some(page);
        } else if let Some((level, title)) = heading_of(line).filter(|_| is_markup) {
            splitter.add_heading(level, title, line);
        } else {
            splitter.add_line(line, is_table || line.starts_with('|'));
        }
    }
    splitter.end_passage();
    splitter.passages
}

impl Passage {
    /// The most bytes in a passage's text. They fit an embedding model of 512 tokens, in Chinese too.
    pub const MAX_BYTES: usize = 1400;
}

#[derive(Default)]
struct Splitter<'a> {
    passages: Vec<Passage>,
    page: Option<&'a str>,
    /// The level and the title of each heading that the current line is under.
    headings: Vec<(usize, &'a str)>,
    /// The first row of the table that the current line is in.
    header: Option<&'a str>,
    /// The passage so far.
    text: String,
    /// Whether the passage has more than headings.
    has_body: bool,
}

impl<'a> Splitter<'a> {
    fn add_heading(&mut self, level: usize, title: &'a str, line: &'a str) {
        // A heading that has no text of its own goes with the one below it.
        let is_below = self.headings.last().is_some_and(|(above, _)| *above < level);
        if self.has_body || !is_below {
            self.end_passage();
        }
        self.headings.retain(|(above, _)| *above < level);
        self.headings.push((level, start_of(title, MAX_HEADING_BYTES)));
        self.header = None;
        self.write(line);
    }

    fn add_line(&mut self, line: &'a str, is_row: bool) {
        let is_blank = line.trim().is_empty();
        if !is_row {
            self.header = None;
        }
        if is_blank && self.text.len() >= PREFERRED_BYTES {
            return self.end_passage();
        }
        self.write(line);
        self.has_body |= !is_blank;
        if is_row && self.header.is_none() {
            self.header = Some(start_of(line, MAX_HEADER_BYTES));
        }
    }

    /// Adds `line`, and starts a new passage wherever it does not fit.
    fn write(&mut self, mut line: &str) {
        loop {
            // Any piece then fits after a repeated header.
            let piece = first_piece(line, Passage::MAX_BYTES - MAX_HEADER_BYTES - 2);
            if self.text.len() + piece.len() >= Passage::MAX_BYTES {
                self.end_passage();
                self.text.extend(self.header.map(|header| format!("{header}\n")));
            }
            self.text.push_str(piece);
            line = line.split_at(piece.len()).1;
            if line.is_empty() {
                return self.text.push('\n');
            }
        }
    }

    fn end_passage(&mut self) {
        let text = std::mem::take(&mut self.text);
        self.has_body = false;
        if !text.trim().is_empty() {
            let titles = self.headings.iter().map(|(_, title)| *title);
            let place = self.page.into_iter().chain(titles).collect::<Vec<_>>().join(" > ");
            self.passages.push(Passage { place, text: text.trim().to_owned() });
        }
    }
}

/// Returns `page 3` for the line `[page 3]`, and likewise for a slide.
fn page_of(line: &str) -> Option<&str> {
    let mark = line.strip_prefix('[')?.strip_suffix(']')?;
    let (word, number) = mark.split_once(' ')?;
    (matches!(word, "page" | "slide") && number.parse::<u32>().is_ok()).then_some(mark)
}

/// Returns the level and the title of a Markdown heading.
fn heading_of(line: &str) -> Option<(usize, &str)> {
    let rest = line.trim_start_matches('#');
    let level = line.len() - rest.len();
    let title = rest.strip_prefix(' ')?.trim().trim_matches('*');
    ((1..=6).contains(&level) && !title.is_empty()).then_some((level, title))
}

/// Returns at most `limit` bytes from the start of `line`. A longer line is cut after a sentence or a word if it can be.
fn first_piece(line: &str, limit: usize) -> &str {
    let start = start_of(line, limit);
    if start.len() == line.len() {
        return line;
    }
    let after = |marks: &[char]| {
        let (index, mark) = start.rmatch_indices(marks).next()?;
        Some(index + mark.len()).filter(|end| *end > limit / 2)
    };
    let end = after(&['。', '！', '？', '；']).or_else(|| after(&[' ', '，']));
    start.split_at(end.unwrap_or(start.len())).0
}

fn start_of(text: &str, limit: usize) -> &str {
    text.split_at(text.floor_char_boundary(limit)).0
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn places(name: &str, text: &str) -> Vec<String> {
        passages(name, text).into_iter().map(|passage| passage.place).collect()
    }

    #[test]
    fn a_passage_names_its_page_and_headings() {
        let text =
            "Intro\n[page 2]\n# A\n## B\nb\n```\n# a comment\n```\n## C\nc\n[page 3]\nmore\n# D";
        assert_eq!(
            places("a.pdf", text),
            ["", "page 2 > A > B", "page 2 > A > C", "page 3 > A > C", "page 3 > D"]
        );
    }

    #[test]
    fn each_passage_of_a_table_starts_with_its_first_row() {
        for (name, header, row) in
            [("a.csv", "name,age", "Mei,31\n"), ("a.md", "|name|", "|Mei|\n")]
        {
            let passages = passages(name, &format!("{header}\n{}", row.repeat(1000)));
            assert!(passages.len() > 3);
            assert!(passages.iter().all(|passage| passage.text.starts_with(header)));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn passages_fit_and_lose_no_word(text in "(#{0,3} ?(茶|tea|。| ){0,600}\n{1,2}|```\n){0,12}") {
            let passages = passages("a.md", &text);
            prop_assert!(passages.iter().all(|passage| passage.text.len() <= Passage::MAX_BYTES));
            let joined: String = passages.iter().map(|passage| passage.text.as_str()).collect();
            let visible = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(visible(&joined), visible(&text));
        }
    }
}
