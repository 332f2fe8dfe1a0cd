//! What happens past each limit.

use claw_discord::stand_in::{CHANNEL, PERSON, PRIVATE, StandIn, THREAD};
use claw_protocol::{
    Chat, Choice, Draft,
    adapter::{LastSeen, Link},
};
use claw_testkit::{Recorder, conformance};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    BOT, connected,
    limits::{CALL_TIMEOUT, CATCH_UP_CHATS, MAX_BUTTONS, MAX_FRAME, MAX_PAGES},
    open,
};

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let at = async |url: &str| open(json!({ "token": "test-key", "api_base": url })).await;
    conformance::calls(at, &Chat::group(CHANNEL), CALL_TIMEOUT, MAX_FRAME as u64).await;
}

#[tokio::test]
async fn a_question_with_too_many_choices_has_no_buttons() {
    let (server, adapter, _inbox) = connected().await;
    for (choices, buttons) in [(MAX_BUTTONS, MAX_BUTTONS), (MAX_BUTTONS + 1, 0)] {
        let mut draft = Draft::plain("Which?");
        draft.choices = (0..choices).map(|n| Choice::new(n.to_string().as_str(), "this")).collect();
        adapter.send(&Chat::group(CHANNEL), &draft, &choices.to_string()).await.unwrap();
        let rows = server.posts().pop().unwrap().body["components"].to_string();
        assert_eq!(rows.matches("custom_id").count(), buttons);
    }
}

#[tokio::test]
async fn a_frame_that_is_too_large_ends_the_session() {
    let (server, _, inbox) = connected().await;
    server.push_raw(BOT, &" ".repeat(MAX_FRAME + 1));
    inbox.link(|link| matches!(link, Link::Down(why) if why.contains("over the limit"))).await;
    inbox
        .link(
            |link| matches!(link, Link::Down(why) if why.contains("between two Discord sessions")),
        )
        .await;
}

#[tokio::test]
async fn only_so_many_chats_and_messages_are_read_back() {
    let (server, since) = (StandIn::start(&[BOT]).await.unwrap(), Timestamp::now());
    let say = |channel| server.deliver(&server.message(channel, "hi"));
    let seen = |chat, channel| LastSeen::new(chat, say(channel), since);
    let (busy, most) = (Chat::group(CHANNEL).in_thread(THREAD), MAX_PAGES * 100);
    let mut recent = vec![seen(Chat::group(CHANNEL), CHANNEL); CATCH_UP_CHATS - 1];
    recent.extend([seen(busy.clone(), THREAD), seen(Chat::private(PERSON), PRIVATE)]);
    let missed: Vec<_> = (0..=most).map(|_| say(THREAD)).collect();
    say(PRIVATE);

    let adapter = open(server.settings(BOT)).await;
    let inbox = Recorder::resume(adapter.clone(), recent, Value::Null);
    inbox.link(|link| *link == Link::Up).await;
    // It is in no history, so it is heard only once the catching up has ended.
    let live = server.message(PRIVATE, "live");
    server.dispatch("MESSAGE_CREATE", &live);
    let live = live["id"].as_str().unwrap();
    inbox.event(|event| event.message_id().as_str() == live).await;
    let events = inbox.events();
    let fetched = events.iter().map(|event| event.message_id().as_str()).filter(|id| *id != live);
    assert!(fetched.eq(&missed[..most]));

    let lost = adapter.history().unwrap().find_sent(&busy, &Draft::plain("lost"), since).await;
    assert!(lost.unwrap_err().to_string().contains("more than 500"));
}
