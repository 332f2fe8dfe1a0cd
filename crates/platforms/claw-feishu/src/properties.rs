//! Seeded property tests of the parsers and the renderer.

use claw_protocol::{Segment, adapter::BadInput, readable};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use prost::Message as _;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    content::{self, Mention, Source},
    frame::{CONTROL, DATA, Frame, Reassembler},
    fuzz,
    limits::{MAX_EVENT_BYTES, MAX_PARTIAL_EVENTS, MAX_PARTS, PARTS_TIMEOUT},
    markdown,
};

const MARKUP: &[&str] = &[
    "<at id=all>",
    "</at>",
    "<",
    "at ",
    "&lt;",
    "`",
    "```",
    "\n",
    "\n\n",
    "*",
    "**",
    "[",
    "](",
    ")",
    "!",
    "\\",
    "> ",
    "- ",
    "|",
    "\n|---|\n",
    "https://example.com",
    " ",
    "    ",
    "好",
    "![a](https://example.com)",
];

fn joined(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

fn part(id: usize, sum: usize, seq: usize, bytes: &[u8]) -> Frame {
    let frame =
        Frame::new(7, DATA, "event").with("message_id", id).with("sum", sum).with("seq", seq);
    Frame { payload: Some(bytes.into()), ..frame }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_card_shows_all_and_has_no_mention_and_no_image(source in joined(MARKUP)) {
        fuzz::feishu(&source);
    }

    #[test]
    fn an_event_comes_whole_whatever_frames_came_before(
        frames in prop::collection::vec((0..3_usize, 0..4_usize, 0..4_usize), 0..6),
    ) {
        let written = |(id, sum, seq)| part(id, sum, seq, b"a").encode_length_delimited_to_vec();
        fuzz::frames(&Vec::from_iter(frames.into_iter().flat_map(written)));
    }

    #[test]
    fn received_text_loses_nothing(text in joined(&["@", "@_user_1", "@_user_", "0", "好", " "])) {
        let mentions = [Mention { key: "@_user_1", open_id: "", segment: Segment::mention("_user_1") }];
        let text = text + ".";
        let content = json!({ "text": text }).to_string().into();
        let source = Source {
            id: "om_test",
            kind: &"text".into(),
            content: &content,
            mentions: &mentions,
            is_from_bot: false,
        };
        prop_assert_eq!(readable(&content::parse(&source)), text);
    }

    #[test]
    fn received_markdown_loses_no_words(text in joined(MARKUP)) {
        let content = json!({ "content": [[{ "tag": "md", "text": format!("{text}.") }]] });
        let source = Source {
            id: "om_test",
            kind: &"post".into(),
            content: &content,
            mentions: &[],
            is_from_bot: false,
        };
        let read = readable(&content::parse(&source));
        // Only a mention's tags, and the name between them, may go.
        let is_unchanged = read == format!("{text}.");
        let may_lose_mention = text.contains("<at ") && read.ends_with('.');
        prop_assert!(is_unchanged || may_lose_mention, "{read}");
    }

    #[test]
    fn parts_join_in_any_order(order in Just(Vec::from_iter(0..6)).prop_shuffle()) {
        let mut parts = Reassembler::default();
        let bytes = "分段事件".as_bytes();
        let add = |seq: usize| {
            let mut frame = part(1, 6, seq, &bytes[2 * seq..][..2]);
            parts.add(&mut frame, Instant::now()).unwrap()
        };
        prop_assert_eq!(order.into_iter().filter_map(add).collect::<Vec<_>>(), [bytes]);
    }
}

#[test]
fn parts_are_bounded() {
    let mut parts = Reassembler::default();
    let now = Instant::now();
    assert_eq!(parts.add(&mut part(0, MAX_PARTS + 1, 0, b""), now), Err(BadInput::Oversized));
    assert_eq!(
        parts.add(&mut part(0, 2, 0, &vec![0; MAX_EVENT_BYTES + 1]), now),
        Err(BadInput::Oversized)
    );
    assert_eq!(parts.add(&mut part(0, 2, 2, b""), now), Err(BadInput::Malformed));
    for id in 0..=MAX_PARTIAL_EVENTS {
        assert_eq!(parts.add(&mut part(id, 2, 0, b"a"), now), Ok(None));
    }
    assert_eq!(parts.add(&mut part(1, 2, 1, b"b"), now), Ok(Some(b"ab".into())));
    assert_eq!(parts.add(&mut part(0, 2, 1, b"b"), now), Ok(None));
    assert_eq!(parts.add(&mut part(2, 2, 1, b"b"), now + PARTS_TIMEOUT), Ok(None));
}

#[test]
fn a_ping_has_the_bytes_that_the_official_sdks_send() {
    let ping = Frame::new(7, CONTROL, "ping").encode_to_vec();
    assert_eq!(ping, b"\x08\0\x10\0\x18\x07\x20\0\x2a\x0c\x0a\x04type\x12\x04ping");
}

#[test]
fn common_markdown_keeps_its_shape() {
    let source = "# Plan\n\n**Ship** `a<b` [spec](https://example.com)\n\n1. one\n    - inner\n2. two\n\n> quoted\n\n```rust\nlet a = b < c;\n```";
    assert_eq!(markdown::render(source).unwrap(), source);
}

#[test]
fn nesting_that_outgrows_a_card_is_given_up() {
    assert_eq!(markdown::render(&(">".repeat(2000) + &"a\n".repeat(1000))), None);
}

#[test]
fn pieces_that_would_join_into_markup_are_escaped() {
    for source in ["`![a](b)`[``` `` ```](e)", "&#9;1. \n&#13;`![a](b)`~~---"] {
        assert_eq!(markdown::render(source), Some(markdown::escape(source)));
        fuzz::feishu(source);
    }
}
