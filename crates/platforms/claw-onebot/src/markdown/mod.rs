//! Turns a model's Markdown into plain text, since QQ shows no markup.
//!
//! The text is not rebuilt from the parser's events. The parser only finds the markup, which is then taken out of the
//! source. So line breaks, backslashes and all that is doubtful stay as they were written.
//!
//! This runs on each part after a long answer is cut, when every piece of a code block still has its fences.

mod blocks;
mod inline;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, ops::Range};

use claw_protocol::{Segment, reply::split_fences};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

/// Holds the place of a segment that is not text.
const PLACEHOLDER: char = '\u{fffc}';

/// A stretch of a message whose markup is gone.
#[derive(Debug)]
pub(crate) enum Span {
    Prose(String),
    /// Code, in which a name is never a mention.
    Code(String),
    /// A segment that is not Markdown, such as a face.
    Other(Segment),
}

/// What becomes of one byte of the source. A character follows its first byte.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Mark {
    Prose,
    Code,
    Removed,
    Replaced(char),
}

/// A piece of the source, with a mark for each of its bytes.
struct Marked<'a> {
    text: &'a str,
    marks: &'a mut [Mark],
}

/// Returns `segments` without their markup. A message that is nothing but markup is returned as it is.
pub(crate) fn to_plain(segments: &[Segment]) -> Vec<Span> {
    let mut source = String::new();
    let mut others = Vec::new();
    for segment in segments {
        if let Segment::Text(text) = segment {
            source.push_str(text);
        } else {
            others.push((source.len(), segment));
            source.push(PLACEHOLDER);
        }
    }
    let marks = mark(&source);

    let mut others = others.into_iter().peekable();
    let mut spans = Vec::new();
    for (offset, character) in source.char_indices() {
        if let Some((_, segment)) = others.next_if(|(at, _)| *at == offset) {
            spans.push(Span::Other(segment.clone()));
            continue;
        }
        let (character, is_code) = match marks[offset] {
            Mark::Removed => continue,
            Mark::Prose => (character, false),
            Mark::Code => (character, true),
            Mark::Replaced(replacement) => (replacement, false),
        };
        match (spans.last_mut(), is_code) {
            (Some(Span::Prose(text)), false) | (Some(Span::Code(text)), true) => {
                text.push(character)
            }
            (_, false) => spans.push(Span::Prose(character.into())),
            (_, true) => spans.push(Span::Code(character.into())),
        }
    }
    let is_blank = |span: &Span| match span {
        Span::Prose(text) | Span::Code(text) => text.trim().is_empty(),
        Span::Other(_) => false,
    };
    if spans.iter().all(is_blank) { vec![Span::Code(source)] } else { spans }
}

/// Turns `spans` back into segments. Texts that follow each other become one.
pub(crate) fn join(spans: &[Span]) -> Vec<Segment> {
    let mut segments = Vec::new();
    for span in spans {
        match (span, segments.last_mut()) {
            (Span::Other(segment), _) => segments.push(segment.clone()),
            (Span::Prose(text) | Span::Code(text), Some(Segment::Text(last))) => {
                last.push_str(text)
            }
            (Span::Prose(text) | Span::Code(text), _) => segments.push(Segment::text(text)),
        }
    }
    segments
}

/// Returns a mark for each byte of `source`.
fn mark(source: &str) -> Vec<Mark> {
    let mut marks = vec![Mark::Prose; source.len()];
    let mut start = 0;
    // Fences are found by the same rules that close and reopen them when an answer is cut.
    for (text, is_fenced) in split_fences(source) {
        let mut piece = Marked { text, marks: &mut marks[start..start + text.len()] };
        if is_fenced {
            piece.fenced_block();
        } else {
            piece.prose();
        }
        start += text.len();
    }
    marks
}

impl<'a> Marked<'a> {
    fn prose(&mut self) {
        let mut tables = Vec::new();
        let mut emphases = Vec::new();
        let mut quoted_until = 0;
        for (event, range) in Parser::new_ext(self.text, Options::ENABLE_TABLES).into_offset_iter()
        {
            match event {
                Event::Start(Tag::CodeBlock(_)) => self.set(range, Mark::Code),
                Event::Start(Tag::Heading { .. }) => self.heading(range),
                Event::Start(Tag::Item) => self.list_item(range),
                Event::Start(Tag::BlockQuote(_)) if range.start >= quoted_until => {
                    quoted_until = range.end;
                    self.quote(range);
                }
                Event::Start(Tag::Table(_)) => tables.push(range),
                Event::Rule => self.rule(range),
                Event::Code(_) => self.code_span(range),
                Event::Start(Tag::Emphasis) => emphases.push((range, 1)),
                Event::Start(Tag::Strong) => emphases.push((range, 2)),
                Event::Start(
                    Tag::Link { link_type: LinkType::Inline, dest_url, .. }
                    | Tag::Image { link_type: LinkType::Inline, dest_url, .. },
                ) => self.link(range, &dest_url),
                Event::Start(Tag::Link {
                    link_type: LinkType::Autolink | LinkType::Email, ..
                }) => self.unwrap(range, 1, Mark::Code),
                _ => {}
            }
        }
        let parsed: HashSet<_> = emphases.iter().map(|(range, _)| range.clone()).collect();
        for line in self.lines(0..self.text.len()) {
            let next_table = tables.partition_point(|table| table.end <= line.start);
            let is_in_table = tables.get(next_table).is_some_and(|table| table.start < line.end);
            self.table_row(line.clone(), is_in_table);
            self.paired_stars(line, &parsed);
        }
        for (range, width) in emphases {
            let mut ends = (range.start..range.start + width).chain(range.end - width..range.end);
            if ends.all(|at| self.marks.get(at) == Some(&Mark::Prose)) {
                self.emphasis(range, width);
            }
        }
    }

    fn slice(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    fn set(&mut self, range: Range<usize>, mark: Mark) {
        if let Some(marks) = self.marks.get_mut(range) {
            marks.fill(mark);
        }
    }

    /// Removes `width` bytes at each end of `range`, and gives `inner` to the rest.
    fn unwrap(&mut self, range: Range<usize>, width: usize, inner: Mark) {
        self.set(range.clone(), Mark::Removed);
        self.set(range.start + width..range.end.saturating_sub(width), inner);
    }

    /// Returns the lines in `range`, each without its line break.
    fn lines(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut start = range.start;
        let mut lines = Vec::new();
        for line in self.slice(range).split_inclusive('\n') {
            lines.push(start..start + line.trim_end_matches(['\r', '\n']).len());
            start += line.len();
        }
        lines
    }

    /// Returns `range` without the white space at its ends.
    fn trimmed(&self, range: Range<usize>) -> Range<usize> {
        let text = self.slice(range.clone());
        let start = range.start + text.len() - text.trim_start().len();
        start..start + text.trim().len()
    }
}

/// Returns whether `text` has a letter or a digit. Most faces that are drawn with punctuation have none.
fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}
