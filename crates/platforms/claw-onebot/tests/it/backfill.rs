//! Fetching missed messages from history, and keeping them in order with live ones.

use claw_onebot::stand_in::StandIn;
use claw_protocol::{
    Chat, Draft,
    adapter::{Platform as _, SendError},
};
use serde_json::json;

use crate::{
    harness::*,
    limits::{FIRST_PAGE_SIZE, MAX_HISTORY_PAGES, PAGE_SIZE},
};

fn numbers(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

/// Alice says `0`, and then `missed` more numbers while the connection is down.
async fn with_a_gap(missed: usize) -> (Running, StandIn) {
    let (bot, qq) = connected().await;
    qq.private(ALICE, "0");
    bot.inbox.events(1).await;
    qq.hang_up().await;
    for text in numbers(1..missed + 1) {
        qq.private(ALICE, text);
    }
    (bot, qq)
}

/// Reconnects, and holds back the response to the first history request.
async fn reconnect_with_stalled_history(qq: &StandIn) {
    qq.stall_history(true);
    qq.come_back();
    with_timeout(qq.actions(1)).await;
}

/// Waits until the adapter has read everything that was sent so far. It sends a malformed frame, and waits for the
/// adapter to report it.
async fn wait_until_read(bot: &Running, qq: &StandIn) {
    let before = bot.inbox.0.borrow().bad_inputs.len();
    qq.raw("marker");
    bot.inbox.until(|record| record.bad_inputs.len() > before).await;
}

#[tokio::test]
async fn what_was_missed_comes_oldest_first_without_the_bots_own() {
    let (bot, qq) = with_a_gap(130).await;
    qq.unheard(json!({ "user_id": BOT, "target_id": ALICE, "message": "own" }));
    qq.private(ALICE, "131");
    qq.come_back();
    assert_eq!(bot.inbox.texts(132).await, numbers(0..132));
    assert_eq!(bot.inbox.0.borrow().repeats, 0);
}

#[tokio::test]
async fn a_backfill_that_is_cut_off_goes_on_after_the_next_connect() {
    let (bot, qq) = with_a_gap(1).await;
    reconnect_with_stalled_history(&qq).await;
    qq.private(ALICE, "2");
    qq.hang_up().await;
    qq.stall_history(false);
    qq.private(ALICE, "3");
    qq.come_back();
    assert_eq!(bot.inbox.texts(4).await, numbers(0..4));
}

#[tokio::test]
async fn stopping_in_mid_backfill_leaves_the_gap_for_the_next_run() {
    let qq = StandIn::new(BOT);
    let settings = json!({ "url": qq.listen(None) });
    let open = async || platform().open(&account("default", settings.clone())).await.unwrap();
    let bot = run(open().await, Recorder::default());
    bot.inbox.up().await;
    qq.private(ALICE, "0");
    bot.inbox.events(1).await;
    let inbox = bot.stop().await;

    qq.private(ALICE, "1");
    qq.stall_history(true);
    let bot = run(open().await, inbox);
    bot.inbox.up().await;
    qq.private(ALICE, "2");
    wait_until_read(&bot, &qq).await;
    let inbox = bot.stop().await;

    qq.stall_history(false);
    let bot = run(open().await, inbox);
    assert_eq!(bot.inbox.texts(3).await, numbers(0..3));
}

#[tokio::test]
async fn a_long_gap_yields_its_newest_messages() {
    let (bot, qq) = with_a_gap(600).await;
    qq.come_back();
    // Each later page repeats the message that it starts from.
    let reach = FIRST_PAGE_SIZE + (MAX_HISTORY_PAGES - 1) * (PAGE_SIZE - 1);
    assert_eq!(bot.inbox.texts(1 + reach).await[1..], numbers(601 - reach..601));
}

#[tokio::test]
async fn time_marks_the_gap_when_the_last_stored_message_is_gone() {
    let (bot, qq) = connected().await;
    qq.unheard(json!({ "user_id": ALICE, "message": "old", "time": 1_700_000_000 }));
    qq.event(json!({
        "post_type": "message",
        "message_type": "private",
        "message_id": 1,
        "user_id": ALICE,
        "message": "recalled",
    }));
    bot.inbox.events(1).await;
    qq.hang_up().await;
    qq.private(ALICE, "new");
    qq.come_back();
    assert_eq!(bot.inbox.texts(2).await, ["recalled", "new"]);
}

#[tokio::test]
async fn without_history_live_messages_still_arrive() {
    let (bot, qq) = with_a_gap(1).await;
    qq.answer("get_friend_msg_history", Err(1404));
    reconnect_with_stalled_history(&qq).await;
    qq.private(ALICE, "live");
    qq.stall_history(false);
    assert_eq!(bot.inbox.texts(2).await, ["0", "live"]);
}

#[tokio::test]
async fn an_offline_account_sends_nothing_and_catches_up_when_it_is_back() {
    let (bot, qq) = connected().await;
    qq.private(ALICE, "0");
    qq.heartbeat(false);
    bot.inbox.down("offline").await;
    assert_eq!(
        bot.adapter.send(&Chat::private("200001"), &Draft::plain("hi"), "").await,
        Err(SendError::NotConnected)
    );
    qq.unheard(json!({ "user_id": ALICE, "message": "1" }));
    qq.heartbeat(true);
    assert_eq!(bot.inbox.texts(2).await, numbers(0..2));
    bot.inbox.up().await;
}

#[tokio::test]
async fn llbots_history_is_paged_by_sequence_number() {
    let (bot, qq) = connected().await;
    qq.imitate_llbot();
    qq.private(ALICE, "0");
    bot.inbox.events(1).await;
    qq.hang_up().await;
    let count = FIRST_PAGE_SIZE + 2 * PAGE_SIZE + 5;
    for text in numbers(1..count) {
        qq.private(ALICE, text);
    }
    qq.come_back();
    assert_eq!(bot.inbox.texts(count).await, numbers(0..count));
}

#[tokio::test]
async fn a_history_that_repeats_its_newest_page_is_not_taken_for_complete() {
    let (bot, qq) = connected().await;
    let message =
        |id| json!({ "message_id": id, "time": 1_790_000_000, "user_id": ALICE, "message": "a" });
    let page: Vec<_> = (1..=FIRST_PAGE_SIZE).map(message).collect();
    qq.answer("get_friend_msg_history", Ok(json!({ "messages": page })));
    let history = bot.adapter.history().unwrap();
    let found = history
        .find_sent(&Chat::private("200001"), &Draft::plain("b"), jiff::Timestamp::UNIX_EPOCH)
        .await;
    assert!(found.unwrap_err().to_string().contains("does not page back"));
}
