//! Cuts a message that is too long into parts that fit.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation as _;

use super::{
    boundary::{Boundary, strip_line_break},
    fence::{outline, slice},
};
use crate::Segment;

/// Holds the place of a segment that is not text.
const PLACEHOLDER: char = '\u{fffc}';

/// Adds `message` to `parts`, as parts of at most `limit` code points of which none is blank.
pub(super) fn cut(message: Vec<Segment>, limit: usize, parts: &mut Vec<Vec<Segment>>) {
    if message.iter().map(width).sum::<usize>() <= limit {
        return push_unless_blank(message, parts);
    }
    let flat = FlatMessage::new(message, limit);
    let mut start = 0;
    while start < flat.text.len() {
        let end = flat.best_end(start);
        push_unless_blank(flat.part(start..end), parts);
        start = flat.next_start(end);
    }
}

/// A message flattened into one string, with a placeholder for each segment that is not text.
struct FlatMessage {
    text: String,
    /// The segments that are not text, by the offsets of their placeholders.
    non_text: Vec<(usize, Segment)>,
    blocks: Vec<Block>,
    limit: usize,
}

/// A fenced block that is closed before a cut and opened again after it.
struct Block {
    whole: Range<usize>,
    /// The code, without the line breaks that separate it from the fence.
    code: Range<usize>,
    opener: String,
    closer: String,
}

impl FlatMessage {
    fn new(message: Vec<Segment>, limit: usize) -> Self {
        let mut flat =
            Self { text: String::new(), non_text: Vec::new(), blocks: Vec::new(), limit };
        for segment in message {
            if let Segment::Text(text) = &segment {
                flat.text.push_str(text);
            } else {
                flat.non_text.push((flat.text.len(), segment));
                flat.text.push(PLACEHOLDER);
            }
        }
        let text = &flat.text;
        let blocks = outline(text).filter_map(|(_, fence)| {
            let fence = fence?;
            let code = strip_line_break(slice(text, fence.opener.end..fence.end))?;
            let start = fence.end - code.len();
            let end = fence.closer.as_ref().map_or(fence.end, |closer| {
                let above = slice(text, 0..closer.start - 1);
                above.strip_suffix('\r').unwrap_or(above).len()
            });
            let block = Block {
                whole: fence.opener.start..fence.end,
                code: start..end,
                opener: format!("{}\n", slice(text, fence.opener)),
                closer: format!("\n{}", slice(text, fence.closer.unwrap_or(fence.marker))),
            };
            // If repeating the fence's lines would take over half of each part, the block is cut like prose.
            let leaves_room = block.opener.len() + block.closer.len() <= limit / 2;
            (leaves_room && !block.opener.contains(PLACEHOLDER)).then_some(block)
        });
        flat.blocks = blocks.collect();
        flat
    }

    /// Returns where the part that begins at `start` ends: at the best kind of boundary that fits, and as late as
    /// possible.
    fn best_end(&self, start: usize) -> usize {
        let rest = slice(&self.text, start..self.text.len());
        let graphemes =
            rest.grapheme_indices(true).map(|(at, grapheme)| start + at + grapheme.len());
        // A grapheme longer than a whole message has to be cut, or the platform would refuse it.
        let mut chars = rest.char_indices().map(|(at, c)| start + at + c.len_utf8());
        self.best_end_among(start, graphemes)
            .or_else(|| self.best_end_among(start, chars.clone()))
            .or_else(|| chars.next())
            .unwrap_or(self.text.len())
    }

    /// Returns the best of the candidate `ends`, or `None` if none of them gives a part that fits.
    fn best_end_among(&self, start: usize, ends: impl Iterator<Item = usize>) -> Option<usize> {
        let mut used = self.block_at(start).map_or(0, |block| block.opener.chars().count());
        let mut counted = start;
        let mut best = None;
        for end in ends {
            used += self.width(counted..end);
            counted = end;
            if used > self.limit {
                break;
            }
            let closer = self.block_at(end).map_or(0, |block| block.closer.chars().count());
            let boundary = self.boundary(start, end);
            if boundary != Boundary::Forbidden && used + closer <= self.limit {
                best = best.max(Some((boundary, end)));
            }
        }
        best.map(|(_, end)| end)
    }

