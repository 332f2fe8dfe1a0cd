//! Incoming messages, bad input, quotes, forwards and attachments.

use claw_adapter::stand_in::{IntoResponse as _, Servers, StatusCode};
use claw_onebot::stand_in::{at, reply, text};
use claw_protocol::{
    Chat, Media, MediaKind, MediaSource, Message, Quote, Segment, Sender,
    adapter::{BadInput, CallError, Refused},
    readable,
};
use claw_transport::ws::SocketOptions;
use serde_json::json;

use crate::{harness::*, limits::MAX_FORWARDS};

#[tokio::test]
async fn a_message_carries_its_facts() {
    let (bot, qq) = connected().await;
    qq.message(json!({
        "group_id": GROUP, "user_id": ALICE, "time": 1_790_000_000, "message_id": -7, "self_id": 10002,
        "sender": { "nickname": "a", "card": "a (ops)" }, "message": [at(BOT), text(" [7]")],
    }));
    qq.message(json!({
        "message_type": "private",
        "group_id": GROUP,
        "user_id": BOB,
        "message": "[CQ:image,file=a&#93;b&#44;c]",
    }));
    let [group, temporary] = &*bot.inbox.events(2).await else { panic!() };
    assert_eq!(group.address.to_string(), "onebot:default:group:300001");
    assert_eq!(&*group.key, "1790000000");
    assert_eq!(group.message_id().as_str(), "-7");
    assert_eq!(&group.sender, &Sender::new("200001", "a (ops)"));
    assert_eq!(&group.self_id, &Some("10002".into()));
    assert_eq!(
        group.message().unwrap().segments,
        [Segment::mention("10001"), Segment::text(" [7]")]
    );
    assert_eq!(temporary.address.chat, Chat::private("200002"));
    assert_eq!(temporary.message().unwrap().text(), "[image: a]b,c]");
}

#[tokio::test]
async fn bad_input_is_counted_and_costs_no_other_message() {
    use BadInput::*;
    let (bot, qq) = connected().await;
    for frame in [
        "{",
        "[]",
        r#"{"post_type":"message"}"#,
        r#"{"post_type":"new"}"#,
        r#"{"retcode":0,"echo":"x"}"#,
    ] {
        qq.raw(frame);
    }
    qq.event(json!({ "post_type": "notice", "notice_type": "group_recall" }));
    qq.event(json!({ "post_type": "notice", "notice_type": "new" }));
    qq.raw(&" ".repeat(SocketOptions::default().drop_over + 1));
    qq.private(ALICE, "still here");
    assert_eq!(bot.inbox.texts(1).await, ["still here"]);
    assert_eq!(
        bot.inbox.0.borrow().bad_inputs,
        [Malformed, Malformed, Malformed, Unknown, Unknown, Unknown, Oversized]
    );
}

#[tokio::test]
async fn a_full_inbox_loses_and_reorders_nothing() {
    let (bot, qq) = connected().await;
    bot.inbox.0.change(|record| record.refuse = Some(Refused::Full));
    let sent: Vec<_> =
        (0..claw_adapter::MAX_WAITING + 50).map(|number| number.to_string()).collect();
    for text in &sent {
        qq.private(ALICE, text.as_str());
    }
    bot.inbox.until(|record| record.refusals >= 9).await;
    bot.inbox.0.change(|record| record.refuse = None);
    assert_eq!(bot.inbox.texts(sent.len()).await, sent);
    assert!(qq.actions(0).await.is_empty());
}

#[tokio::test]
async fn quotes_and_forwards_are_filled_in_on_request() {
    let (bot, qq) = connected().await;
    let quoted = qq.unheard(json!({ "group_id": GROUP, "user_id": BOB, "message": "ship it" }));
    let elsewhere = qq.unheard(json!({ "user_id": BOB, "message": "in private" }));
    qq.answer(
        "get_forward_msg",
        Ok(json!({
            "messages": [{ "sender": { "user_id": BOB, "nickname": "b" }, "message": [text("x")] }],
        })),
    );
    qq.group(GROUP, ALICE, json!([reply(quoted), text("?")]));
    qq.group(
        GROUP,
        ALICE,
        format!("[CQ:reply,id={elsewhere}]{}", "[CQ:forward,id=1]".repeat(MAX_FORWARDS + 1)),
    );
    let events = bot.inbox.events(2).await;
    let chat = Chat::group("300001");

    let mut message = events[0].message().unwrap().clone();
    for _ in 0..2 {
        bot.adapter.complete(&chat, &mut message).await.unwrap();
    }
    let quote = message.quote.unwrap();
    assert_eq!(readable(&quote.segments), "ship it");
    assert_eq!(quote.sender.unwrap().id, "200002".into());
    assert_eq!(qq.actions(0).await, ["get_msg"]);

    let mut message = events[1].message().unwrap().clone();
    assert!(bot.adapter.complete(&chat, &mut message).await.is_err());
    assert_eq!(message.text().matches("b: x").count(), MAX_FORWARDS);
    assert_eq!(message.quote.unwrap().segments, []);
}

