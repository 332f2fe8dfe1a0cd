//! What happens past each limit.

use claw_protocol::{Chat, Choice, Draft, adapter::LastSeen};
use claw_slack::stand_in::{BOT, CHANNEL};
use claw_testkit::{Recorder, conformance};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    limits::{ANSWER_BYTES, BUTTONS, CALL_TIMEOUT, CATCH_UP_CHATS, FRAME_BYTES, WAITING_EVENTS},
    open, start,
};

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let at = async |url: &str| {
        open(json!({ "app_token": "xapp-test", "bot_token": "xoxb-test", "api_base": url })).await
    };
    conformance::calls(at, &Chat::group(CHANNEL), CALL_TIMEOUT, ANSWER_BYTES).await;
}

#[tokio::test]
async fn a_question_with_too_many_choices_has_no_buttons() {
    let (server, adapter) = start().await;
    for (choices, buttons) in [(BUTTONS, BUTTONS), (BUTTONS + 1, 0)] {
        let mut draft = Draft::plain("Which?");
        draft.choices = (0..choices).map(|n| Choice::new(n.to_string().as_str(), "this")).collect();
        adapter.send(&Chat::group(CHANNEL), &draft, &choices.to_string()).await.unwrap();
        assert_eq!(server.posts().pop().unwrap().buttons.len(), buttons);
    }
}

#[tokio::test]
async fn a_far_too_large_frame_costs_the_connection() {
    let (server, adapter) = start().await;
    let _inbox = Recorder::run(adapter);
    server.push_raw(BOT, " ".repeat(4 * FRAME_BYTES + 1)).await;
    assert!(server.connections(2).await > 0);
}

#[tokio::test]
async fn an_event_too_many_is_left_for_slack_to_send_again() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    let say = async || server.deliver(BOT, &server.write(CHANNEL, None, "hi")).await;
    server.acknowledged(&say().await).await;
    inbox.hold_acks(true);
    let mut sent = Vec::new();
    for _ in 0..2 * WAITING_EVENTS + 2 {
        sent.push(say().await);
    }
    // The bot's own message waits for nothing, so its acknowledgement shows that all before it have been read.
    let mut echo = server.write(CHANNEL, None, "echo");
    echo["user"] = BOT.into();
    server.acknowledged(&server.deliver(BOT, &echo).await).await;
    inbox.hold_acks(false);
    server.acknowledged(&sent[WAITING_EVENTS]).await;
    server.acknowledged(&say().await).await;
    assert!(!server.is_acknowledged(&sent.pop().unwrap()));
}

#[tokio::test]
async fn only_the_most_recent_chats_are_read_back() {
    let (server, adapter) = start().await;
    let recent = (0..=CATCH_UP_CHATS).map(|number| {
        let root = format!("1700.{number:06}");
        let seen = server.write(CHANNEL, Some(&root), "seen");
        server.write(CHANNEL, Some(&root), &number.to_string());
        LastSeen::new(
            Chat::group(CHANNEL).in_thread(root),
            seen["ts"].as_str().unwrap(),
            Timestamp::now(),
        )
    });
    let inbox = Recorder::resume(adapter, recent.collect(), Value::Null);
    let last = (CATCH_UP_CHATS - 1).to_string();
    inbox.event(|event| event.message().unwrap().text() == last).await;
    // Chats are read back in turn, so the second round comes after all of the first.
    server.write(CHANNEL, Some("1700.000000"), "again");
    server.hang_up(BOT).await;
    inbox.event(|event| event.message().unwrap().text() == "again").await;
    let skipped = CATCH_UP_CHATS.to_string();
    assert!(inbox.events().iter().all(|event| event.message().unwrap().text() != skipped));
}
