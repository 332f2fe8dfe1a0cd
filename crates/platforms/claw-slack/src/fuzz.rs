//! Properties of reading and writing mrkdwn that hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_adapter::markdown::keeps_letters;
use claw_protocol::{Draft, Segment};
use serde_json::Value;

use crate::{blocks, content, limits::MESSAGE_CHARS, mrkdwn, stand_in::Post};

/// Parses `text` as a received message, then sends it both as Markdown and as literal text. The stand-in must accept
/// it, show all of it and ping nobody.
pub fn slack(text: &str) {
    let text = format!("{text:.MESSAGE_CHARS$}");
    if text.trim().is_empty() {
        return;
    }
    assert!(!mrkdwn::parse(&text).contains(&Segment::text("")));
    assert_eq!(mrkdwn::parse(&mrkdwn::escape(&text)), [Segment::text(&text)]);

    let draft = Draft::new(vec![Segment::text(&text)]);
    for exact in [content::plain(&draft), content::formatted(&Draft::plain(&text))] {
        assert_eq!(
            Post::read(&exact).map(|post| (post.text, post.pings)),
            Ok((text.clone(), false))
        );
    }
    let formatted = content::formatted(&draft);
    match Post::read(&formatted) {
        Ok(post) => assert!(
            !post.pings && keeps_letters(mrkdwn::events(&text), post.text.chars()),
            "{formatted}"
        ),
        // Only too many blocks may be refused. The adapter then sends the plain form, which was checked above.
        Err(why) => assert!(formatted["blocks"].get(50).is_some(), "{why}: {formatted}"),
    }
    check_pieces(&mrkdwn::render(&text));
}

/// Each piece must fit, and hold only whole escapes and whole links to the web or to mail.
fn check_pieces(rendered: &str) {
    const LIMIT: usize = 100;
    let length = |token: &str| token.find('>').unwrap_or(token.len());
    let links_fit = rendered.split('<').skip(1).all(|token| length(token) < LIMIT - 10);
    for piece in mrkdwn::split(rendered, LIMIT) {
        let is_always_followed_by = |mark, endings: [&str; 3]| {
            piece
                .split(mark)
                .skip(1)
                .all(|rest| endings.iter().any(|ending| rest.starts_with(ending)))
        };
        assert!(
            piece.len() <= LIMIT && is_always_followed_by('&', ["amp;", "lt;", "gt;"]),
            "{piece:?}"
        );
        assert!(is_always_followed_by('<', ["https://", "http://", "mailto:"]), "{piece:?}");
        assert!(!links_fit || piece.split('<').skip(1).all(|link| link.contains('>')), "{piece:?}");
        assert!(piece.matches("```").count().is_multiple_of(2), "{piece:?}");
    }
}

/// Reads `input` as the blocks of a received message. They give mrkdwn, which must parse into no empty text.
pub fn blocks(input: &[u8]) {
    let Ok(Value::Array(given)) = serde_json::from_slice(input) else { return };
    assert!(!mrkdwn::parse(&blocks::read(&given)).contains(&Segment::text("")));
}

#[test]
fn any_nesting_of_blocks_is_read() {
    let openings = [
        r#"{"type":"rich_text","elements":["#,
        r#"{"type":"rich_text_list","elements":["#,
        r#"{"fields":["#,
    ];
    let leaves =
        [r#"{"type":"text","text":"<"},"#, r#"{"type":"text","text":""},"#, r#"{"type":"user"},"#];
    for text in claw_testkit::random_texts(&[openings, leaves].concat()) {
        blocks(format!("[{text}null{}]", "]}".repeat(text.matches('[').count())).as_bytes());
    }
}
