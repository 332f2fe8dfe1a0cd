//! Each kind of content, as Feishu writes it and with odd fields.

use claw_protocol::{Segment, readable};
use serde_json::{Value, json};

use super::{Mention, Source, has_card, parse};

const UNREADABLE: &str = "a kind of content that you cannot read";

fn read(kind: &str, content: &Value, is_from_bot: bool) -> Vec<Segment> {
    let segment = Segment::Mention { user: "ou_test_bot".into(), name: Some("Bot".into()) };
    parse(&Source {
        id: "om_test",
        kind: &kind.into(),
        content: &content.to_string().into(),
        mentions: &[Mention { key: "@_user_1", open_id: "ou_test_bot", segment }],
        is_from_bot,
    })
}

fn markdown(text: &str) -> Value {
    json!({ "title": "", "content": [], "content_v2": [[{ "tag": "md", "text": text }]] })
}

fn card() -> Value {
    json!({
        "schema": "2.0",
        "header": { "title": { "tag": "plain_text", "content": "Alert" } },
        "body": {
            "elements": [
                { "tag": "markdown", "content": "<at id=ou_test_bot></at> /new" },
                {
                    "tag": "table",
                    "columns": [{ "name": "a", "display_name": "Host" }, { "name": "b" }],
                    "rows": [{ "a": "db", "b": 97 }],
                },
                {
                    "tag": "button",
                    "text": { "content": "Open" },
                    "behaviors": [{ "default_url": "https://example.com" }],
                },
            ],
        },
    })
}

/// The content of each kind, and what the model reads of it.
fn kinds() -> Vec<(&'static str, Value, String)> {
    let at = "1790000000000";
    let files = json!([
        { "file_key": "k", "file_name": "a.txt", "is_folder": false },
        { "file_key": "l", "file_name": "b", "is_folder": true },
    ]);
    let words =
        json!([[{ "tag": "text", "text": "read" }, { "tag": "at", "user_id": "@_user_1" }]]);
    let upgrade = json!([
        [{ "tag": "img", "image_key": "img_test" }, { "tag": "text", "text": "请升级至最新版本客户端，以查看内容" }],
    ]);
    vec![
        ("text", json!({ "text": "@_user_1 hi" }), "@Bot hi".into()),
        ("text", json!({}), format!("@Bot[text: {UNREADABLE}]")),
        (
            "post",
            json!({ "title": "", "content": words, "files": files }),
            "read@Bot[file: a.txt][folder: b, which you cannot open]".into(),
        ),
        ("post", json!({ "files": [{ "file_key": "k" }] }), "[file]".into()),
        (
            "post",
            markdown("<at user_id=\"ou_test_bot\">B</at> **look**\n![a](img_test)"),
            "@Bot **look**\n[image]".into(),
        ),
        (
            "post",
            markdown("`<at id=all></at>` ![a](https://example.com)"),
            "`<at id=all></at>` ![a](https://example.com)".into(),
        ),
        (
            "post",
            markdown("<div>\n<at id=all></at> <at user_id='ou_test_bo'>Bo</at> <at id=all>!"),
            "<div>\n@all @Bo @all!".into(),
        ),
        ("image", json!({ "image_key": "k" }), "[image]".into()),
        ("file", json!({ "file_key": "k", "file_name": "a.txt" }), "[file: a.txt]".into()),
        ("audio", json!({ "file_key": "k", "duration": 2000 }), "[audio]".into()),
        (
            "media",
            json!({ "file_key": "k", "image_key": "l", "file_name": "a.mp4" }),
            "[video: a.mp4]".into(),
        ),
        ("audio", json!({ "file_key": "k", "speech_to_text": "晚安" }), "[voice: 晚安]".into()),
        ("sticker", json!({ "file_key": "k" }), "[sticker]".into()),
        (
            "folder",
            json!({ "file_key": "k", "file_name": "b" }),
            "[folder: b, which you cannot open]".into(),
        ),
        (
            "interactive",
            card(),
            "[card: Alert | @Bot /new\nHost | b\ndb | 97\nOpen | https://example.com]".into(),
        ),
        (
            "interactive",
            json!({
                "title": "News",
                "elements": [[{ "tag": "a", "text": "more", "href": "https://example.com" }]],
            }),
            "[card: News | more | https://example.com]".into(),
        ),
        (
            "interactive",
            json!({ "title": null, "elements": upgrade }),
            format!("[card: {UNREADABLE}]"),
        ),
        (
            "location",
            json!({ "name": "Park", "latitude": "1.5", "longitude": 2.5 }),
            "[location: Park; latitude 1.5; longitude 2.5]".into(),
        ),
        (
            "todo",
            json!({ "task_id": "t", "summary": { "title": "", "content": words }, "due_time": at }),
            "[task: read@Bot; due 2026-09-21T14:13:20Z]".into(),
        ),
        (
            "vote",
            json!({ "topic": "Lunch?", "options": ["Rice", "Noodles"] }),
            "[vote: Lunch?; options: Rice, Noodles]".into(),
        ),
        (
            "calendar",
            json!({ "summary": "Review", "start_time": at }),
            "[calendar event: Review; from 2026-09-21T14:13:20Z]".into(),
        ),
        ("video_chat", json!({ "topic": "Review" }), "[video call: Review]".into()),
        ("share_chat", json!({ "chat_id": "oc_test" }), "[contact: the group oc_test]".into()),
        ("share_user", json!({ "user_id": "ou_test" }), "[contact: the person ou_test]".into()),
        ("hongbao", json!({ "text": "恭喜" }), "[red packet: 恭喜]".into()),
        (
            "system",
            json!({
                "template": "{from_user} invited {to_chatters}.",
                "from_user": ["A"],
                "to_chatters": ["B", { "name": "C" }],
            }),
            "[system notice: A invited B, C.]".into(),
        ),
        (
            "merge_forward",
            json!({ "content": "Merged and Forwarded Message" }),
            "[forwarded messages]".into(),
        ),
        ("story", json!({ "id": 1 }), format!("[story: {UNREADABLE}]")),
    ]
}