#[tokio::test]
async fn attachments_are_downloaded_within_the_limit_and_never_read_from_a_path() {
    let (bot, qq) = connected().await;
    let mut servers = Servers::default();
    let url = servers.http(0, async |_| "12345".into_response()).await.unwrap() + "/a";
    qq.answer("get_group_file_url", Ok(json!({ "url": url })));
    qq.answer("get_image", Ok(json!({ "base64": "MTIzNDU=" })));
    qq.answer("get_record", Ok(json!({ "file": "Cargo.toml", "url": "Cargo.toml" })));
    let download = async |kind, source, limit| {
        bot.adapter.download(&Chat::group("300001"), &Media::new(kind, "", source), limit).await
    };
    let handle = || MediaSource::Handle("h".into());
    for (kind, source) in [
        (MediaKind::Image, MediaSource::Url(url)),
        (MediaKind::Image, handle()),
        (MediaKind::File, handle()),
    ] {
        assert_eq!(download(kind, source.clone(), 5).await.unwrap(), b"12345");
        assert_eq!(download(kind, source, 4).await, Err(CallError::TooLarge { limit: 4 }));
    }
    assert!(matches!(
        download(MediaKind::Audio, handle(), 1 << 20).await,
        Err(CallError::Failed(_))
    ));
}

#[tokio::test]
async fn the_bots_private_words_are_quoted_only_in_their_own_chat() {
    let (bot, qq) = connected().await;
    let own = qq.unheard(json!({ "user_id": BOT, "target_id": ALICE, "message": "for you" }));
    for (chat, is_quoted) in [
        (Chat::private("200001"), true),
        (Chat::private("200002"), false),
        (Chat::group("300001"), false),
    ] {
        let mut message = Message::new("1", Vec::new());
        message.quote = Some(Quote::new(own.to_string()));
        assert_eq!(bot.adapter.complete(&chat, &mut message).await.is_ok(), is_quoted, "{chat}");
    }
}

#[tokio::test]
async fn a_picture_whose_url_fails_is_asked_for_by_its_handle() {
    let (bot, qq) = connected().await;
    let mut servers = Servers::default();
    let url =
        servers.http(0, async |_| StatusCode::BAD_REQUEST.into_response()).await.unwrap() + "/a";
    qq.private(
        ALICE,
        json!([{ "type": "image", "data": { "file": "a.png", "file_id": "h", "url": url } }]),
    );
    let event = bot.inbox.events(1).await.remove(0);
    let Segment::Media(fresh) = &event.message().unwrap().segments[0] else { panic!() };
    assert_eq!(fresh.source, MediaSource::Url(format!("{url}#handle=h")));
    // A stored event may have only the URL, and the name that is also its handle.
    let stored = Media::new(MediaKind::Image, "a.png", MediaSource::Url(url.clone()));

    for media in [fresh, &stored] {
        let download = async || bot.adapter.download(&event.address.chat, media, 5).await;
        qq.answer("get_image", Ok(json!({ "base64": "MTIzNDU=" })));
        assert_eq!(download().await.unwrap(), b"12345");
        for answer in [Ok(json!({ "file": "/srv/a.png" })), Ok(json!({ "url": url })), Err(1200)] {
            qq.answer("get_image", answer);
            let error = download().await.unwrap_err().to_string();
            assert!(
                error.contains("HTTP 400")
                    && error.contains("has expired")
                    && error.matches("enableLocalFile2Url").count() == 1,
                "{error}"
            );
        }
    }
}
