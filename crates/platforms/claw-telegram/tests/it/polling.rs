//! Polling: failures, conflicts, topics, reactions and upgraded groups.

use std::{sync::Arc, time::Duration};

use claw_protocol::{
    Chat, Draft, Segment,
    adapter::{Link, Refused},
};
use claw_telegram::stand_in::{FORUM, Fault, GROUP, PERSON, StandIn};
use claw_testkit::Recorder;
use serde_json::json;

use crate::{BOT, open, receive, start};

#[tokio::test(start_paused = true)]
async fn polling_outlasts_a_hung_poll_and_twenty_failures() {
    // Without a timer that is due soon, the paused clock would jump to a deadline while a response is on its way.
    tokio::spawn(async {
        let mut ticks = tokio::time::interval(Duration::from_millis(100));
        loop {
            ticks.tick().await;
        }
    });
    let (server, _, inbox) = start().await;
    server.fail_next("getUpdates", Fault::Hang);
    for _ in 0..20 {
        server.fail_next("getUpdates", Fault::Refusal(502, "Bad Gateway"));
    }
    for cause in ["timed out", "502"] {
        let is_expected = |why: &str| why.contains(cause) && !why.contains("test-key");
        inbox.link(|link| matches!(link, Link::Down(why) if is_expected(why))).await;
    }
    receive(&server, &inbox, &server.message(PERSON, "still there?")).await;
    inbox.link(|link| *link == Link::Up).await;
    assert_eq!(inbox.events().len(), 1);
}

#[tokio::test]
async fn a_page_is_submitted_whole_and_stays_until_it_is_stored() {
    let (server, _, inbox) = start().await;
    inbox.refuse(Some(Refused::Store));
    inbox.hold_acks(true);
    let updates =
        ["one", "two"].map(|text| server.deliver(BOT, "message", &server.message(PERSON, text)));
    inbox.event(|event| event.message().unwrap().text() == "two").await;
    inbox.hold_acks(false);
    assert!(!server.is_confirmed(BOT, updates[0]));
    inbox.refuse(None);
    server.confirmed(BOT, updates[1]).await;
}

#[tokio::test]
async fn a_conflict_names_what_is_in_the_way() {
    let (server, _, inbox) = start().await;
    let other_poller = Recorder::run(open(server.settings(BOT)).await);
    inbox.link(|link| matches!(link, Link::Down(why) if why.contains("another poller"))).await;
    other_poller.stop().await;
    server.fail_next(
        "getUpdates",
        Fault::Refusal(409, "Conflict: can't use getUpdates method while webhook is active"),
    );
    inbox.link(|link| matches!(link, Link::Down(why) if why.contains("deleteWebhook"))).await;
}

#[tokio::test]
async fn a_command_for_the_bot_is_a_mention_and_a_command() {
    let (server, _, inbox) = start().await;
    let event = receive(&server, &inbox, &server.message(GROUP, "/new@Test10001_Bot now")).await;
    let mention = Segment::Mention { user: "10001".into(), name: Some("test10001_bot".into()) };
    assert_eq!(event.message().unwrap().segments, [mention, Segment::text("/new now")]);
    let event = receive(&server, &inbox, &server.message(GROUP, "/new@other_bot")).await;
    let message = event.message().unwrap();
    assert!(message.mentions_other_bot && message.segments == [Segment::text("/new@other_bot")]);
}

#[tokio::test]
async fn a_topic_is_a_thread_and_its_root_is_no_quote() {
    let (server, adapter, inbox) = start().await;
    let mut root = server.message(FORUM, "");
    let mut message = server.message(FORUM, "hello");
    root["forum_topic_created"] = json!({ "name": "Ops" });
    message["message_thread_id"] = 12.into();
    message["reply_to_message"] = root;
    assert_eq!(receive(&server, &inbox, &message).await.address.chat.thread, None);
    message["is_topic_message"] = true.into();
    let event = receive(&server, &inbox, &message).await;
    assert_eq!(event.message().unwrap().quote, None);
    adapter.send(&event.address.chat, &Draft::plain("hi"), "k").await.unwrap();
    adapter.typing(&event.address.chat).await.unwrap();
    for method in ["sendMessage", "sendChatAction"] {
        assert_eq!(server.call(method, 1).await["message_thread_id"], 12);
    }
}

#[tokio::test]
async fn an_anonymous_admin_is_the_chat() {
    let (server, _, inbox) = start().await;
    let mut message = server.message(FORUM, "hello");
    message["sender_chat"] = message["chat"].clone();
    assert_eq!(receive(&server, &inbox, &message).await.sender.id.as_str(), FORUM.to_string());
}

#[tokio::test]
async fn a_changed_reaction_is_one_taken_back_and_one_given() {
    let (server, _, inbox) = start().await;
    let mut change = server.message(GROUP, "");
    let list =
        |emoji| json!([{ "type": "emoji", "emoji": "🔥" }, { "type": "emoji", "emoji": emoji }]);
    change["user"] = change["from"].take();
    change["old_reaction"] = list("👎");
    change["new_reaction"] = list("👍");
    server.confirmed(BOT, server.deliver(BOT, "message_reaction", &change)).await;
    let events = inbox.events();
    let received: Vec<_> = events
        .iter()
        .map(|event| event.reaction().unwrap())
        .map(|reaction| (reaction.stands_for.clone(), reaction.removed))
        .collect();
    assert_eq!(received, [(Some("❌".into()), true), (Some("✅".into()), false)]);
    assert_ne!(events[0].key, events[1].key);
}

#[tokio::test]
async fn an_upgraded_group_keeps_its_id_whichever_sign_comes_first() {
    for sign in [
        Some((GROUP, "migrate_to_chat_id", FORUM)),
        Some((FORUM, "migrate_from_chat_id", GROUP)),
        None,
    ] {
        let (server, adapter, inbox) = start().await;
        let group = Chat::group(GROUP.to_string());
        let mut message = server.message(GROUP, "before");
        let before = receive(&server, &inbox, &message).await;
        server.migrate(GROUP, FORUM);
        if let Some((chat, field, other)) = sign {
            let mut notice = server.message(chat, "");
            notice[field] = other.into();
            receive(&server, &inbox, &notice).await;
        } else {
            adapter.send(&group, &Draft::plain("hi"), "k").await.unwrap();
        }
        let saved = inbox.saved();
        inbox.stop().await;

        let server = StandIn::start(&[BOT]).await.unwrap();
        let mut draft = Draft::plain("hi");
        let adapter = open(server.settings(BOT)).await;
        let inbox = Recorder::resume(Arc::clone(&adapter), Vec::new(), saved);
        message["chat"] = json!({ "id": FORUM, "type": "supergroup" });
        let after = receive(&server, &inbox, &message).await;
        assert_eq!(after.address, before.address);
        assert_ne!(
            after.message_id(),
            before.message_id(),
            "a reused number would pass for a redelivery"
        );
        for (event, is_quoted) in [(before, false), (after, true)] {
            draft.quote = Some(event.message_id().clone());
            adapter.send(&group, &draft, "k").await.unwrap();
            let post = server.posts().pop().unwrap();
            assert_eq!(post.chat, FORUM);
            assert_eq!(post.arguments.get("reply_parameters").is_some(), is_quoted);
        }
    }
}
