//! Each kind of message in the Bot API's types, whole and with one odd field.

use claw_protocol::{Event, Segment, adapter::BadInput, readable};
use claw_telegram::stand_in::{GROUP, PERSON};
use claw_testkit::odd_fields;
use serde_json::{Value, json};

use crate::{BOT, receive, start};

/// Returns sample contents, each with the text that the model reads. Words that start with `kept` must survive an odd
/// value in any other field.
fn samples() -> Vec<(Value, &'static str)> {
    let bo = json!({ "id": 200002, "is_bot": false, "first_name": "Bo" });
    let place = json!({ "latitude": 1.5, "longitude": 2.5 });
    let photo = json!([{ "file_id": "small", "width": 90 }, { "file_id": "large", "width": 800 }]);
    let paragraph = |text| json!({ "type": "paragraph", "text": text });
    let parent = json!({ "message_id": 3, "date": 1, "from": bo, "text": "one two three" });
    let channel = json!({
        "type": "channel",
        "chat": { "id": -300002, "title": "keptNews" },
        "author_signature": "Li",
    });
    vec![
        (
            json!({
                "text": "kept1 there",
                "entities": [
                    { "type": "text_link", "offset": 6, "length": 5, "url": "https://example.com" },
                ],
            }),
            "kept1 there (https://example.com)",
        ),
        (json!({ "caption": "kept1", "photo": photo }), "kept1[image]"),
        (
            json!({ "document": { "file_id": "f", "file_name": "kept1.pdf", "file_size": 3 } }),
            "[file: kept1.pdf]",
        ),
        (json!({ "animation": { "file_id": "f" }, "document": { "file_id": "f" } }), "[video]"),
        (json!({ "live_photo": { "file_id": "f", "photo": photo } }), "[image]"),
        (
            json!({ "audio": { "file_id": "f", "performer": "kept1", "title": "kept2" } }),
            "[audio: kept1 - kept2]",
        ),
        (json!({ "sticker": { "file_id": "f", "emoji": "🎉" } }), "[sticker: 🎉]"),
        (
            json!({ "sticker": { "file_id": "f", "set_name": "kept1", "is_animated": false, "is_video": false } }),
            "[sticker: from the set kept1][image]",
        ),
        (
            json!({ "sticker": { "file_id": "f", "emoji": "🎉", "is_animated": true, "is_video": false } }),
            "[sticker: 🎉]",
        ),
        (
            json!({ "sticker": { "file_id": "f", "emoji": "🎉", "is_animated": false, "is_video": true } }),
            "[sticker: 🎉]",
        ),
        (json!({ "dice": { "emoji": "🎲", "value": 4 } }), "[dice: 🎲 rolled 4]"),
        (
            json!({
                "location": place,
                "venue": { "location": place, "title": "kept1", "address": "kept2" },
            }),
            "[venue: kept1 | kept2 | 1.5, 2.5]",
        ),
        (
            json!({ "contact": { "first_name": "kept1", "phone_number": "13800000000" } }),
            "[contact: kept1 13800000000]",
        ),
        (
            json!({
                "poll": {
                    "question": "kept1",
                    "type": "regular",
                    "options": [{ "text": "kept2" }, { "text": "kept3" }],
                },
            }),
            "[poll: kept1 | kept2 / kept3]",
        ),
        (
            json!({
                "checklist": {
                    "title": "kept1",
                    "tasks": [{ "text": "kept2", "completion_date": 5 }, { "text": "kept3" }],
                },
            }),
            "[checklist: kept1 | kept2 (done) / kept3]",
        ),
        (
            json!({ "invoice": { "title": "kept1", "currency": "EUR", "total_amount": 250 } }),
            "[invoice: kept1 | 250 in the smallest unit of EUR]",
        ),
        (
            json!({
                "paid_media": {
                    "star_count": 5,
                    "paid_media": [{ "type": "photo", "photo": photo }],
                },
            }),
            "[paid media: price in stars 5][image]",
        ),
        (
            json!({ "gift": { "gift": { "sticker": { "emoji": "🎁" } }, "text": "kept1" } }),
            "[gift: 🎁 | kept1]",
        ),
        (
            json!({ "web_app_data": { "button_text": "kept1", "data": "kept2" } }),
            "[web app data: kept1 | kept2]",
        ),
        (
            json!({ "story": { "id": 1, "chat": bo } }),
            "[story by Bo: a kind of content that you cannot read]",
        ),
        (
            json!({ "caption": "kept1", "hologram": { "id": 1 }, "has_media_spoiler": true }),
            "kept1[hologram: a kind of content that you cannot read]",
        ),
        (json!({ "text": "kept1", "new_detail": { "id": 1 } }), "kept1"),
        (
            json!({ "caption": "kept1", "photo": photo, "forward_origin": channel }),
            "[forwarded messages:\nkeptNews, Li: kept1[image]][image]",
        ),
        (
            json!({
                "text": "kept1",
                "forward_origin": { "type": "hidden_user", "sender_user_name": "kept2" },
            }),
            "[forwarded messages:\nkept2: kept1]",
        ),
        (
            json!({
                "text": "kept1",
                "reply_to_message": parent,
                "quote": { "text": "kept2", "position": 4 },
            }),
            "kept1 <Bo: kept2>",
        ),
        (
            json!({
                "text": "kept1",
                "external_reply": { "origin": channel, "message_id": 3 },
                "quote": { "text": "kept2" },
            }),
            "kept1[forwarded messages:\nkeptNews, Li: kept2]",
        ),
        (
            json!({ "rich_message": { "blocks": [
                { "type": "heading", "size": 1, "text": "kept1" },
                paragraph(json!([
                    { "type": "bold", "text": "kept2" },
                    " ",
                    { "type": "url", "text": "kept3", "url": "https://example.com/kept4" },
                ])),
                { "type": "list", "items": [{ "label": "1.", "has_checkbox": true, "blocks": [paragraph(json!("kept5"))] }] },
                { "type": "pre", "language": "sh", "text": "kept6" },
            ] } }),
            "# kept1\nkept2 kept3 (https://example.com/kept4)\n1. [ ] kept5\n```sh\nkept6\n```",
        ),
        (
            json!({
                "rich_message": {
                    "blocks": [
                        {
                            "type": "table",
                            "cells": [
                                [{ "text": "kept1" }, { "text": "kept2" }],
                                [{}, { "text": "kept3" }],
                            ],
                        },
                        {
                            "type": "blockquote",
                            "blocks": [paragraph(json!("kept4"))],
                            "credit": "kept5",
                        },
                        { "type": "photo", "photo": photo, "caption": { "text": "kept6" } },
                        { "type": "hologram" },
                    ],
                },
            }),
            "kept1 | kept2\n | kept3\n> kept4\nkept5\n[image]\nkept6\n[hologram: a kind of content that you cannot read]",
        ),
    ]
}

