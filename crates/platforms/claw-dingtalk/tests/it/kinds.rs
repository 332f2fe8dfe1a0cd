//! Each known type of robot message, whole and with one odd field.

use claw_dingtalk::stand_in::GROUP;
use claw_protocol::{Chat, Event, adapter::BadInput, readable};
use claw_testkit::odd_fields;
use serde_json::{Value, json};

use crate::{APP, deliver_and_wait, start};

/// Returns types and contents, each with what the model reads.
fn samples() -> Vec<(&'static str, Value, &'static str)> {
    let replied = json!({ "msgType": "text", "msgId": "m0", "senderId": "s", "content": { "text": "kept2" } });
    let rich = json!([{ "text": "kept1 " }, { "type": "at", "atName": "Bo" }, { "type": "picture", "downloadCode": "c" }]);
    let record = json!([
        { "senderNick": "keptBo", "msgType": "text", "content": "/new kept1" },
        { "senderName": "keptLi", "msgType": "picture", "downloadCode": "c" },
    ]);
    vec![
        (
            "text",
            json!({ "content": "kept1", "isReplyMsg": true, "repliedMsg": replied }),
            "kept1 <kept2>",
        ),
        ("richText", json!({ "richText": rich }), "kept1 @Bo [image]"),
        ("picture", json!({ "downloadCode": "c", "pictureDownloadCode": "d" }), "[image]"),
        (
            "audio",
            json!({ "downloadCode": "c", "recognition": "kept1", "duration": 2 }),
            "[voice: kept1]",
        ),
        ("video", json!({ "downloadCode": "c", "duration": "2" }), "[video]"),
        ("file", json!({ "downloadCode": "c", "fileName": "kept1.pdf" }), "[file: kept1.pdf]"),
        (
            "chatRecord",
            json!({ "summary": "Two messages", "chatRecord": record }),
            "[forwarded messages:\nkeptBo: /new kept1\nkeptLi: [image]][image]",
        ),
        (
            "link",
            json!({ "title": "kept1", "text": "kept2", "messageUrl": "https://example.com/kept3" }),
            "[card: kept1 | kept2 | https://example.com/kept3]",
        ),
        (
            "interactiveCard",
            json!({ "biz_custom_action_url": "https://example.com/kept1" }),
            "[card: https://example.com/kept1]",
        ),
        (
            "location",
            json!({ "title": "kept1", "latitude": 1.5, "longitude": 2.5 }),
            "[location: kept1 | 1.5, 2.5]",
        ),
        ("unknownMsgType", json!({}), "[unknownMsgType: a kind of content that you cannot read]"),
        ("hologram", json!({ "id": 1 }), "[hologram: a kind of content that you cannot read]"),
    ]
}

fn shown(event: &Event) -> String {
    let message = event.message().unwrap();
    match &message.quote {
        Some(quote) => format!("{} <{}>", message.text(), readable(&quote.segments)),
        None => message.text(),
    }
}

#[tokio::test]
async fn each_type_is_read_summarised_or_named() {
    let (server, _, inbox) = start().await;
    for (kind, content, expected) in samples() {
        deliver_and_wait(&server, server.message_of(APP, false, kind, &content)).await;
        assert_eq!(shown(&inbox.events().pop().unwrap()), expected);
    }
    assert_eq!(inbox.bad_inputs(), []);
}

#[tokio::test]
async fn an_odd_field_costs_only_itself() {
    for (seed, (kind, content, _)) in (0..).zip(samples()) {
        let (server, _, inbox) = start().await;
        let mut whole = server.message_of(APP, true, kind, &content);
        if kind == "chatRecord" {
            // As a list rather than a string, the record's own fields are changed too.
            whole["content"] = content;
        }
        let mut cases = odd_fields(&whole, seed);
        cases.retain(|case| !["/msgId", "/conversationId"].contains(&case.path.as_str()));
        for case in &cases {
            server.deliver(APP, &case.payload).await;
        }
        deliver_and_wait(&server, server.message(APP, true, "the last")).await;
        let events = inbox.events();
        assert_eq!(events.len(), cases.len() + 1, "{kind}");
        for (case, event) in cases.iter().zip(&events) {
            assert_eq!(event.address.chat, Chat::group(GROUP), "{case:?}");
            case.assert_kept(&shown(event));
        }
    }
}

#[tokio::test]
async fn a_message_without_an_id_is_counted() {
    let (server, _, inbox) = start().await;
    let mut message = server.message(APP, false, "hi");
    message["msgId"].take();
    server.deliver(APP, &message).await;
    assert_eq!(inbox.bad_input().await, BadInput::Malformed);
}