    /// Classifies a cut at `at`, in the part that begins at `start`.
    fn boundary(&self, start: usize, at: usize) -> Boundary {
        let after = slice(&self.text, at..self.text.len());
        match self.block_at(at) {
            Some(block) if block.code.start < at && at < block.code.end => Boundary::in_code(after),
            Some(_) => Boundary::Forbidden,
            // A cut beside a fence ranks as a paragraph break, so that a block which fits stays whole.
            None if self.borders_block(at, after) => Boundary::Paragraph,
            None => Boundary::in_prose(slice(&self.text, start..at), after),
        }
    }

    /// Returns the block that a cut at `at` would fall inside.
    fn block_at(&self, at: usize) -> Option<&Block> {
        let next = self.blocks.partition_point(|block| block.whole.end <= at);
        self.blocks.get(next).filter(|block| block.whole.start < at)
    }

    /// Returns whether `at` is on the line break just before or just after a block.
    fn borders_block(&self, at: usize, after: &str) -> bool {
        strip_line_break(after).is_some_and(|below| {
            let below = self.text.len() - below.len();
            self.block_at(at - 1).is_some() || self.block_at(below + 1).is_some()
        })
    }

    /// Returns where the next part begins: past the white space at the cut, but not past a line's indentation.
    fn next_start(&self, end: usize) -> usize {
        let rest = slice(&self.text, end..self.text.len());
        if self.block_at(end).is_some() {
            return self.text.len() - strip_line_break(rest).unwrap_or(rest).len();
        }
        let space = slice(rest, 0..rest.len() - rest.trim_start().len());
        end + space.rfind('\n').map_or(space.len(), |at| at + 1)
    }

    fn non_text_in(&self, range: &Range<usize>) -> impl Iterator<Item = &(usize, Segment)> {
        let first = self.non_text.partition_point(|(at, _)| *at < range.start);
        self.non_text.iter().skip(first).take_while(|(at, _)| *at < range.end)
    }

    fn width(&self, range: Range<usize>) -> usize {
        let extra: usize = self.non_text_in(&range).map(|(_, segment)| width(segment) - 1).sum();
        slice(&self.text, range).chars().count() + extra
    }

    /// Turns `range` back into segments, and reopens or closes a block that it cuts through.
    fn part(&self, range: Range<usize>) -> Vec<Segment> {
        let mut part = Vec::new();
        let mut text =
            self.block_at(range.start).map(|block| block.opener.clone()).unwrap_or_default();
        let mut from = range.start;
        for (at, segment) in self.non_text_in(&range) {
            text.push_str(slice(&self.text, from..*at));
            part.extend([Segment::Text(std::mem::take(&mut text)), segment.clone()]);
            from = at + PLACEHOLDER.len_utf8();
        }
        text.push_str(slice(&self.text, from..range.end));
        match self.block_at(range.end) {
            Some(block) => text.push_str(&block.closer),
            None => text.truncate(text.trim_end().len()),
        }
        part.push(Segment::Text(text));
        part.retain(|segment| width(segment) > 0);
        part
    }
}

/// Returns a segment's length in code points. A mention counts as the `@name` that is shown, and any other segment that
/// is not text counts as one.
fn width(segment: &Segment) -> usize {
    match segment {
        Segment::Text(text) => text.chars().count(),
        Segment::Mention { user, name } => {
            1 + name.as_deref().unwrap_or(user.as_str()).chars().count()
        }
        _ => 1,
    }
}

fn push_unless_blank(part: Vec<Segment>, parts: &mut Vec<Vec<Segment>>) {
    let is_blank =
        |segment: &Segment| matches!(segment, Segment::Text(text) if text.trim().is_empty());
    if !part.iter().all(is_blank) {
        parts.push(part);
    }
}
