//! Length cuts.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation as _;

use super::{
    fence::{outline, slice},
    seam::{Seam, strip_break},
};
use crate::Segment;

/// Holds the place of a segment that is not text.
const PLACEHOLDER: char = '\u{fffc}';

/// Adds `message` to `parts`, as parts of at most `limit` code points of which none is blank.
pub(super) fn cut(message: Vec<Segment>, limit: usize, parts: &mut Vec<Vec<Segment>>) {
    if message.iter().map(width).sum::<usize>() <= limit {
        return push_unless_blank(message, parts);
    }
    let page = Page::new(message, limit);
    let mut start = 0;
    while start < page.text.len() {
        let end = page.best_end(start);
        push_unless_blank(page.part(start..end), parts);
        start = page.resume(end);
    }
}

/// A message as one text.
struct Page {
    text: String,
    /// The segments that are not text, by the offsets of their placeholders.
    inserts: Vec<(usize, Segment)>,
    blocks: Vec<Block>,
    limit: usize,
}

/// A fenced block that is closed before a cut and opened again after it.
struct Block {
    whole: Range<usize>,
    /// The code, without the line breaks that part it from the fence.
    code: Range<usize>,
    opener: String,
    closer: String,
}

impl Page {
    fn new(message: Vec<Segment>, limit: usize) -> Self {
        let mut page = Self { text: String::new(), inserts: Vec::new(), blocks: Vec::new(), limit };
        for segment in message {
            if let Segment::Text(text) = &segment {
                page.text.push_str(text);
            } else {
                page.inserts.push((page.text.len(), segment));
                page.text.push(PLACEHOLDER);
            }
        }
        let text = &page.text;
        let blocks = outline(text).filter_map(|(_, fence)| {
            let fence = fence?;
            let code = strip_break(slice(text, fence.opener.end..fence.end))?;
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
            // A fence whose own lines would crowd out the code is cut like prose.
            let roomy = block.opener.len() + block.closer.len() <= limit / 2;
            (roomy && !block.opener.contains(PLACEHOLDER)).then_some(block)
        });
        page.blocks = blocks.collect();
        page
    }

    /// Returns the last of the best seams at which the part that begins at `start` fits.
    fn best_end(&self, start: usize) -> usize {
        let rest = slice(&self.text, start..self.text.len());
        let graphemes = rest.grapheme_indices(true).map(|(at, one)| start + at + one.len());
        // A grapheme longer than a whole message has to be cut, or the platform would refuse it.
        let mut chars = rest.char_indices().map(|(at, c)| start + at + c.len_utf8());
        self.best_among(start, graphemes)
            .or_else(|| self.best_among(start, chars.clone()))
            .or_else(|| chars.next())
            .unwrap_or(self.text.len())
    }

    fn best_among(&self, start: usize, ends: impl Iterator<Item = usize>) -> Option<usize> {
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
            let seam = self.seam(start, end);
            if seam != Seam::Closed && used + closer <= self.limit {
                best = best.max(Some((seam, end)));
            }
        }
        best.map(|(_, end)| end)
    }

    fn seam(&self, start: usize, at: usize) -> Seam {
        let after = slice(&self.text, at..self.text.len());
        match self.block_at(at) {
            Some(block) if block.code.start < at && at < block.code.end => Seam::in_code(after),
            Some(_) => Seam::Closed,
            // Beside a fence is as good as between paragraphs, so that a block which fits stays whole.
            None if self.borders_block(at, after) => Seam::Paragraph,
            None => Seam::in_prose(slice(&self.text, start..at), after),
        }
    }

    /// Returns the block that a cut at `at` would fall inside.
    fn block_at(&self, at: usize) -> Option<&Block> {
        let next = self.blocks.partition_point(|block| block.whole.end <= at);
        self.blocks.get(next).filter(|block| block.whole.start < at)
    }

    fn borders_block(&self, at: usize, after: &str) -> bool {
        strip_break(after).is_some_and(|below| {
            let below = self.text.len() - below.len();
            self.block_at(at - 1).is_some() || self.block_at(below + 1).is_some()
        })
    }

    /// Returns where the next part begins: past the white space at the cut, but not past a line's indentation.
    fn resume(&self, end: usize) -> usize {
        let rest = slice(&self.text, end..self.text.len());
        if self.block_at(end).is_some() {
            return self.text.len() - strip_break(rest).unwrap_or(rest).len();
        }
        let space = slice(rest, 0..rest.len() - rest.trim_start().len());
        end + space.rfind('\n').map_or(space.len(), |at| at + 1)
    }

    fn inserts_in(&self, range: &Range<usize>) -> impl Iterator<Item = &(usize, Segment)> {
        let first = self.inserts.partition_point(|(at, _)| *at < range.start);
        self.inserts.iter().skip(first).take_while(|(at, _)| *at < range.end)
    }

    fn width(&self, range: Range<usize>) -> usize {
        let extra: usize = self.inserts_in(&range).map(|(_, segment)| width(segment) - 1).sum();
        slice(&self.text, range).chars().count() + extra
    }

    fn part(&self, range: Range<usize>) -> Vec<Segment> {
        let mut part = Vec::new();
        let mut text = self.block_at(range.start).map(|b| b.opener.clone()).unwrap_or_default();
        let mut from = range.start;
        for (at, segment) in self.inserts_in(&range) {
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

/// A mention counts as the `@name` that is shown, and any other segment as one character.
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
    if !part.iter().all(|segment| matches!(segment, Segment::Text(text) if text.trim().is_empty()))
    {
        parts.push(part);
    }
}
