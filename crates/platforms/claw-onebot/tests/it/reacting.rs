//! Reactions, both those that people send and the bot's own.

use claw_onebot::stand_in::StandIn;
use claw_protocol::{
    Chat, Event,
    adapter::{BadInput, CallError, Platform as _},
};
use serde_json::{Value, json};

use crate::{harness::*, limits::MAX_LIKES};

/// Returns a message's text, or a reaction in the form `+👍=✅`.
fn describe(event: &Event) -> String {
    let Some(reaction) = event.reaction() else { return event.message().unwrap().text() };
    let stands_for = reaction.stands_for.as_ref().map(|emoji| format!("={emoji}"));
    let sign = if reaction.removed { '-' } else { '+' };
    format!("{sign}{}{}", reaction.emoji, stands_for.unwrap_or_default())
}

async fn received(inbox: &Recorder, count: usize) -> Vec<String> {
    inbox.events(count).await.iter().map(describe).collect()
}

/// Sends a thumbs-up without `is_add`, with `key` set to `value`.
fn like_notice(qq: &StandIn, key: &str, value: Value) {
    let mut like_notice = json!({
        "post_type": "notice",
        "notice_type": "group_msg_emoji_like",
        "group_id": GROUP,
        "user_id": ALICE,
        "message_id": 7,
        "time": 1_790_000_000,
        "likes": [{ "emoji_id": "76", "count": 1 }],
    });
    like_notice[key] = value;
    qq.event(like_notice);
}

async fn react(bot: &Running, message: i64, emoji: &str) -> Result<(), CallError> {
    let group = Chat::group(GROUP.to_string());
    let reactions = bot.adapter.reactions(&group).unwrap();
    with_timeout(reactions.react(&group, &message.to_string().into(), &emoji.into())).await
}

/// Returns once all that was sent before has been read, even if it is being held.
async fn wait_until_read(bot: &Running, qq: &StandIn) {
    qq.raw("{}");
    bot.inbox.until(|record| !record.bad_inputs.is_empty()).await;
}

#[tokio::test]
async fn each_like_becomes_an_event_with_its_emoji() {
    let (bot, qq) = connected().await;
    let ids = [76, 128_078, 9989, 10_060, 14, 478, 300, 127_829, 0x202e];
    like_notice(&qq, "likes", ids.map(|id| json!({ "emoji_id": id })).into());
    let expected = [
        "+👍=✅",
        "+👎=❌",
        "+✅",
        "+❌",
        "+🙂=face:14",
        "+face:478=✅",
        "+face:300",
        "+🍕",
        "+face:8238",
    ];
    assert_eq!(received(&bot.inbox, 9).await, expected);
    let event = &bot.inbox.events(1).await[0];
    assert_eq!(event.address.to_string(), "onebot:default:group:300001");
    assert_eq!(event.sender.id.as_str(), "200001");
    assert_eq!(event.message_id().as_str(), "7");
    assert_eq!(event.self_id, Some("10001".into()));
}

#[tokio::test]
async fn like_notices_are_never_repeats_even_after_a_restart() {
    let (bot, qq) = connected().await;
    for is_add in [true, false, true] {
        like_notice(&qq, "is_add", is_add.into());
    }
    let before = bot.inbox.events(3).await;
    assert_eq!(received(&bot.stop().await, 3).await, ["+👍=✅", "-👍=✅", "+👍=✅"]);
    let (bot, qq) = connected().await;
    like_notice(&qq, "is_add", true.into());
    let after = &bot.inbox.events(1).await[0];
    assert!(before.iter().all(|event| event.key != after.key));
}

#[tokio::test]
async fn an_unusable_notice_is_counted() {
    let (bot, qq) = connected().await;
    like_notice(&qq, "user_id", Value::Null);
    like_notice(&qq, "user_id", 0.into());
    like_notice(&qq, "is_add", "false".into());
    like_notice(&qq, "likes", json!([]));
    like_notice(&qq, "likes", json!([{ "emoji_id": "up" }]));
    like_notice(&qq, "likes", vec![json!({ "emoji_id": "76" }); MAX_LIKES + 1].into());
    qq.group(GROUP, ALICE, "after");
    assert_eq!(received(&bot.inbox, 1).await, ["after"]);
    assert_eq!(bot.inbox.0.borrow().bad_inputs, [BadInput::Malformed; 6]);
}

