//! Each kind of message in Discord's types, whole and with one odd field.

use claw_discord::stand_in::{CHANNEL, GUILD, PERSON, PRIVATE, StandIn, THREAD, role};
use claw_protocol::{
    Chat, Event, Segment,
    adapter::{BadInput, LastSeen},
    readable,
};
use claw_testkit::{Recorder, odd_fields};
use serde_json::{Value, json};

use crate::{BOT, connected, limits::MAX_CACHED, open};

/// Returns the content of messages, each with what the model reads.
fn samples() -> Vec<(Value, &'static str)> {
    let file = json!({ "filename": "kept9.png", "size": 3, "content_type": "image/png", "url": "https://example.com/f" });
    let parent = json!({ "id": "7", "type": 0, "author": { "id": "8", "username": "Bo" }, "content": "kept2" });
    let answer = |text| json!({ "answer_id": 1, "poll_media": { "text": text } });
    vec![
        (json!({ "content": "kept1", "attachments": [file] }), "kept1[image: kept9.png]"),
        (
            json!({ "type": 19, "content": "kept1", "message_reference": { "type": 0, "message_id": "7" }, "referenced_message": parent }),
            "kept1 <kept2>",
        ),
        (
            json!({ "sticker_items": [{ "id": "1", "name": "kept1", "format_type": 1 }] }),
            "[sticker: kept1]",
        ),
        (
            json!({ "poll": { "question": { "text": "kept1" }, "answers": [answer("kept2"), answer("kept3")], "layout_type": 1 } }),
            "[poll: kept1 | kept2 / kept3]",
        ),
        (
            json!({ "type": 20, "embeds": [{
                "type": "rich", "title": "kept1", "description": "kept2", "url": "https://example.com/kept3",
                "fields": [{ "name": "kept4", "value": "kept5" }], "footer": { "text": "kept6" },
            }] }),
            "[card: kept1 | kept2\nkept4: kept5\nkept6 | https://example.com/kept3]",
        ),
        (
            json!({ "content": "https://example.com/kept1", "embeds": [{ "type": "gifv", "url": "https://example.com/kept1" }] }),
            "https://example.com/kept1",
        ),
        (
            json!({ "flags": 32768, "components": [{ "type": 17, "components": [{
                "type": 9, "components": [{ "type": 10, "content": "kept1" }],
                "accessory": { "type": 2, "label": "kept2", "url": "https://example.com/kept3" },
            }] }] }),
            "[card: kept1\nkept2 https://example.com/kept3]",
        ),
        (
            json!({
                "message_reference": { "type": 1, "channel_id": "5", "message_id": "7" },
                "message_snapshots": [{ "message": { "content": "kept1", "attachments": [file], "embeds": [{ "title": "kept2" }] } }],
            }),
            "[forwarded messages:\nsomeone: kept1[image: kept9.png][card: kept2]][image: kept9.png]",
        ),
        (
            json!({ "activity": { "type": 1 }, "application": { "name": "Chess" } }),
            "[activity invitation: Chess]",
        ),
        (json!({ "type": 99, "content": "kept1" }), "kept1"),
        (json!({ "type": 99 }), "[message of type 99: a kind of content that you cannot read]"),
    ]
}

fn message(server: &StandIn, content: &Value) -> Value {
    let mut message = server.message(CHANNEL, "");
    message.as_object_mut().unwrap().extend(content.as_object().unwrap().clone());
    message
}

async fn deliver_and_wait(server: &StandIn, inbox: &Recorder, message: &Value) -> Event {
    let id = server.deliver(message);
    inbox.event(|event| event.message_id().as_str() == id).await
}

fn shown(event: &Event) -> String {
    let message = event.message().unwrap();
    match &message.quote {
        Some(quote) => format!("{} <{}>", message.text(), readable(&quote.segments)),
        None => message.text(),
    }
}

#[tokio::test]
async fn each_kind_is_read_summarised_or_named() {
    let (server, _, inbox) = connected().await;
    for (content, expected) in samples() {
        assert_eq!(
            shown(&deliver_and_wait(&server, &inbox, &message(&server, &content)).await),
            expected
        );
    }
    assert_eq!(inbox.bad_inputs(), []);
}

