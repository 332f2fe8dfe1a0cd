//! Sending through the session webhook and the robot API.

use claw_dingtalk::stand_in::{Fault, GROUP, PERSON, ROBOT, StandIn};
use claw_protocol::{
    Chat, Choice, Draft, Media, MediaKind, MediaSource, Segment,
    adapter::{Adapter, BadInput, SendError},
};
use serde_json::json;

use crate::{
    APP, deliver_and_wait,
    limits::{MESSAGE_CHARS, UPLOAD_BYTES},
    start,
};

/// Sends Markdown to the group, and returns whether it went through the robot API.
async fn send(adapter: &dyn Adapter) -> Result<bool, SendError> {
    let draft = Draft::new(vec![Segment::text("**hi**")]);
    adapter.send(&Chat::group(GROUP), &draft, "k").await.map(|id| id.is_some())
}

#[tokio::test]
async fn the_api_takes_over_when_the_webhook_is_unknown_expired_or_refused() {
    let (server, adapter, _inbox) = start().await;
    assert_eq!(send(&*adapter).await, Ok(true));
    let mut old = server.message(APP, true, "hi");
    old["sessionWebhookExpiredTime"] = 1.into();
    deliver_and_wait(&server, old).await;
    assert_eq!(send(&*adapter).await, Ok(true));
    deliver_and_wait(&server, server.message(APP, true, "hi")).await;
    assert_eq!(send(&*adapter).await, Ok(false));
    server.expire_webhooks();
    assert_eq!(server.expire_tokens(), 1);
    assert_eq!(send(&*adapter).await, Ok(true));
    assert_eq!(server.posts().len(), 4);
}

#[tokio::test]
async fn a_token_is_renewed_before_it_ends() {
    let server = StandIn::start(&[APP]).await.unwrap();
    let adapter = crate::open(server.settings(APP)).await;
    send(&*adapter).await.unwrap();
    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_secs(6901)).await;
    tokio::time::resume();
    send(&*adapter).await.unwrap();
    assert_eq!(server.expire_tokens(), 2);
}

#[tokio::test]
async fn a_webhook_at_another_origin_is_never_used() {
    let (server, adapter, inbox) = start().await;
    let other = StandIn::start(&[APP]).await.unwrap();
    deliver_and_wait(&server, other.message(APP, true, "hi")).await;
    assert_eq!(inbox.bad_input().await, BadInput::Malformed);
    assert_eq!(send(&*adapter).await, Ok(true));
    assert!(other.posts().is_empty());
}

#[tokio::test]
async fn either_way_refused_markdown_goes_plain_and_a_lost_receipt_is_not_retried() {
    let (server, adapter, _inbox) = start().await;
    for by_api in [true, false] {
        server.fail_sends(Some(Fault::NoMarkdown));
        assert_eq!(send(&*adapter).await, Ok(by_api));
        server.fail_sends(Some(Fault::LostReceipt));
        assert!(matches!(send(&*adapter).await, Err(SendError::Unconfirmed(_))));
        deliver_and_wait(&server, server.message(APP, true, "hi")).await;
    }
    assert!(server.posts().iter().map(|post| post.is_markdown).eq([false, true, false, true]));
}

#[tokio::test]
async fn what_was_not_sent_says_why() {
    let (server, adapter, _inbox) = start().await;
    let send_to =
        async |person: &str, draft| adapter.send(&Chat::private(person), &draft, "k").await;
    let error_text = async |person, draft| send_to(person, draft).await.unwrap_err().to_string();
    server.fail_sends(Some(Fault::Outage));
    assert!(error_text(PERSON, Draft::plain("no token yet")).await.contains("15s"));
    server.fail_sends(None);
    assert!(error_text("200002", Draft::plain("hi")).await.contains("staff id"));
    let huge =
        Media::new(MediaKind::File, "a", MediaSource::Bytes(vec![0; UPLOAD_BYTES + 1].into()));
    assert!(error_text(PERSON, Draft::new(vec![Segment::Media(huge)])).await.contains("20 MiB"));
    send_to(PERSON, Draft::plain("\u{1}".repeat(MESSAGE_CHARS))).await.unwrap();
    server.fail_sends(Some(Fault::RateLimit));
    assert!(error_text(PERSON, Draft::plain("hi")).await.contains("rate limited"));
    server.fail_sends(Some(Fault::NoPermission));
    assert!(error_text(PERSON, Draft::plain("hi")).await.contains("permission to send"));
}

#[tokio::test]
async fn a_reply_names_its_question_which_is_asked_even_without_the_permission() {
    let (server, adapter, inbox) = start().await;
    deliver_and_wait(&server, server.message(APP, true, "deploy")).await;
    let chat = Chat::group(GROUP);
    let mut question = Draft::plain("Run `rm *`?");
    question.choices = vec![Choice::new("✅", "yes")];
    let id = adapter.send(&chat, &question, "k").await.unwrap().unwrap();
    let mut reply = server.message(APP, true, "yes");
    reply["originalProcessQueryKey"] = json!(id);
    reply["text"]["repliedMsg"] = json!({ "msgId": "msgTest0", "senderId": ROBOT });
    deliver_and_wait(&server, reply).await;
    let quote = inbox.events()[1].message().unwrap().quote.clone().unwrap();
    assert_eq!(quote.id, id);
    assert_eq!(quote.sender.unwrap().id, APP.into());

    server.fail_sends(Some(Fault::NoPermission));
    assert_eq!(adapter.send(&chat, &question, "k").await, Ok(None));
    assert!(
        server.posts().iter().all(|post| !post.is_markdown && post.text.starts_with("Run `rm *`?"))
    );
}
