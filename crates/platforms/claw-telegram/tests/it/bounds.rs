//! What happens past each limit.

use std::sync::Arc;

use claw_protocol::{
    Chat, Choice, Draft, Media, MediaKind, MediaSource, Segment, adapter::CallError,
};
use claw_telegram::stand_in::{FORUM, Fault, GROUP, PERSON, StandIn};
use claw_testkit::{Recorder, conformance};
use serde_json::json;

use crate::{
    BOT,
    limits::{
        CALL_TIMEOUT, MAX_BUTTON_MESSAGES, MAX_DOWNLOAD_BYTES, MAX_MIGRATIONS, MAX_PHOTO_BYTES,
        MAX_PRESSES, MAX_RESPONSE_BYTES,
    },
    open, receive, start,
};

fn chat() -> Chat {
    Chat::private(PERSON.to_string())
}

fn question() -> Draft {
    let mut question = Draft::plain("Deploy?");
    question.choices = vec![Choice::new("✅", "yes")];
    question
}

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let open_at =
        async |url: &str| open(json!({ "token": "10001:test-key", "api_base": url })).await;
    conformance::calls(open_at, &chat(), CALL_TIMEOUT, MAX_RESPONSE_BYTES).await;
}

#[tokio::test]
async fn a_large_download_is_refused_and_a_large_photo_is_a_file() {
    let (server, adapter, _inbox) = start().await;
    let id = server.add_file(vec![0; MAX_DOWNLOAD_BYTES as usize + 1]);
    let file = Media::new(MediaKind::File, "a", MediaSource::Handle(id));
    assert_eq!(
        adapter.download(&chat(), &file, u64::MAX).await,
        Err(CallError::TooLarge { limit: MAX_DOWNLOAD_BYTES })
    );

    let bytes = [b"\x89PNG".as_slice(), &vec![0; MAX_PHOTO_BYTES]].concat();
    let photo = Media::new(MediaKind::Image, "a.png", MediaSource::Bytes(bytes.into()));
    server.fail_next("sendPhoto", Fault::LostReceipt);
    adapter.send(&chat(), &Draft::new(vec![Segment::Media(photo)]), "k").await.unwrap();
    assert_eq!(server.posts()[0].arguments["document"], "a.png");
}

#[tokio::test]
async fn a_page_that_is_too_large_is_fetched_one_update_at_a_time() {
    let (server, _, inbox) = start().await;
    let updates = ["one", "two"].map(|text| {
        let mut message = server.message(PERSON, text);
        message["padding"] = "x".repeat(MAX_RESPONSE_BYTES as usize / 2).into();
        server.deliver(BOT, "message", &message)
    });
    server.confirmed(BOT, updates[1]).await;
    assert_eq!(server.call("getUpdates", 3).await["limit"], 1);
    assert!(inbox.events().iter().map(|event| event.message().unwrap().text()).eq(["one", "two"]));
}

#[tokio::test]
async fn one_upgraded_group_too_many_goes_by_its_new_id() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let saved = json!({ "migrations": vec![(-1, -2); MAX_MIGRATIONS] });
    let adapter = open(server.settings(BOT)).await;
    let inbox = Recorder::resume(Arc::clone(&adapter), Vec::new(), saved.clone());
    let mut message = server.message(GROUP, "");
    message["migrate_to_chat_id"] = FORUM.into();
    server.deliver(BOT, "message", &message);
    let after = receive(&server, &inbox, &server.message(FORUM, "after")).await;
    assert!(after.address.chat == Chat::group(FORUM.to_string()) && inbox.saved() == saved);
}

#[tokio::test]
async fn presses_count_even_when_too_many_wait_for_their_answer() {
    let (server, adapter, inbox) = start().await;
    adapter.send(&chat(), &question(), "k").await.unwrap();
    server.fail_next("answerCallbackQuery", Fault::Hang);
    let post = server.posts().remove(0);
    let count = MAX_PRESSES + 10;
    let presses: Vec<_> = (0..count).filter_map(|_| server.press(&post, 0)).collect();
    let confirmed = server.confirmed(BOT, presses[count - 1]);
    tokio::time::timeout(CALL_TIMEOUT / 2, confirmed).await.unwrap();
    assert_eq!(inbox.events().len(), count);
}

#[tokio::test]
async fn only_a_forgotten_question_gets_a_reaction() {
    let (server, adapter, _inbox) = start().await;
    let mut asked = Vec::new();
    for _ in 0..=MAX_BUTTON_MESSAGES {
        asked.push(adapter.send(&chat(), &question(), "k").await.unwrap().unwrap());
    }
    for id in [&asked[1], &asked[0]] {
        adapter.reactions(&chat()).unwrap().react(&chat(), id, &"✅".into()).await.unwrap();
    }
    assert_eq!(server.call("setMessageReaction", 1).await["message_id"], server.posts()[0].id);
}
