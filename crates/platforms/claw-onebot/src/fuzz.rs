//! Properties of CQ codes and frames that must hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_protocol::{AccountId, Address, MediaKind, MediaSource, Segment, readable};
use claw_transport::{http::parse_url, public::may_be_public};
use serde_json::{Value, json};

use crate::{
    compose::compose,
    markdown,
    wire::{
        Body, Frame,
        cq::{Piece, pieces},
        emoji::ApprovalEmoji,
        qq_number,
    },
};

/// Checks `text` in four roles: as a message in the string form, as text that is escaped into such a message, as a
/// model's answer and as a frame.
pub fn cq(text: &str) {
    let written = pieces(text).map(|piece| match piece {
        Piece::Text(written) => written,
        Piece::Code(code) => code.written,
    });
    assert_eq!(written.collect::<String>(), text);
    assert!(read(&text.into()).is_some_and(|body| is_normalized(&body.segments)));

    let escaped = text.replace('&', "&amp;").replace('[', "&#91;").replace(']', "&#93;");
    let string = format!("x{escaped}[CQ:image,file={},url=u]", escaped.replace(',', "&#44;"));
    let array = json!([
        { "type": "text", "data": { "text": format!("x{text}") } },
        { "type": "image", "data": { "file": text, "url": "u" } },
    ]);
    let body = read(&string.into());
    assert_eq!(body, read(&array));
    assert!(body.is_some_and(|body| body.segments[0] == Segment::text(format!("x{text}"))));

    check_answer(text);
    check_frame(text);
}

/// Checks that only a face, a mention of one person and a public or attachable image take effect, and that everything
/// else stays as it was typed.
fn check_answer(text: &str) {
    let segments = compose(text, &|_| Some(MediaSource::Handle("attached".into())));
    let mut rest = text;
    for segment in &segments {
        let is_allowed = match segment {
            Segment::Text(_) => true,
            Segment::Face(id) => id.parse::<u32>().is_ok(),
            Segment::Mention { user, .. } => qq_number(user.as_str()).is_some(),
            Segment::Media(media) if media.kind == MediaKind::Image => match &media.source {
                MediaSource::Url(url) => parse_url(url).is_ok_and(|url| may_be_public(&url)),
                source => *source == MediaSource::Handle("attached".into()),
            },
            _ => false,
        };
        let after = match segment {
            Segment::Text(typed) => rest.strip_prefix(typed),
            _ => rest.strip_prefix("[CQ:").and_then(|code| Some(code.split_once(']')?.1)),
        };
        assert!(is_allowed && after.is_some(), "{segments:?}");
        rest = after.unwrap_or_default();
    }
    assert_eq!(rest, "");
}

/// Checks that every event which a frame produces survives being written as JSON and read back, as in the journal.
fn check_frame(text: &str) {
    let Ok(frame) = Frame::parse(text.as_bytes()) else { return };
    let account = AccountId::new("onebot", "test");
    _ = frame.kind();
    assert!(is_normalized(&Body::of(&frame).segments));
    let approval_emoji = ApprovalEmoji { approve: vec![76], reject: vec![77] };
    let mut events = frame.reactions(&account, &approval_emoji).unwrap_or_default();
    events.extend(frame.chat().and_then(|chat| frame.event(Address { account, chat }).ok()));
    for event in events {
        let stored = serde_json::to_vec(&event).unwrap_or_default();
        assert_eq!(serde_json::from_slice(&stored).ok(), Some(event));
    }
}

fn read(message: &Value) -> Option<Body> {
    Body::read(serde_json::from_str(&message.to_string()).ok()?)
}

/// Returns whether there is no empty text segment, and no two text segments in a row.
fn is_normalized(segments: &[Segment]) -> bool {
    !segments.contains(&Segment::text(""))
        && !segments.windows(2).any(|pair| matches!(pair, [Segment::Text(_), Segment::Text(_)]))
}

/// Strips the Markdown from `text`, which must leave no letter that it did not have. Then reads it as each kind of card.
pub fn plain(text: &str) {
    let stripped = readable(&markdown::join(&markdown::to_plain(&[Segment::text(text)])));
    assert!(
        text.contains('&')
            || stripped.chars().filter(|c| c.is_alphabetic()).all(|c| text.contains(c)),
        "{stripped:?}"
    );

    for kind in ["json", "xml"] {
        let card = json!([{ "type": kind, "data": { "data": text } }]);
        assert!(read(&card).is_some_and(|body| is_normalized(&body.segments)));
    }
}

#[test]
fn any_text_is_stripped_and_read_as_a_card() {
    let pieces = [
        "**",
        "`",
        "\n",
        "| a ",
        "|-",
        "[b](",
        ")",
        "- ",
        "> ",
        "<msg brief=\"",
        "\">",
        "{\"meta\":",
        "}",
        "茶",
    ];
    claw_testkit::random_texts(&pieces).for_each(|text| plain(&text));
}
