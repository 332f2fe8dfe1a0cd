//! Each kind of message and block in Slack's types, whole and with one odd field.

use claw_protocol::{Segment, adapter::BadInput};
use claw_slack::stand_in::{BOT, CHANNEL, StandIn};
use claw_testkit::{Recorder, odd_fields};
use serde_json::{Value, json};

use crate::start;

/// Returns the content of messages, each with what the model reads.
fn samples() -> Vec<(Value, &'static str)> {
    let mrkdwn = |text| json!({ "type": "mrkdwn", "text": text });
    let rich = |text| {
        let section =
            json!({ "type": "rich_text_section", "elements": [{ "type": "text", "text": text }] });
        json!({ "type": "rich_text", "elements": [section] })
    };
    let file = json!({ "name": "kept9.png", "mimetype": "image/png", "size": 3, "url_private": "https://example.com/f" });
    let rows = json!([[rich("kept2"), { "type": "raw_text", "text": "kept3" }], [null, { "type": "raw_number", "value": 4 }]]);
    vec![
        (json!({ "text": "*once* &lt;3", "blocks": [rich("once <3")] }), "*once* <3"),
        (json!({ "blocks": [rich("kept1 <3")] }), "kept1 <3"),
        (json!({ "text": "*kept1*", "bot_id": "B0000002", "blocks": [rich("kept1")] }), "*kept1*"),
        (
            json!({ "subtype": "file_share", "text": "kept1", "files": [file] }),
            "kept1[image: kept9.png]",
        ),
        (
            json!({ "text": "kept1", "attachments": [{ "is_share": true, "author_name": "keptBo", "text": "kept2", "files": [file] }] }),
            "kept1[forwarded messages:\nkeptBo: kept2\n[image: kept9.png]][image: kept9.png]",
        ),
        (
            json!({ "attachments": [{ "is_msg_unfurl": true, "author_name": "Bo", "message_blocks": [{ "message": { "blocks": [rich("kept1")] } }] }] }),
            "[forwarded messages:\nBo: kept1]",
        ),
        (
            json!({ "text": "kept1", "attachments": [{ "fallback": "[no preview]", "blocks": [{ "type": "table", "rows": rows }] }] }),
            "kept1[table: \n| kept2 | kept3 |\n|  | 4 |]",
        ),
        (
            json!({ "subtype": "bot_message", "bot_id": "B0000002", "text": "", "attachments": [{
                "title": "kept1", "title_link": "https://example.com/kept2", "text": "kept3",
                "fields": [{ "title": "kept4", "value": "kept5", "short": true }], "footer": "kept6",
            }] }),
            "[card: kept1 | kept3\nkept4: kept5\nkept6 | https://example.com/kept2]",
        ),
        (
            json!({ "bot_id": "B0000002", "text": "kept1", "blocks": [
                { "type": "header", "text": { "type": "plain_text", "text": "kept2 <b>" } },
                { "type": "divider" },
                { "type": "section", "text": mrkdwn("<https://example.com|kept3>"), "fields": [mrkdwn("kept4")] },
                { "type": "actions", "elements": [{ "type": "button", "text": mrkdwn("kept5"), "value": "v", "url": "https://example.com/kept6" }] },
            ] }),
            "kept1\nkept2 <b>\nkept3 (https://example.com)\nkept4\nkept5 (https://example.com/kept6)",
        ),
        (
            json!({ "blocks": [
                { "type": "carousel", "elements": [{ "type": "card", "title": mrkdwn("kept1"), "body": mrkdwn("kept2") }] },
                { "type": "data_visualization", "title": "kept3", "chart": { "type": "pie", "segments": [{ "label": "kept4", "value": 7 }] } },
                { "type": "hologram" },
            ] }),
            "kept1\nkept2\nkept3\nkept4: 7\n[hologram: a kind of content that you cannot read]",
        ),
        (json!({ "subtype": "new_kind", "text": "kept1" }), "kept1"),
        (json!({ "subtype": "new_kind" }), "[new_kind: a kind of content that you cannot read]"),
    ]
}

fn message(server: &StandIn, content: &Value) -> Value {
    let mut message = server.write(CHANNEL, None, "");
    let fields = message.as_object_mut().unwrap();
    fields.remove("text");
    fields.extend(content.as_object().unwrap().clone());
    message
}

async fn deliver_and_wait(server: &StandIn, event: &Value) {
    server.acknowledged(&server.deliver(BOT, event).await).await;
}

#[tokio::test]
async fn each_kind_is_read_summarised_or_named() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    for (content, expected) in samples() {
        deliver_and_wait(&server, &message(&server, &content)).await;
        assert_eq!(inbox.events().pop().unwrap().message().unwrap().text(), expected);
    }
    assert_eq!(inbox.bad_inputs(), []);
}

#[tokio::test]
async fn an_odd_field_costs_only_itself() {
    for (seed, (content, _)) in (0..).zip(samples()) {
        let (server, adapter) = start().await;
        let inbox = Recorder::run(adapter);
        let mut cases = odd_fields(&message(&server, &content), seed);
        cases.retain(|case| !["/type", "/ts", "/channel", "/user"].contains(&case.path.as_str()));
        for case in &cases {
            server.deliver(BOT, &case.payload).await;
        }
        deliver_and_wait(&server, &server.write(CHANNEL, None, "the last")).await;
        let events = inbox.events();
        assert_eq!(events.len(), cases.len() + 1, "{content}");
        for (case, event) in cases.iter().zip(&events) {
            let text = event.message().unwrap().text();
            assert!(!text.is_empty(), "{case:?}");
            case.assert_kept(&text);
        }
    }
}

#[tokio::test]
async fn a_forward_is_no_command_and_no_mention() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    let forward =
        json!({ "is_share": true, "author_name": "Bo", "text": format!("<@{BOT}> /new") });
    deliver_and_wait(&server, &message(&server, &json!({ "attachments": [forward] }))).await;
    let expected = Segment::forwarded("Bo", format!("@{BOT} /new"));
    assert_eq!(inbox.events()[0].message().unwrap().segments, [expected]);
}

#[tokio::test]
async fn routine_events_pass_quietly_and_the_unusable_are_counted() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    for content in [
        json!({ "type": "app_home_opened" }),
        json!({ "type": "member_joined_channel" }),
        json!({ "subtype": "huddle_thread" }),
        json!({ "subtype": "message_deleted", "hidden": true, "user": null }),
        json!({ "type": "app_rate_limited" }),
        json!({ "user": [] }),
    ] {
        deliver_and_wait(&server, &message(&server, &content)).await;
    }
    assert_eq!(inbox.events(), []);
    assert_eq!(inbox.bad_inputs(), [BadInput::Unknown, BadInput::Malformed]);
}
