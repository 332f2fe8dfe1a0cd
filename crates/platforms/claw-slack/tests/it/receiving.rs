//! Receiving events, catching up after a gap, and downloading files.

use claw_protocol::{
    Chat, Draft, Media, MediaKind, MediaSource,
    adapter::{BadInput, LastSeen},
};
use claw_slack::stand_in::{BOT, CHANNEL, DIRECT, Fault, PERSON, StandIn};
use claw_testkit::Recorder;
use serde_json::{Value, json};

use crate::{limits::FRAME_BYTES, start};

async fn deliver_and_wait(server: &StandIn, event: &Value) {
    server.acknowledged(&server.deliver(BOT, event).await).await;
}

#[tokio::test]
async fn a_message_and_its_app_mention_are_the_same_event() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    let mut event = server.write(CHANNEL, None, &format!("<@{BOT}> hello"));
    deliver_and_wait(&server, &event).await;
    event["type"] = "app_mention".into();
    event.as_object_mut().unwrap().remove("channel_type");
    server.deliver(BOT, &event).await;
    deliver_and_wait(&server, &server.write(CHANNEL, None, "next")).await;
    let events = inbox.events();
    assert_eq!(events[0], events[1]);
    assert_eq!(events[0].sender.name, "Tester");
}

#[tokio::test]
async fn each_reply_carries_its_own_threads_exact_string() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter.clone());
    let roots = ["1700.000100", "1700.000200"];
    for root in roots {
        deliver_and_wait(&server, &server.write(CHANNEL, Some(root), "hello")).await;
    }
    for (event, root) in inbox.events().iter().zip(roots).rev() {
        assert_eq!(event.message().unwrap().quote.as_ref().unwrap().id.as_str(), root);
        // As for a late report, the draft has no origin and the chat is parsed from its text form.
        let chat = event.address.chat.to_string().parse().unwrap();
        adapter.send(&chat, &Draft::plain(root), root).await.unwrap();
        assert_eq!(server.posts().pop().unwrap().thread.as_deref(), Some(root));
    }
    assert_eq!(server.posts().len(), 2);
}

#[tokio::test]
async fn echoes_and_notices_are_acknowledged_and_dropped() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    for (key, value) in [
        ("user", BOT),
        ("bot_id", "B0000001"),
        ("subtype", "message_changed"),
        ("subtype", "channel_leave"),
        ("type", "pin_added"),
    ] {
        let mut event = server.write(CHANNEL, None, "hello");
        event[key] = value.into();
        deliver_and_wait(&server, &event).await;
    }
    for (user, kind, ts) in [
        (BOT, "reaction_added", "1700.1"),
        (PERSON, "reaction_added", "1700.2"),
        (PERSON, "reaction_removed", "1700.3"),
    ] {
        let item = json!({ "type": "message", "channel": DIRECT, "ts": "1700.000100" });
        deliver_and_wait(&server, &json!({ "type": kind, "user": user, "reaction": "+1::skin-tone-3", "item": item, "event_ts": ts })).await;
    }
    let [added, removed] = inbox.events().try_into().unwrap();
    assert_eq!(added.address.chat, Chat::private(DIRECT));
    assert_eq!(added.reaction().unwrap().emoji, "👍".into());
    assert!(removed.reaction().unwrap().removed && added.key != removed.key);
    server.push_raw(BOT, " ".repeat(FRAME_BYTES + 1)).await;
    deliver_and_wait(&server, &server.write(CHANNEL, None, "next")).await;
    assert_eq!(inbox.bad_input().await, BadInput::Oversized);
}

#[tokio::test]
async fn a_refresh_opens_the_next_connection_and_keeps_reading_the_old() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    server.push_raw(BOT, json!({ "type": "disconnect", "reason": "warning" }).to_string()).await;
    assert_eq!(server.connections(2).await, 2);
    deliver_and_wait(&server, &server.write(DIRECT, None, "on the old one")).await;
    assert_eq!(inbox.events().len(), 1);
}

#[tokio::test]
async fn what_was_said_while_down_is_fetched_in_order() {
    let (server, adapter) = start().await;
    let recent = [None, Some("1700.000100")].map(|root| {
        server.write(CHANNEL, root, "older");
        let ts = server.write(CHANNEL, root, "seen")["ts"].as_str().unwrap().to_owned();
        let mut chat = Chat::group(CHANNEL);
        chat.thread = root.map(Into::into);
        LastSeen::new(chat, ts, jiff::Timestamp::now())
    });
    for number in 0..40 {
        server.write(CHANNEL, (number >= 20).then_some("1700.000100"), &number.to_string());
    }
    let inbox = Recorder::resume(adapter, recent.into(), Value::Null);
    for (numbers, is_in_thread) in [(0..20, false), (20..40, true)] {
        inbox.event(|event| event.message().unwrap().text() == (numbers.end - 1).to_string()).await;
        let events = inbox
            .events()
            .into_iter()
            .filter(|event| event.address.chat.thread.is_some() == is_in_thread);
        assert!(
            events
                .map(|event| event.message().unwrap().text())
                .eq(numbers.map(|number| number.to_string()))
        );
    }
}

#[tokio::test]
async fn a_file_elsewhere_gets_no_token_and_a_sign_in_page_is_no_file() {
    let (server, adapter) = start().await;
    let (elsewhere, _) = start().await;
    server.fail(Some(Fault::NoFileScope));
    for (host, cause) in [(&elsewhere, "neither at Slack"), (&server, "files:read")] {
        let file = host.add_file("a.txt", "text/plain", b"a".into());
        let url = file["url_private"].as_str().unwrap().into();
        let media = Media::new(MediaKind::File, "a.txt", MediaSource::Handle(url));
        let error = adapter.download(&Chat::private(DIRECT), &media, 100).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