#[test]
fn each_kind_is_read_summarised_or_named() {
    for (kind, content, expected) in kinds() {
        assert_eq!(readable(&read(kind, &content, false)), expected);
    }
}

#[test]
fn a_card_is_its_senders_words_only_if_that_is_a_bot() {
    assert!(matches!(read("interactive", &card(), false)[..], [Segment::Other { .. }]));
    let own = read("interactive", &card(), true);
    assert!(
        own.iter().any(|segment| matches!(segment, Segment::Mention { .. })) && !has_card(&own)
    );
    assert_eq!(readable(&own), "Alert\n@Bot /new\nHost | b\ndb | 97\nOpen\nhttps://example.com");
}

#[test]
fn odd_content_always_leaves_something_and_spares_the_other_fields() {
    for (seed, (kind, content, _)) in kinds().into_iter().enumerate() {
        for odd in claw_testkit::odd_fields(&content, seed as u64) {
            let text = readable(&read(kind, &odd.payload, seed % 2 == 0));
            assert!(!text.is_empty(), "{odd:?}");
            for (path, kept) in [
                ("/content/0/0/text", "read"),
                ("/header/title/content", "Alert"),
                ("/topic", "Lunch?"),
                ("/name", "Park"),
            ] {
                if content.pointer(path).is_some_and(|value| value == kept)
                    && !odd.touches(&[path])
                    && !odd.path.ends_with("/tag")
                {
                    assert!(text.contains(kept), "{odd:?}");
                }
            }
        }
    }
}

#[test]
fn half_an_emoji_costs_only_itself() {
    let content = json!(r#"{"text":"hello \ud83d"}"#);
    let kind = json!("text");
    let source =
        Source { id: "om_test", kind: &kind, content: &content, mentions: &[], is_from_bot: false };
    assert!(readable(&parse(&source)).starts_with("hello \u{fffd}"));
}
