//! Properties of the renderer that hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_adapter::markdown::keeps_letters;
use pulldown_cmark::Event;

use crate::{
    limits::{MESSAGE_BYTES, MESSAGE_CHARS},
    markdown::{Rendered, TITLE_CHARS, is_harmless, parse, render},
};

/// Renders `text`. Unless the renderer falls back to plain text, the result must have a title, show all of the text,
/// and hold no HTML, image or unsafe link.
pub fn dingtalk(text: &str) {
    let source = format!("{text:.MESSAGE_CHARS$}");
    let Some(Rendered { title, text }) = render(&source) else { return };
    assert!((1..=TITLE_CHARS).contains(&title.chars().count()), "{title:?}");
    assert!(text.len() <= MESSAGE_BYTES);
    let mut shown = String::new();
    for event in parse(&text) {
        assert!(is_harmless(&event), "{text:?}");
        if let Event::Text(words) | Event::Code(words) = event {
            shown.push_str(&words);
        }
    }
    assert!(keeps_letters(parse(&source), shown.chars()), "{text:?}");
}