#[tokio::test]
async fn an_odd_field_costs_only_itself() {
    for (seed, (content, _)) in (0..).zip(samples()) {
        let (server, _, inbox) = connected().await;
        let mut whole = message(&server, &content);
        whole["guild_id"] = GUILD.into();
        whole["member"] = json!({ "nick": "Mei" });
        let mut cases = odd_fields(&whole, seed);
        cases.retain(|case| {
            !["/id", "/channel_id", "/author", "/author/id"].contains(&case.path.as_str())
        });
        cases.iter().for_each(|case| server.dispatch("MESSAGE_CREATE", &case.payload));
        deliver_and_wait(&server, &inbox, &server.message(CHANNEL, "the last")).await;
        let events = inbox.events();
        assert_eq!(events.len(), cases.len() + 1, "{content}");
        for (case, event) in cases.iter().zip(&events) {
            assert!(
                event.address.chat == Chat::group(CHANNEL) && !shown(event).is_empty(),
                "{case:?}"
            );
            case.assert_kept(&shown(event));
        }
    }
}

#[tokio::test]
async fn a_bots_own_role_is_a_mention_of_it_live_and_in_history() {
    const OTHER: &str = "100000000000010002";
    let server = StandIn::start(&[BOT, OTHER]).await.unwrap();
    let seen = server.deliver(&server.message(CHANNEL, "seen"));
    server.deliver(&server.message(CHANNEL, &format!("<@&{}> /new", role(BOT))));
    let last = LastSeen::new(Chat::group(CHANNEL), seen, jiff::Timestamp::now());
    let inbox = Recorder::resume(open(server.settings(BOT)).await, vec![last], Value::Null);
    let mention = Segment::Mention { user: BOT.into(), name: Some("claw".into()) };
    assert_eq!(
        inbox.event(|_| true).await.message().unwrap().segments,
        [mention, Segment::text(" /new")]
    );

    // This many other roles push the bots' own roles out of the cache.
    let roles: Vec<_> =
        (0..MAX_CACHED).map(|id| json!({ "id": id.to_string(), "name": "ops" })).collect();
    server.dispatch("GUILD_CREATE", &json!({ "id": GUILD, "roles": roles, "channels": null }));
    let shared = message(&server, &json!({ "content": "<@&7> hi", "mention_roles": ["7"] }));
    let event = deliver_and_wait(&server, &inbox, &shared).await;
    assert!(shown(&event) == "@ops hi" && event.message().unwrap().mentions().next().is_none());
    let event = deliver_and_wait(
        &server,
        &inbox,
        &server.message(CHANNEL, &format!("<@&{}>", role(OTHER))),
    )
    .await;
    assert!(event.message().unwrap().mentions_other_bot);
}

#[tokio::test]
async fn a_forward_is_no_mention_and_names_its_author_where_the_bot_can_look() {
    let (server, adapter, inbox) = connected().await;
    let original = server.message(THREAD, &format!("<@{BOT}> /new"));
    server.deliver(&original);
    for (channel, author) in [(THREAD, "tester"), ("100000000000300009", "someone")] {
        let forward = json!({
            "mentions": original["mentions"],
            "message_reference": { "type": 1, "channel_id": channel, "message_id": original["id"] },
            "message_snapshots": [{ "message": { "content": original["content"], "mentions": original["mentions"] } }],
        });
        let event = deliver_and_wait(&server, &inbox, &message(&server, &forward)).await;
        let mut message = event.message().unwrap().clone();
        adapter.complete(&event.address.chat, &mut message).await.unwrap();
        assert_eq!(message.text(), format!("[forwarded messages:\n{author}: @claw /new]"));
        assert_eq!(message.quote, None);
    }
}

#[tokio::test]
async fn an_odd_message_in_history_costs_no_other() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let seen = server.deliver(&server.message(PRIVATE, "seen"));
    for (key, value) in [("author", Value::Null), ("type", 7.into()), ("embeds", Value::Null)] {
        let mut message = server.message(PRIVATE, key);
        message[key] = value;
        server.deliver(&message);
    }
    let last = LastSeen::new(Chat::private(PERSON), seen, jiff::Timestamp::now());
    let inbox = Recorder::resume(open(server.settings(BOT)).await, vec![last], Value::Null);
    assert_eq!(shown(&inbox.event(|_| true).await), "embeds");
    assert_eq!(inbox.bad_inputs(), [BadInput::Malformed]);
}
