//! Withdrawals, edits and notices are recorded under their own names, and get no turn.

use claw_protocol::{Chat, Message, Notice, NoticeKind, Payload, Segment, Withdrawal};
use claw_testkit::Stage;

async fn deliver(stage: &Stage, key: &str, payload: Payload) {
    let mut event = stage.platform.event(Chat::private("mei"), "mei", payload);
    event.key = key.into();
    stage.platform.deliver(event).await.unwrap();
    stage.engine.drain().await;
}

#[tokio::test(start_paused = true)]
async fn an_edit_and_a_withdrawal_are_shown_under_their_message() {
    let stage = Stage::start(|_| {}).await;
    let id = stage.private("mei", "hi").await;
    let edited = Message::new(id.clone(), vec![Segment::text("hello")]);
    deliver(&stage, "edit", Payload::Edit(edited)).await;
    deliver(&stage, "withdrawal", Withdrawal::new(id.clone()).into()).await;

    let explanation = stage.explain(&id).await;
    assert_eq!((explanation.kind, explanation.text.as_str()), ("message", "hi"));
    let related: Vec<_> = explanation
        .related
        .iter()
        .map(|record| format!("{} {:?} {}", record.kind, record.text, record.verdict))
        .collect();
    assert_eq!(
        related,
        [r#"edit "hello" ignored (unsupported)"#, r#"withdrawal "" ignored (unsupported)"#]
    );
}

#[tokio::test(start_paused = true)]
async fn a_friend_request_is_shown_with_its_comment() {
    let stage = Stage::start(|_| {}).await;
    let request = Notice::new("request", NoticeKind::FriendRequest).with_text("I am Mei");
    deliver(&stage, "request", request.into()).await;

    let explanation = stage.explain(&"request".into()).await;
    assert_eq!((explanation.kind, explanation.text.as_str()), ("friend_request", "I am Mei"));
    assert_eq!(explanation.verdict.to_string(), "ignored (unsupported)");
}