/// Reconnects with a missed message, and leaves a reaction from the same second waiting for its backfill.
async fn behind_a_gap() -> (Running, StandIn) {
    let (bot, qq) = connected().await;
    let say = |text| {
        json!({
            "group_id": GROUP,
            "user_id": ALICE,
            "message": text,
            "time": 1_790_000_000,
        })
    };
    qq.message(say("stored"));
    bot.inbox.events(1).await;
    with_timeout(qq.hang_up()).await;
    let missed = qq.message(say("missed"));
    qq.stall_history(true);
    qq.come_back();
    with_timeout(qq.connections(1)).await;
    like_notice(&qq, "message_id", missed.into());
    wait_until_read(&bot, &qq).await;
    (bot, qq)
}

#[tokio::test]
async fn a_reaction_follows_the_missed_message_that_it_is_on() {
    let (bot, qq) = behind_a_gap().await;
    qq.stall_history(false);
    assert_eq!(received(&bot.inbox, 3).await, ["stored", "missed", "+👍=✅"]);
}

#[tokio::test]
async fn stopping_hands_over_a_held_reaction() {
    let (bot, _qq) = behind_a_gap().await;
    assert_eq!(received(&bot.stop().await, 2).await, ["stored", "+👍=✅"]);
}

#[tokio::test]
async fn the_bot_reacts_in_groups_or_says_why_not() {
    let (bot, qq) = connected().await;
    assert!(bot.adapter.reactions(&Chat::private(ALICE.to_string())).is_none());
    let message = qq.group(GROUP, ALICE, "hi");
    for emoji in ["✅", "❌", "👍🏽", "❤\u{fe0f}", "face:428"] {
        react(&bot, message, emoji).await.unwrap();
    }
    for emoji in ["", "a", "好", "1\u{fe0f}\u{20e3}", "🇨🇳", "face:x", "face:128077"] {
        let error = react(&bot, message, emoji).await.unwrap_err().to_string();
        assert!(error.contains("QQ cannot show"), "{error}");
    }
    let reacted: Vec<_> = qq
        .reacted(5)
        .await
        .iter()
        .map(|reaction| (reaction.message_id, reaction.emoji_id))
        .collect();
    assert_eq!(reacted, [76, 10_060, 128_077, 10_084, 428].map(|id| (message, id)));
    assert!(react(&bot, 1, "👍").await.unwrap_err().to_string().contains("1200"));
    qq.answer("set_msg_emoji_like", Err(1404));
    assert!(react(&bot, message, "👍").await.unwrap_err().to_string().contains("cannot react"));
}

#[tokio::test]
async fn the_deciding_ids_can_be_chosen() {
    let platform = platform();
    let mut settings = listening(BOT, TOKEN);
    for (ids, why) in [([77], "both approve and reject"), ([1500], "neither a QQ face")] {
        settings["approve_emoji_ids"] = json!(ids);
        let error = platform.check(&[account("default", settings.clone())]).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
    settings["approve_emoji_ids"] = json!([124]);
    let bot = start(&platform, "default", settings).await;
    let qq = dialling(BOT, &url(&platform), TOKEN).await;
    let message = qq.group(GROUP, ALICE, "hi");
    qq.react(GROUP, BOB, message, '👍', true);
    qq.react(GROUP, BOB, message, 124u32, false);
    assert_eq!(received(&bot.inbox, 3).await, ["hi", "+👍", "-👌=✅"]);
    react(&bot, message, "✅").await.unwrap();
    assert_eq!(qq.reacted(1).await[0].emoji_id, 124);
}

#[tokio::test]
async fn only_the_repeat_emoji_itself_approves_for_a_whole_task() {
    let (bot, qq) = connected().await;
    // The second is a penguin that turns in circles.
    let ids = [128_257, 125, 76];
    like_notice(&qq, "likes", ids.map(|id| json!({ "emoji_id": id })).into());
    assert_eq!(received(&bot.inbox, 3).await, ["+🔁", "+face:125", "+👍=✅"]);
}
