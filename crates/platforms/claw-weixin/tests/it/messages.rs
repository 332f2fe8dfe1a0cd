//! What is particular to WeChat's messages.

use std::sync::Arc;

use claw_protocol::{
    Chat, Draft, Event, ReplySlot,
    adapter::{Adapter, BadInput, Link, SendError},
};
use claw_testkit::{Recorder, conformance::open, odd_fields};
use claw_weixin::{
    Weixin,
    stand_in::{OWNER, StandIn},
};
use jiff::Timestamp;
use serde_json::json;

async fn start() -> (StandIn, Arc<dyn Adapter>, Recorder) {
    let server = StandIn::start().await.unwrap();
    let adapter = open(Weixin::default(), server.settings()).await;
    let inbox = Recorder::run(Arc::clone(&adapter));
    (server, adapter, inbox)
}

async fn heard(inbox: &Recorder, id: &str) -> Event {
    inbox.event(|event| event.message_id().as_str() == id).await
}

#[tokio::test]
async fn a_crash_before_a_message_is_stored_loses_nothing_and_repeats_nothing_older() {
    let (server, _, inbox) = start().await;
    server.say(OWNER, "stored");
    server.until(|seen| seen.acknowledged == 1).await;
    inbox.hold_acks(true);
    let id = server.say(OWNER, "not stored");
    heard(&inbox, &id).await;

    let inbox = inbox.crash(open(Weixin::default(), server.settings()).await).await;
    heard(&inbox, &id).await;
    assert_eq!(inbox.events().len(), 1);
    assert!(!inbox.saved().to_string().contains("test-key"));
}

#[tokio::test]
async fn a_new_phone_s_quote_has_the_exact_id_and_a_recording_its_transcript() {
    let (server, _, inbox) = start().await;
    let item = json!({ "type": 3, "voice_item": { "text": "晚安", "media": server.host(b"silk") }, "ref_msg": { "svr_id": u64::MAX, "title": "a summary" } });
    let event = heard(&inbox, &server.send(OWNER, item)).await;
    let message = event.message().unwrap();
    assert_eq!(message.text(), "[voice: 晚安]");
    let quote = message.quote.as_ref().unwrap();
    assert_eq!((quote.id.to_string(), quote.segments.len()), (u64::MAX.to_string(), 0));
}

#[tokio::test]
async fn an_odd_field_costs_no_other_and_a_group_is_never_taken_for_a_private_chat() {
    let (server, _, inbox) = start().await;
    let item = json!({ "type": 1, "text_item": { "text": "kept words" }, "ref_msg": { "svr_id": 7, "message_item": { "type": 2, "image_item": { "aeskey": "00", "media": {} } } } });
    for odd in
        odd_fields(&item, 1).into_iter().filter(|odd| !odd.touches(&["/text_item/text", "/type"]))
    {
        let event = heard(&inbox, &server.send(OWNER, odd.payload.clone())).await;
        assert_eq!(event.message().unwrap().text(), "kept words", "{}", odd.payload);
    }
    server.send_raw(
        json!({ "message_id": 1, "from_user_id": OWNER, "group_id": "g", "item_list": [item] }),
    );
    assert_eq!(inbox.bad_input().await, BadInput::Unknown);
}

#[tokio::test]
async fn typing_shows_a_shut_window_is_no_success_and_a_stale_token_asks_for_a_scan() {
    let (server, adapter, inbox) = start().await;
    let chat = Chat::private(OWNER);
    let event = heard(&inbox, &server.say(OWNER, "hi")).await;
    assert!(adapter.typing(&chat).await.unwrap().is_some());
    assert_eq!(server.seen().typing, 1);

    server.shut_windows();
    let reply = Draft::plain("late").with_slot(ReplySlot::new(
        event.reply_handle.unwrap(),
        1,
        Timestamp::MAX,
    ));
    for draft in [reply, Draft::plain("unprompted")] {
        assert!(matches!(adapter.send(&chat, &draft, "k").await, Err(SendError::WindowShut(_))));
    }
    server.revoke_token();
    inbox.link(|link| matches!(link, Link::Down(why) if why.contains("claw login weixin"))).await;
}
