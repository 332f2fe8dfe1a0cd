//! Properties of the renderer that hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_adapter::markdown::{ZERO_WIDTH_SPACE, is_html_or_image, parse};
use claw_protocol::{Draft, Segment};
use pulldown_cmark::Event;

use crate::{
    limits::{TEXT_BYTES, TEXT_CHARS},
    render::render,
};

/// Renders `text` both as Markdown and as literal text. Both results must fit, keep all of the text, and have no tag
/// and no image.
pub fn wecom(text: &str) {
    let text = format!("{text:.TEXT_CHARS$}");
    let markdown = render(&Draft::new(vec![Segment::text(&text)]));
    let literal = render(&Draft::plain(&text));
    for out in [&markdown, &literal] {
        assert!(!["<@", "<think>", "</think>"].iter().any(|tag| out.contains(tag)), "{out:?}");
        assert!(!parse(out).any(|event| is_html_or_image(&event)), "{out:?}");
        assert!(out.len() <= TEXT_BYTES.min(4 * text.chars().count() + 8), "{out:?}");
    }
    assert_eq!(markdown.replace(ZERO_WIDTH_SPACE, ""), text.replace(ZERO_WIDTH_SPACE, ""));

    let words =
        |event| if let Event::Text(words) = event { words.into_string() } else { String::new() };
    let shown: String = parse(&literal).map(words).collect();
    // Markdown has one kind of line break.
    let bare =
        |text: &str| text.replace([ZERO_WIDTH_SPACE, '\r'], "").trim_end_matches('\n').to_owned();
    assert_eq!(bare(&shown), bare(&text));
}
