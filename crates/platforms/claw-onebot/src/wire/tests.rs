//! Each kind of segment, as the implementations write it and with odd fields.

use claw_protocol::{AccountId, Address, Event, Segment};
use serde_json::{Value, json};

use super::{Frame, FrameKind};

const UNREADABLE: &str = "a kind of content that you cannot read";

fn frame(message: Value) -> Value {
    json!({
        "post_type": "message", "message_type": "group", "sub_type": "normal", "time": 1_790_000_000,
        "self_id": 10001, "message_id": -7, "message_seq": 3, "group_id": 300001, "user_id": 200001,
        "sender": { "user_id": 200001, "nickname": "a", "card": "", "role": "member" },
        "message": message, "raw_message": "", "font": 14,
    })
}

fn read(frame: &Value) -> Option<Event> {
    let json = frame.to_string();
    let frame =
        Frame::parse(json.as_bytes()).ok().filter(|frame| frame.kind() == FrameKind::Message)?;
    let address = Address { account: AccountId::new("onebot", "test"), chat: frame.chat()? };
    frame.event(address).ok()
}

fn text_of(frame: &Value) -> String {
    read(frame).unwrap().message().unwrap().text()
}

/// A segment of each kind, and what the model reads of it.
fn kinds() -> Vec<(Value, String)> {
    let link = "https://example.com/a";
    let json_card =
        |meta: Value| json!({ "data": json!({ "prompt": "[分享]", "meta": meta }).to_string() });
    let rows = json!([
        {
            "buttons": [
                { "render_data": { "label": "Yes" } },
                { "render_data": { "label": "No" } },
            ],
        },
    ]);
    let xml = format!(
        r#"<?xml version='1.0' encoding='UTF-8'?><msg brief="b" url="{link}?a&amp;b"><item><title>News</title><summary>Rain</summary></item></msg>"#
    );
    let node = json!({ "user_id": 200002, "nickname": "Bo", "content": "/new" });
    let kinds = [
        ("face", json!({ "id": "14", "raw": { "faceIndex": 14 } }), "[face: 微笑]".into()),
        ("face", json!({ "id": 9001, "raw": { "faceText": "/新脸" } }), "[face: 新脸]".into()),
        (
            "face",
            json!({ "id": 9001, "raw": { "faceText": "[新脸]请升级" } }),
            "[face: 新脸]".into(),
        ),
        ("face", json!({ "id": 277, "raw": { "faceText": "" } }), "[face: 汪汪]".into()),
        ("face", json!({ "id": 9001 }), "[face 9001]".into()),
        (
            "image",
            json!({ "file": "a.gif", "sub_type": 1, "summary": "[动画表情]" }),
            "[image: a.gif][sticker: 动画表情]".into(),
        ),
        (
            "image",
            json!({ "file": "a.png", "url": link, "file_size": "5" }),
            "[image: a.png]".into(),
        ),
        (
            "image",
            json!({ "file": "a.gif", "emoji_id": "e", "summary": "[比心]" }),
            "[image: a.gif][sticker: 比心]".into(),
        ),
        (
            "mface",
            json!({ "summary": "[比心]", "url": link, "emoji_id": "e" }),
            "[sticker: 比心][image]".into(),
        ),
        ("marketface", json!({ "face_id": "e", "summary": "[比心]" }), "[sticker: 比心]".into()),
        ("record", json!({ "file": "a.amr" }), "[audio: a.amr]".into()),
        ("video", json!({ "file": "a.mp4", "url": link }), "[video: a.mp4]".into()),
        ("file", json!({ "file": "a.txt", "file_id": "f" }), "[file: a.txt]".into()),
        (
            "json",
            json_card(json!({
                "detail_1": {
                    "title": "某站",
                    "desc": "包饺子",
                    "url": "m.example.com",
                    "qqdocurl": link,
                },
            })),
            format!("[card: 某站 | 包饺子 | {link}]"),
        ),
        (
            "json",
            json!({ "data": { "meta": { "news": { "title": "News", "jumpUrl": link } } } }),
            format!("[card: News | {link}]"),
        ),
        (
            "json",
            json_card(json!({
                "Location.Search": {
                    "name": "Park",
                    "address": "1 Road",
                    "lat": "1.5",
                    "lng": "2.5",
                },
            })),
            "[card: Park | 1 Road; latitude 1.5, longitude 2.5]".into(),
        ),
        (
            "json",
            json_card(
                json!({ "mannounce": { "encode": 1, "title": "576k5YWs5ZGK", "text": "aGk=" } }),
            ),
            "[card: 群公告 | hi]".into(),
        ),
        (
            "json",
            json_card(json!({ "detail": { "source": "Chat", "news": [{ "text": "Bo: hi" }] } })),
            "[card: Chat | Bo: hi]".into(),
        ),
        ("miniapp", json_card(json!(null)), "[card: [分享]]".into()),
        ("json", json!({ "data": "{" }), format!("[json: {UNREADABLE}]")),
        ("xml", json!({ "data": xml }), format!("[card: News | Rain | {link}?a&b]")),
        (
            "share",
            json!({ "title": "News", "content": "Rain", "url": link }),
            format!("[card: News | Rain | {link}]"),
        ),
        ("music", json!({ "type": "163", "id": "1" }), format!("[music: {UNREADABLE}]")),
        ("dice", json!({ "result": 4 }), "[dice: 4]".into()),
        ("rps", json!({ "result": "2" }), "[rock-paper-scissors: 2]".into()),
        ("shake", json!({}), "[poke]".into()),
        (
            "contact",
            json!({ "type": "group", "id": "300002" }),
            "[contact: the QQ group 300002]".into(),
        ),
        (
            "location",
            json!({ "lat": 1.5, "lon": "2.5", "title": "Park" }),
            "[location: Park; latitude 1.5, longitude 2.5]".into(),
        ),
        ("markdown", json!({ "content": "# Hi" }), "[markdown: # Hi]".into()),
        ("markdown", json!({ "content": r##"{"content":"# Hi"}"## }), "[markdown: # Hi]".into()),
        ("keyboard", json!({ "rows": rows }), "[buttons: Yes, No]".into()),
        ("keyboard", json!({ "content": { "rows": rows } }), "[buttons: Yes, No]".into()),
        (
            "flash_file",
            json!({ "title": "a.zip" }),
            "[file transfer: a.zip, which you cannot open]".into(),
        ),
        (
            "forward",
            json!({ "id": "1", "content": [{ "type": "node", "data": node }] }),
            "[forwarded messages:\nBo: /new]".into(),
        ),
        ("node", node, "[forwarded messages:\nBo: /new]".into()),
        ("longmsg", json!({ "id": "1" }), format!("[longmsg: {UNREADABLE}]")),
        ("story", json!(null), format!("[story: {UNREADABLE}]")),
    ];
    kinds.map(|(kind, data, read)| (json!({ "type": kind, "data": data }), read)).into()
}

#[test]
fn each_kind_is_read_summarised_or_named() {
    for (segment, expected) in kinds() {
        assert_eq!(text_of(&frame(json!([segment]))), expected);
    }
}

#[test]
fn a_message_is_empty_only_if_it_says_so() {
    assert_eq!(text_of(&frame(json!([]))), "");
    assert_eq!(text_of(&frame(json!(null))), format!("[message: {UNREADABLE}]"));
    for message in [json!([]), json!(null), json!({}), json!(true)] {
        let mut frame = frame(message);
        frame["raw_message"] = "hi[CQ:face,id=14]".into();
        assert_eq!(text_of(&frame), "hi[face: 微笑]");
    }
}

#[test]
fn a_forward_names_its_authors_and_has_no_words_of_the_sender() {
    let inner = json!([
        { "type": "at", "data": { "qq": 10001 } },
        { "type": "text", "data": { "text": " 1" } },
    ]);
    let content = json!([
        { "sender": { "nickname": "Bo" }, "content": inner },
        { "type": "node", "data": { "uin": 200002, "content": "hi" } },
        { "message": "hi" },
    ]);
    let event =
        read(&frame(json!([{ "type": "forward", "data": { "content": content } }]))).unwrap();
    let message = event.message().unwrap();
    assert!(matches!(message.segments[..], [Segment::Forward { .. }]));
    assert_eq!(message.text(), "[forwarded messages:\nBo: @10001 1\n200002: hi\nsomeone: hi]");
}

#[test]
fn an_odd_field_costs_at_most_itself() {
    for (seed, (segment, expected)) in kinds().into_iter().enumerate() {
        let mut valid = frame(json!([{ "type": "text", "data": { "text": "look" } }, segment]));
        if seed % 2 == 0 {
            valid["message_type"] = "private".into();
            valid["sub_type"] = "group".into();
        }
        let address = read(&valid).unwrap().address;
        for odd in claw_testkit::odd_fields(&valid, seed as u64) {
            let event = read(&odd.payload);
            // These say what the event is and where an answer goes. Without them it is counted.
            if odd.touches(&["/group_id"]) || odd.is_new_word("/post_type") {
                continue;
            }
            let event = event.unwrap_or_else(|| panic!("{odd:?}"));
            let text = event.message().unwrap().text();
            // Another positive number in `user_id` is another person.
            if odd.payload["user_id"].as_u64().is_none_or(|id| id == 0 || id == 200001) {
                assert_eq!(event.address, address, "{odd:?}");
            }
            if odd.path.starts_with("/message/0") {
                assert!(text.ends_with(&expected), "{odd:?}");
            } else if odd.path.starts_with("/message/1") {
                let is_blank = odd.payload["message"][1] == "";
                assert!(text.starts_with("look") && (text != "look" || is_blank), "{odd:?}");
            } else if odd.path != "/message" {
                assert_eq!(text, format!("look{expected}"), "{odd:?}");
            }
        }
    }
}
