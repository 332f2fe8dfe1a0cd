//! Properties of frames and of the renderer that must hold for any input. Tests and `cargo xtask fuzz` supply the
//! inputs.

use claw_adapter::markdown::keeps_letters;
use claw_protocol::{Draft, Segment};
use prost::Message as _;
use tokio::time::Instant;

use crate::{
    content::{self, Mention},
    frame::{DATA, Frame, Reassembler},
    limits::{MAX_CONTENT_BYTES, MAX_MESSAGE_CHARS, MAX_PARTS},
    markdown, render,
    stand_in::Posted,
};

/// Checks `input` in three roles: as frames that each follow a length byte, as an event that comes in parts, and as the
/// content of a message.
pub fn frames(input: &[u8]) {
    let mut parts = Reassembler::default();
    let now = Instant::now();
    let mut rest = input;
    let mut received = 0;
    let mut returned = 0;
    while let Some((&length, after)) = rest.split_first() {
        let (bytes, remaining) = after.split_at(after.len().min(length.into()));
        rest = remaining;
        let Ok(mut frame) = Frame::decode(bytes) else { continue };
        // An acknowledgement is the frame, written again.
        assert_eq!(Frame::decode(&*frame.encode_to_vec()).as_ref(), Ok(&frame));
        received += frame.payload.as_ref().map_or(0, Vec::len);
        returned += parts.add(&mut frame, now).ok().flatten().map_or(0, |event| event.len());
        assert!(returned <= received);
    }
    check_assembly(input, parts, now);

    let mentions =
        [Mention { key: "@_user_1", open_id: "ou_test", segment: Segment::mention("a") }];
    let content = String::from_utf8_lossy(input).into();
    for kind in ["text", "post", "interactive", "file"] {
        let source = content::Source {
            id: "om_test",
            kind: &kind.into(),
            content: &content,
            mentions: &mentions,
            is_from_bot: true,
        };
        let segments = content::parse(&source);
        assert!(!segments.is_empty() && !segments.contains(&Segment::text("")), "{segments:?}");
    }
}

/// Whatever `parts` holds already, `event` must come out whole with its last part, in any order and with repeats.
fn check_assembly(event: &[u8], mut parts: Reassembler, now: Instant) {
    let sum = 2 + event.len() % (MAX_PARTS - 1);
    // This id is too long for any frame of the input to have used it.
    let id = "i".repeat(256);
    let mut missing = Vec::from_iter(0..sum);
    for seq in event.iter().take(sum).map(|byte| usize::from(*byte) % sum).chain(0..sum) {
        let frame = Frame::new(7, DATA, "event").with("message_id", &id).with("sum", sum);
        let payload = &event[seq * event.len() / sum..(seq + 1) * event.len() / sum];
        let mut frame = Frame { payload: Some(payload.into()), ..frame.with("seq", seq) };
        missing.retain(|other| *other != seq);
        assert_eq!(parts.add(&mut frame, now), Ok(missing.is_empty().then(|| event.into())));
        if missing.is_empty() {
            break;
        }
    }
}

/// Sends `text` as a card and as a post. The stand-in must take it, show all of it and ping nobody.
pub fn feishu(text: &str) {
    let text = format!("{text:.MAX_MESSAGE_CHARS$}");
    let draft = Draft::new(vec![Segment::text(&text)]);
    let post = render::post(&draft);
    assert!(serde_json::Value::from(&*post).to_string().len() <= MAX_CONTENT_BYTES);
    assert_eq!(shown("post", &post), Ok(text.clone()));

    let Some(card) = render::card(&draft) else { return };
    match shown("interactive", &card) {
        Ok(shown) => assert!(keeps_letters(markdown::parse(&text), shown.chars()), "{card}"),
        // Feishu refuses a card with four tables, and then the post is sent.
        Err(code) => assert!(card.matches("|\\n").count() >= 4, "{code}: {card}"),
    }
}

fn shown(kind: &str, content: &str) -> Result<String, i64> {
    let posted = Posted::read(kind, content)?;
    assert!(!posted.pings, "{content}");
    Ok(posted.text)
}