fn describe(event: &Event) -> String {
    let message = event.message().unwrap();
    let Some(quote) = &message.quote else { return message.text() };
    let author = quote.sender.as_ref().map_or("", |sender| &sender.name);
    format!("{} <{author}: {}>", message.text(), readable(&quote.segments))
}

#[tokio::test]
async fn each_kind_is_read_summarised_or_named() {
    let (server, _, inbox) = start().await;
    for (content, expected) in samples() {
        let event = receive(&server, &inbox, &server.message_with(PERSON, &content)).await;
        assert_eq!(describe(&event), expected);
    }
    assert_eq!(inbox.bad_inputs(), []);
}

#[tokio::test]
async fn an_odd_field_costs_only_itself() {
    for (seed, (content, _)) in (0..).zip(samples()) {
        let (server, _, inbox) = start().await;
        let mut cases = odd_fields(&server.message_with(PERSON, &content), seed);
        cases.retain(|case| !["/message_id", "/chat", "/chat/id"].contains(&case.path.as_str()));
        let updates = cases.iter().map(|case| server.deliver(BOT, "message", &case.payload));
        server.confirmed(BOT, updates.max().unwrap()).await;
        let events = inbox.events();
        assert_eq!(events.len(), cases.len(), "{content}");
        for (case, event) in cases.iter().zip(&events) {
            assert!(event.address.chat.is_private() && !describe(event).is_empty(), "{case:?}");
            case.assert_kept(&describe(event));
        }
    }
}

