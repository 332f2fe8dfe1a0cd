//! Recalls, pokes, joins and friend requests.

use claw_protocol::{Chat, NoticeKind, Payload, Withdrawal};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_recall_follows_its_message_in_the_same_chat() {
    let (bot, qq) = connected().await;
    qq.recall(qq.group(GROUP, ALICE, "oops"));
    qq.recall(qq.private(BOB, "oops"));
    for pair in bot.inbox.events(4).await.chunks(2) {
        let [message, recall] = pair else { panic!("{pair:?}") };
        assert_eq!(recall.payload, Payload::from(Withdrawal::new(message.message_id().clone())));
        assert_eq!(recall.address, message.address);
        assert_eq!(recall.sender.id, message.sender.id);
        assert_ne!(recall.key, message.key);
    }
    assert_eq!(bot.inbox.0.borrow().bad_inputs, []);
}

#[tokio::test]
async fn a_recall_by_an_administrator_names_them_and_is_stored_once() {
    let (bot, qq) = connected().await;
    for _ in 0..2 {
        qq.event(json!({
            "post_type": "notice", "notice_type": "group_recall", "time": 1_790_000_000,
            "group_id": GROUP, "user_id": ALICE, "operator_id": BOB, "message_id": -7,
        }));
    }
    bot.inbox.until(|record| record.repeats == 1).await;
    assert_eq!(bot.inbox.events(1).await[0].sender.id.as_str(), "200002");
}

#[tokio::test]
async fn only_what_others_do_to_the_bot_or_its_groups_is_a_notice() {
    let (bot, qq) = connected().await;
    qq.poke(Some(GROUP), ALICE, BOB);
    qq.poke(Some(GROUP), BOT, BOT);
    qq.event(json!({
        "post_type": "notice", "notice_type": "notify", "sub_type": "poke",
        "user_id": BOB, "sender_id": BOT, "target_id": BOT,
    }));
    qq.join(GROUP, BOT);
    qq.event(json!({ "post_type": "request", "request_type": "group", "user_id": BOB }));

    qq.poke(Some(GROUP), ALICE, BOT);
    qq.poke(None, ALICE, BOT);
    qq.join(GROUP, BOB);
    qq.request_friendship(BOB, "我是小波");
    let expected = [
        (NoticeKind::Poke, Chat::group("300001"), "200001", "戳了戳"),
        (NoticeKind::Poke, Chat::private("200001"), "200001", "戳了戳"),
        (NoticeKind::Join, Chat::group("300001"), "200002", ""),
        (NoticeKind::FriendRequest, Chat::private("200002"), "200002", "我是小波"),
    ];
    for (event, (kind, chat, sender, text)) in bot.inbox.events(4).await.iter().zip(expected) {
        let notice = event.notice().unwrap();
        assert_eq!((notice.kind, notice.text.as_str()), (kind, text));
        assert_eq!((&event.address.chat, event.sender.id.as_str()), (&chat, sender));
    }
    assert_eq!(bot.inbox.0.borrow().bad_inputs, []);
}
