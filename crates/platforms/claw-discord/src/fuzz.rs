//! Properties of the renderer that hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_protocol::{Draft, Segment};

use crate::{limits::MAX_CHARS, send::Rendered, stand_in::http::check};

/// Sends `text` both as Markdown and as literal text. The stand-in must accept it, show all of it and ping nobody.
pub fn discord(text: &str) {
    let text = format!("{text:.MAX_CHARS$}");
    if text.trim().is_empty() {
        return;
    }
    let rendered = shown_text(&Draft::new(vec![Segment::text(&text)]));
    let is_ignored =
        |character: char| character.is_whitespace() || "\\`\u{200b}".contains(character);
    let words = |text: &str| text.replace(is_ignored, "");
    assert_eq!(words(&rendered), words(&text));
    if !rendered.contains('`') {
        let bare = rendered.replace("\\\\", "/").replace("\\<", "/");
        assert!(
            !["<@", "<#", "@everyone", "@here"].iter().any(|code| bare.contains(code)),
            "{bare:?}"
        );
    }

    let escaped = shown_text(&Draft::plain(&text));
    let mut chars = escaped.chars();
    let mut shown = String::new();
    while let Some(character) = chars.next() {
        assert!(!"<@`*|".contains(character), "{escaped:?}");
        shown.extend(if character == '\\' { chars.next() } else { Some(character) });
    }
    assert_eq!(shown, text);
}

/// Returns the text that the stand-in gets.
fn shown_text(draft: &Draft) -> String {
    let body = Rendered::new(draft).map(|rendered| rendered.body(draft)).unwrap_or_default();
    let outcome = check(&body, false);
    assert!(matches!(outcome, Ok((_, false))), "{outcome:?}: {body}");
    outcome.unwrap_or_default().0
}