#[tokio::test]
async fn a_forward_is_no_command_and_no_mention_however_odd_its_origin() {
    let (server, _, inbox) = start().await;
    let bo = json!({ "id": 200002, "first_name": "Bo" });
    for (key, origin, author) in [
        ("forward_origin", json!({ "type": "user", "sender_user": bo }), "Bo"),
        ("forward_origin", json!({ "type": "new_kind" }), "someone"),
        ("forward_origin", json!(7), "someone"),
        ("forward_from", bo, "Bo"),
    ] {
        for text in ["/new", "/start", "@test10001_bot yes"] {
            let mut message = server.message(GROUP, text);
            message[key] = origin.clone();
            let event = receive(&server, &inbox, &message).await;
            assert_eq!(event.message().unwrap().segments, [Segment::forwarded(author, text)]);
        }
    }
}

#[tokio::test]
async fn rich_text_can_mention_the_bot() {
    let (server, _, inbox) = start().await;
    let mention =
        json!({ "type": "mention", "text": "@test10001_bot", "username": "test10001_bot" });
    let content = json!({
        "rich_message": { "blocks": [{ "type": "paragraph", "text": [mention, " hi"] }] },
    });
    let event = receive(&server, &inbox, &server.message_with(GROUP, &content)).await;
    assert!(event.message().unwrap().mentions().map(|user| user.as_str()).eq(["10001"]));
}

#[tokio::test]
async fn start_and_bare_commands_mean_what_they_do_on_telegram() {
    let (server, _, inbox) = start().await;
    for (chat, text, expected, is_mention) in [
        (PERSON, "/start", "/help", false),
        (
            PERSON,
            "/start offer7",
            "[start: the sender opened this chat through a link with the parameter offer7]",
            false,
        ),
        (PERSON, "/start the build now", "/start the build now", false),
        (GROUP, "/start@test10001_bot", "@test10001_bot/help", true),
        (GROUP, "/help", "@test10001_bot/help", true),
        (GROUP, "/why 12", "@test10001_bot/why 12", true),
        (GROUP, "/new york", "/new york", false),
        (GROUP, "/roll", "/roll", false),
        (GROUP, "/help@other_bot", "/help@other_bot", false),
    ] {
        let event = receive(&server, &inbox, &server.message(chat, text)).await;
        let message = event.message().unwrap();
        assert_eq!(message.text(), expected);
        assert_eq!(message.mentions().next().is_some(), is_mention, "{text}");
    }
    let mut reply = server.message(GROUP, "/stop");
    reply["reply_to_message"] =
        json!({ "message_id": 1, "from": { "id": 10002, "is_bot": true }, "text": "Playing" });
    assert_eq!(receive(&server, &inbox, &reply).await.message().unwrap().text(), "/stop");
}

#[tokio::test]
async fn notices_pass_quietly_and_a_message_without_an_id_is_counted() {
    let (server, _, inbox) = start().await;
    for kind in ["new_chat_members", "video_chat_started", "boost_added", "write_access_allowed"] {
        server.deliver(BOT, "message", &server.message_with(GROUP, &json!({ kind: {} })));
    }
    let without_id = server.message_with(GROUP, &json!({ "text": "hi", "message_id": null }));
    server.confirmed(BOT, server.deliver(BOT, "message", &without_id)).await;
    assert_eq!(inbox.events(), []);
    assert_eq!(inbox.bad_inputs(), [BadInput::Malformed]);
}
