//! Markdown code fences, inside which text is left unchanged.

use std::ops::Range;

/// Splits `text` into prose and fenced blocks. Each piece comes with `true` if it is a block, and no text is lost.
///
/// ```
/// let pieces: Vec<_> = claw_protocol::reply::split_fences("Run:\n~~~\nls\n~~~\nDone.").collect();
/// assert_eq!(pieces, [("Run:\n", false), ("~~~\nls\n~~~", true), ("\nDone.", false)]);
/// ```
pub fn split_fences(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let blocks = outline(text).filter_map(|(line, fence)| Some(line.start..fence?.end));
    let mut previous_end = 0;
    blocks
        .chain(std::iter::once(text.len()..text.len()))
        .flat_map(move |block| {
            let prose = std::mem::replace(&mut previous_end, block.end)..block.start;
            [(slice(text, prose), false), (slice(text, block), true)]
        })
        .filter(|(piece, _)| !piece.is_empty())
}

/// Where one fenced block lies in a text. No range includes the line break after it.
pub(super) struct Fence {
    /// The opening line.
    pub opener: Range<usize>,
    /// The backticks or tildes on that line.
    pub marker: Range<usize>,
    /// The closing line, unless the text ends first.
    pub closer: Option<Range<usize>>,
    /// Where the block ends.
    pub end: usize,
}

impl Fence {
    /// Returns the block that opens on the line starting at `start`, if one does.
    ///
    /// Any indentation is accepted, since models put fences inside lists.
    pub(super) fn at(text: &str, start: usize) -> Option<Self> {
        let mut lines = lines(text, start);
        let (opener, line) = lines.next()?;
        let rest = line.trim_start();
        let mark = rest.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let info = rest.trim_start_matches(mark);
        let marker = opener.end - rest.len()..opener.end - info.len();
        if marker.len() < 3 || info.contains(mark) {
            return None;
        }
        let closes = |line: &str| line.len() >= marker.len() && line.chars().all(|c| c == mark);
        let closer = lines.find(|(_, line)| closes(line.trim())).map(|(range, _)| range);
        let end = closer.as_ref().map_or(text.len(), |closer| closer.end);
        Some(Self { opener, marker, closer, end })
    }
}

/// Returns each line of `text` with the block that it opens. A block's other lines are skipped.
pub(super) fn outline(text: &str) -> impl Iterator<Item = (Range<usize>, Option<Fence>)> {
    let mut fenced_until = 0;
    lines(text, 0).filter_map(move |(line, _)| {
        if line.start < fenced_until {
            return None;
        }
        let fence = Fence::at(text, line.start);
        fenced_until = fence.as_ref().map_or(0, |fence| fence.end);
        Some((line, fence))
    })
}

/// Returns a part of `text` whose ends were found by scanning it, and so lie between characters.
pub(super) fn slice(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

fn lines(text: &str, mut start: usize) -> impl Iterator<Item = (Range<usize>, &str)> {
    slice(text, start..text.len()).split_inclusive('\n').map(move |whole| {
        let line = whole.trim_end_matches(['\r', '\n']);
        let range = start..start + line.len();
        start += whole.len();
        (range, line)
    })
}
