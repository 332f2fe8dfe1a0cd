//! Properties that the splitter and the outgoing filter must have for any answer.
//!
//! Tests and `cargo xtask fuzz` supply the answers.
//!
//! This module is built only for those, and promises nothing.

use crate::{
    Masker, Media, MediaKind, MediaSource, Secret, Segment,
    reply::{MixedLines, ReplyRules, is_no_reply, shape, split_fences, visible, visible_so_far},
};

/// Splits `text` by rules that its first two characters choose.
pub fn splitter(text: &str) {
    let mut chars = text.chars();
    let mut choose = || chars.next().map_or(0, |c| c as usize);
    let flags = choose();
    let extra_chars = choose();
    let rules = ReplyRules {
        max_chars: 20 + extra_chars % 100,
        max_parts: 1 + (flags >> 3) % 4,
        quoted_lines: flags & 1 > 0,
        strip_quotes: flags & 2 > 0,
        mixed_lines: if flags & 4 > 0 { MixedLines::QuotedOnly } else { MixedLines::KeepAll },
        ..ReplyRules::default()
    };
    check_parts(chars.as_str(), &rules);
}

/// Filters `text` as an answer, as the start of one, and as reasoning.
pub fn filter(text: &str) {
    let shown = visible(text);
    assert!(is_subsequence(shown.chars(), text) && shown.trim() == shown, "{shown:?}");
    let lower = text.to_ascii_lowercase();
    let has_no_reply = text.contains("NO_REPLY");
    if !has_no_reply && !text.contains(['<', '[', '◁']) {
        assert_eq!(shown, text.trim());
    }
    let preview = visible_so_far(text);
    assert!(is_subsequence(preview.chars(), text) && !is_no_reply(&preview), "{preview:?}");

    if !lower.contains("</") || !lower.contains("think") {
        assert_eq!(visible(&format!("A <think>{text}</think>B")), "A B");
        assert!(["A", ""].contains(&&*visible_so_far(&format!("A <think>{text}"))));
    }
    let fence = "`".repeat(text.matches('`').count() + 3);
    let code = format!("{fence}\n{text}\n{fence}");
    assert_eq!(visible(&code), code);

    let masker = Masker::new(["test-key", "test-key-two"].map(Secret::from));
    let masked = masker.mask(&shown);
    assert!(!masked.contains("test-key"), "{masked:?}");
    assert!(masked == shown || shown.contains("test-key"), "{masked:?}");
}

/// Checks that the parts fit, that none is blank, and that nothing is lost or made up.
fn check_parts(text: &str, rules: &ReplyRules) {
    assert_eq!(split_fences(text).map(|(piece, _)| piece).collect::<String>(), text);
    let shaped = shape(text, rules, None, &compose);
    let parts: Vec<String> =
        shaped.iter().map(|part| part.iter().map(to_symbol).collect()).collect();
    for part in &parts {
        let width = part.chars().count() + part.matches('☎').count() * "200001".len();
        assert!(width <= rules.max_chars && !part.trim().is_empty(), "{part:?}");
        assert!(!part.contains('▤') || part == "▤", "{part:?}");
    }
    if rules.quoted_lines && rules.mixed_lines == MixedLines::QuotedOnly {
        return;
    }
    let is_significant = |c: &char| !(c.is_whitespace() || rules.quoted_lines && *c == '"');
    let joined = parts.concat();
    assert!(is_subsequence(text.chars().filter(is_significant), &joined), "{parts:?}");
    // Only a fence's own lines are ever repeated.
    if !text.contains("```") && !text.contains("~~~") {
        assert!(
            joined.chars().filter(is_significant).eq(text.chars().filter(is_significant)),
            "{parts:?}"
        );
    }
}

/// Reads `☺` as a face, `☎` as a mention, `▣` as an image and `▤` as a file.
pub(crate) fn compose(text: &str) -> Vec<Segment> {
    let media = |kind| Segment::Media(Media::new(kind, "", MediaSource::Handle("h".into())));
    let mut segments = Vec::new();
    for c in text.chars() {
        match (c, segments.last_mut()) {
            ('☺', _) => segments.push(Segment::Face("14".into())),
            ('☎', _) => segments.push(Segment::mention("200001")),
            ('▣', _) => segments.push(media(MediaKind::Image)),
            ('▤', _) => segments.push(media(MediaKind::File)),
            (c, Some(Segment::Text(text))) => text.push(c),
            (c, _) => segments.push(Segment::text(c)),
        }
    }
    segments
}

/// Undoes [`compose`].
fn to_symbol(segment: &Segment) -> &str {
    match segment {
        Segment::Text(text) => text,
        Segment::Face(_) => "☺",
        Segment::Mention { .. } => "☎",
        Segment::Media(Media { kind: MediaKind::Image, .. }) => "▣",
        _ => "▤",
    }
}

/// Returns whether `whole` contains every character of `subsequence`, in order.
fn is_subsequence(mut subsequence: impl Iterator<Item = char>, whole: &str) -> bool {
    let mut whole = whole.chars();
    subsequence.all(|wanted| whole.any(|c| c == wanted))
}
