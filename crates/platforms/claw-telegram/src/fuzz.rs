//! Properties of reading and rendering that must hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_adapter::markdown::keeps_letters;
use claw_protocol::Segment;
use serde_json::json;

use crate::{content::Content, limits::MAX_CHARS, render, rich, wire::BotUser};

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

/// Reads `input` as a rich message, which must give no empty text, and no two texts in a row.
pub fn rich(input: &[u8]) {
    let Ok(message) = serde_json::from_slice(input) else { return };
    let me = BotUser { id: 10001, username: "claw_bot".into(), can_read_all_group_messages: true };
    let mut content = Content { segments: Vec::new(), mentions_other_bot: false };
    rich::read(&message, &me, &mut content);
    let segments = content.segments;
    assert!(!segments.contains(&Segment::text("")), "{segments:?}");
    assert!(!segments.windows(2).any(|pair| matches!(pair, [Segment::Text(_), Segment::Text(_)])));
}

#[test]
fn any_nesting_of_blocks_is_read() {
    let pieces = [
        r#"{"blocks":["#,
        r#"{"items":["#,
        r#"{"text":["#,
        r#""茶","#,
        r#""","#,
        r#"{"text":"a"},"#,
    ];
    for text in claw_testkit::random_texts(&pieces) {
        let ends = "]}".repeat(text.matches('[').count());
        rich(format!(r#"{{"blocks":[{text}null{ends}]}}"#).as_bytes());
    }
}
