//! What must hold of the renderer for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_protocol::{Draft, Segment};
use pulldown_cmark::Event;

use crate::{
    limits::{TEXT_BYTES, TEXT_CHARS},
    render::{BREAK, is_active, parse, render},
};

/// Renders `text` as Markdown and as it is. Both must fit, keep all of it, and have no tag and no image.
pub fn wecom(text: &str) {
    let text = format!("{text:.TEXT_CHARS$}");
    let markdown = render(&Draft::new(vec![Segment::text(&text)]));
    let literal = render(&Draft::plain(&text));
    for out in [&markdown, &literal] {
        assert!(!["<@", "<think>", "</think>"].iter().any(|tag| out.contains(tag)), "{out:?}");
        assert!(!parse(out).any(|event| is_active(&event)), "{out:?}");
        assert!(out.len() <= TEXT_BYTES.min(4 * text.chars().count() + 8), "{out:?}");
    }
    assert_eq!(markdown.replace(BREAK, ""), text.replace(BREAK, ""));

    let words =
        |event| if let Event::Text(words) = event { words.into_string() } else { String::new() };
    let shown: String = parse(&literal).map(words).collect();
    // Markdown has one kind of line break.
    let bare = |text: &str| text.replace([BREAK, '\r'], "").trim_end_matches('\n').to_owned();
    assert_eq!(bare(&shown), bare(&text));
}
