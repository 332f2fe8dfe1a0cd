//! What must hold of the renderer for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_protocol::{Draft, Segment};

use crate::{limits::MAX_CHARS, send::Rendered, stand_in::http::check};

/// Sends `text` as Markdown and as it is. The stand-in must take it, show all of it and ping nobody.
pub fn discord(text: &str) {
    let text = format!("{text:.MAX_CHARS$}");
    if text.trim().is_empty() {
        return;
    }
    let rendered = sent(&Draft::new(vec![Segment::text(&text)]));
    let words =
        |text: &str| text.replace(|c: char| c.is_whitespace() || "\\`\u{200b}".contains(c), "");
    assert_eq!(words(&rendered), words(&text));
    if !rendered.contains('`') {
        let bare = rendered.replace("\\\\", "/").replace("\\<", "/");
        assert!(
            !["<@", "<#", "@everyone", "@here"].iter().any(|code| bare.contains(code)),
            "{bare:?}"
        );
    }

    let escaped = sent(&Draft::plain(&text));
    let (mut chars, mut shown) = (escaped.chars(), String::new());
    while let Some(c) = chars.next() {
        assert!(!"<@`*|".contains(c), "{escaped:?}");
        shown.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    assert_eq!(shown, text);
}

/// Returns the text that the stand-in gets.
fn sent(draft: &Draft) -> String {
    let body = Rendered::new(draft).map(|rendered| rendered.body(draft)).unwrap_or_default();
    let verdict = check(&body, false);
    assert!(matches!(verdict, Ok((_, false))), "{verdict:?}: {body}");
    verdict.unwrap_or_default().0
}
