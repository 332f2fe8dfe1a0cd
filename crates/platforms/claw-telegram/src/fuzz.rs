//! Properties of the renderer that must hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_adapter::markdown::keeps_letters;
use claw_protocol::Segment;
use serde_json::json;

use crate::{limits::MAX_CHARS, render};

/// Sends `text` as Markdown and as it is. The stand-in must take it, show all of it and ping nobody.
pub fn telegram(text: &str) {
    let text = format!("{text:.MAX_CHARS$}");
    if text.trim().is_empty() {
        return;
    }
    let segments = [Segment::text(&text)];
    let plain = render::plain(&segments);
    assert_eq!(plain.read(), Ok((text.clone(), false)), "{}", json!(plain));

    let html = render::html(&segments);
    match html.read() {
        Ok((shown, pings)) => {
            assert!(!pings && keeps_letters(render::parse(&text), shown.chars()), "{}", json!(html))
        }
        // After these two refusals, the adapter sends the plain form instead.
        Err(why) => {
            assert!(why.ends_with("too long") || why.ends_with("is empty"), "{}", json!(html));
        }
    }
}
