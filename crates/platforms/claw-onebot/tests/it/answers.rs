//! How an agent's answer looks on QQ: plain text, mentions by name, merged forwards, stickers and typing.

use claw_onebot::stand_in::{Fate, Sent, StandIn, at, text};
use claw_protocol::{
    Chat, Draft, Forwarded, Media, MediaKind, MediaSource, MessageId, Segment, adapter::SendError,
};
use jiff::{SignedDuration, Timestamp};

use crate::{harness::*, limits::MAX_NAMED_MENTIONS};

fn group() -> Chat {
    Chat::group("300001")
}

fn markdown(text: &str) -> Draft {
    Draft::new(vec![Segment::text(text)])
}

fn forward(texts: &[&str]) -> Draft {
    let line = |text: &&str| Forwarded { sender: "main".into(), text: (*text).into() };
    Draft::new(vec![Segment::Forward {
        id: String::new(),
        lines: texts.iter().map(line).collect(),
    }])
}

async fn post(bot: &Running, qq: &StandIn, draft: &Draft) -> Sent {
    bot.adapter.send(&group(), draft, "").await.unwrap();
    qq.sent(1).await.pop().unwrap()
}

async fn find(bot: &Running, chat: &Chat, draft: &Draft) -> Option<Vec<MessageId>> {
    let since = Timestamp::now() - SignedDuration::from_secs(60);
    bot.adapter.history().unwrap().find_sent(chat, draft, since).await.ok()
}

async fn count_calls(qq: &StandIn, action: &str) -> usize {
    qq.actions(0).await.iter().filter(|name| *name == action).count()
}

#[tokio::test]
async fn markdown_goes_as_plain_text_and_is_found_in_history() {
    let (bot, qq) = connected().await;
    qq.add_member(GROUP, ALICE, "小美", "");
    let answer = "## 行程\n**@小美**周五出发";
    let sent = post(&bot, &qq, &markdown(answer)).await;
    assert_eq!(sent.segments, [text("行程\n"), at(ALICE), text(" 周五出发")]);
    assert_eq!(
        find(&bot, &group(), &markdown(answer)).await,
        Some(vec![sent.id.to_string().into()])
    );
    assert_eq!(post(&bot, &qq, &Draft::plain(answer)).await.segments, [text(answer)]);
}

#[tokio::test]
async fn a_name_is_a_mention_if_it_is_one_members() {
    let (bot, qq) = connected().await;
    for (user, nickname, card) in [
        (ALICE, "Ann", "小美"),
        (BOB, "qq", "小美妈妈"),
        (200003, "小美丽", "all"),
        (200004, "小美丽", "全体"),
        (200005, "Bo Li", "Bo Li"),
        (BOT, "claw", ""),
    ] {
        qq.add_member(GROUP, user, nickname, card);
    }
    post(&bot, &qq, &markdown("no name, a@qq.com and `@Ann`")).await;
    assert_eq!(count_calls(&qq, "get_group_member_list").await, 0);
    for (answer, mentioned) in [
        ("@小美你好，@小美妈妈也好", &["200001", "200002"][..]),
        ("Hi @Ann. And @Bo Li!", &["200001", "200005"]),
        ("@Anna @小美丽 @claw @nobody", &[]),
        ("@all @ALL @全体成员", &[]),
        ("张三@qq.com https://example.com/@Ann `@Ann`\n```\n@Ann\n```", &[]),
        (&"@Ann ".repeat(MAX_NAMED_MENTIONS + 1), &["200001"; MAX_NAMED_MENTIONS]),
    ] {
        assert_eq!(
            post(&bot, &qq, &markdown(answer)).await.values("at", "qq"),
            mentioned,
            "{answer}"
        );
    }
    assert_eq!(count_calls(&qq, "get_group_member_list").await, 1);

    qq.join(GROUP, 200006);
    bot.inbox.events(1).await;
    assert_eq!(post(&bot, &qq, &markdown("@user200006")).await.segments, [at(200006)]);
}

#[tokio::test]
async fn a_name_stays_text_without_a_member_list_or_after_a_refusal() {
    let (bot, qq) = connected().await;
    qq.add_member(GROUP, ALICE, "Ann", "");
    qq.next_sends([Fate::Refused]);
    assert_eq!(post(&bot, &qq, &markdown("@Ann hi")).await.segments, [text("@Ann hi")]);
    assert_eq!(find(&bot, &group(), &markdown("@Ann hi")).await.unwrap().len(), 1);
    post(&bot, &qq, &markdown("@Ann again")).await;

    qq.answer("get_group_member_list", Err(1200));
    qq.join(GROUP, BOB);
    bot.inbox.events(1).await;
    assert_eq!(post(&bot, &qq, &markdown("@Ann bye")).await.segments, [text("@Ann bye")]);
    assert_eq!(find(&bot, &group(), &markdown("@Ann again")).await, None, "it cannot be told");
    assert_eq!(count_calls(&qq, "get_group_member_list").await, 2);
}

#[tokio::test]
async fn a_merged_forward_has_a_receipt_and_is_found_in_history() {
    let (bot, qq) = connected().await;
    let long = "字".repeat(1500);
    let draft = forward(&["**one**", &long]);
    for chat in [group(), Chat::private("200001")] {
        let id = bot.adapter.send(&chat, &draft, "").await.unwrap().unwrap();
        let sent = qq.sent(1).await.pop().unwrap();
        assert_eq!(sent.text, format!("one\n{long}"));
        assert_eq!(sent.values("node", "nickname"), ["stand-in"; 2]);
        assert_eq!(find(&bot, &chat, &draft).await, Some(vec![id]));
        assert_eq!(find(&bot, &chat, &forward(&["one", "other"])).await, Some(vec![]));
    }
    qq.answer("get_forward_msg", Err(1200));
    assert_eq!(find(&bot, &group(), &draft).await, None);
    qq.answer("send_group_forward_msg", Err(1404));
    assert!(matches!(bot.adapter.send(&group(), &draft, "").await, Err(SendError::Refused(_))));
}

#[tokio::test]
async fn only_a_sticker_is_marked_as_one() {
    let (bot, qq) = connected().await;
    let picture =
        Media::new(MediaKind::Image, "害羞.gif", MediaSource::Bytes(b"GIF89a"[..].into()));
    let draft = Draft::new(vec![
        Segment::Media(picture.clone().with_is_sticker(true)),
        Segment::Media(picture),
    ]);
    let sent = post(&bot, &qq, &draft).await;
    assert_eq!(sent.segments[0]["data"]["sub_type"], 1);
    assert!(sent.segments[1]["data"]["sub_type"].is_null());
    assert_eq!(sent.values("image", "summary"), ["[动画表情]"]);
}

#[tokio::test]
async fn typing_shows_in_private_and_is_tried_once_on_a_connection_that_lacks_it() {
    let (bot, qq) = connected().await;
    let private = Chat::private("200001");
    assert_eq!(bot.adapter.typing(&group()).await, Ok(None));
    assert!(bot.adapter.typing(&private).await.unwrap().is_some());

    qq.answer("set_input_status", Err(1404));
    for calls in [2, 3] {
        qq.hang_up().await;
        bot.inbox.down("ended").await;
        qq.come_back();
        bot.inbox.up().await;
        for _ in 0..3 {
            assert_eq!(bot.adapter.typing(&private).await, Ok(None));
        }
        assert_eq!(count_calls(&qq, "set_input_status").await, calls);
    }
}
