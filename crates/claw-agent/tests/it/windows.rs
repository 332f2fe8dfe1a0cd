//! Platforms on which a bot may speak only in reply.

use claw_protocol::{Chat, Notice, NoticeKind, SendWindow, adapter::SendError};
use claw_store::{Id, Store as _};
use claw_testkit::{Assurance, Mishap, Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::{report, secs, with_policy};

const HOUR: u64 = 3600;

fn wechat() -> SendWindow {
    SendWindow::new(10, secs(24 * HOUR))
}

fn qq() -> SendWindow {
    SendWindow::new(5, secs(300))
        .with_is_per_message(true)
        .with_allows_unprompted(true)
        .with_drops_repeats(true)
}

/// Starts a stage on which each quoted line of an answer is a part, and a lost receipt cannot be looked up.
async fn start(rule: SendWindow) -> Stage {
    let stage = with_policy(|policy| policy.reply.quoted_lines = true).await;
    stage.platform.set_window(rule);
    stage.platform.set_assurance(Assurance::Neither);
    stage
}

fn lines(count: usize) -> String {
    (1..=count).map(|number| format!("\"line {number}\"\n")).collect()
}

fn assert_each_line_once(stage: &Stage, count: usize) {
    let all = stage.platform.texts().join("\n");
    let numbers = all
        .lines()
        .filter_map(|line| line.trim_matches('"').strip_prefix("line ")?.parse::<usize>().ok());
    assert!(numbers.eq(1..=count), "{all}");
}

/// Has the operator say `text` in Mei's private chat.
async fn dictate(stage: &Stage, text: &str) -> Id {
    let address = stage
        .platform
        .event(Chat::private("mei"), "mei", stage.platform.message(Vec::new()))
        .address;
    let id = stage.engine.handle().say(&address, text, None).await.unwrap();
    stage.engine.drain().await;
    id
}

async fn outcome_of(stage: &Stage, id: Id) -> String {
    stage.store.record(id).await.unwrap().unwrap().outcome().to_string()
}

#[tokio::test(start_paused = true)]
async fn parts_are_merged_to_fit_and_leave_a_send_over() {
    for (count, sends) in [(4, 4), (5, 4), (8, 4)] {
        let stage = start(qq()).await;
        stage.model.script(move |_| lines(count));
        assert_eq!(stage.outcome(stage.group("g", "mei", "@bot hi").await).await, "replied");
        let numbers: Vec<_> = stage
            .platform
            .sent()
            .iter()
            .map(|sent| sent.draft.slot.as_ref().unwrap().number)
            .collect();
        assert_eq!(numbers, (1..=sends).collect::<Vec<_>>());
        assert_each_line_once(&stage, count);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reminder_waits_across_a_crash_and_goes_before_the_next_answer() {
    let mut stage = start(wechat()).await;
    stage.model.script(|asked| match asked.newest() {
        text if text.contains("remind me") => {
            Reply::call("cron", json!({ "action": "add", "in_s": 30 * HOUR, "prompt": "tea" }))
        }
        text if text.contains("is due") => "tea time".into(),
        _ => "ok".into(),
    });
    stage.outcome(stage.private("admin", "remind me").await).await;
    sleep(secs(31 * HOUR)).await;
    let reminder =
        stage.store.journal(&claw_store::Filter::default(), 1).await.unwrap().records[0].job.id;
    assert_eq!(outcome_of(&stage, reminder).await, "pending (window)");

    stage.crash(secs(72 * HOUR)).await;
    assert_eq!(stage.outcome(stage.private("admin", "hello").await).await, "replied");
    assert_eq!(stage.platform.texts(), ["ok", "tea time", "ok"]);
    assert_eq!(outcome_of(&stage, reminder).await, "replied");
}

#[tokio::test(start_paused = true)]
async fn what_waits_expires_in_its_time_and_is_limited() {
    let stage = start(wechat()).await;
    let first = dictate(&stage, "first").await;
    for _ in 1..100 {
        dictate(&stage, "more").await;
    }
    let too_many = dictate(&stage, "one too many").await;
    assert_eq!(outcome_of(&stage, first).await, "pending (window)");
    assert_eq!(outcome_of(&stage, too_many).await, "failed (send_failed)");

    sleep(secs(48 * HOUR)).await;
    assert_eq!(outcome_of(&stage, first).await, "expired");
    stage.outcome(stage.private("mei", "hello").await).await;
    assert_eq!(stage.platform.texts(), ["ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_merged_so_that_the_new_message_is_answered_too() {
    let stage = start(wechat()).await;
    let mut ids = Vec::new();
    for number in 1..=30 {
        ids.push(dictate(&stage, &format!("line {number}")).await);
    }
    assert_eq!(stage.outcome(stage.private("mei", "hello").await).await, "replied");
    assert_each_line_once(&stage, 30);
    for id in ids {
        assert_eq!(outcome_of(&stage, id).await, "replied");
    }
}

#[tokio::test(start_paused = true)]
async fn progress_notes_leave_the_last_send_for_the_answer() {
    let stage = start(SendWindow::new(3, secs(300))).await;
    let round = std::sync::atomic::AtomicUsize::new(0);
    stage.model.script(move |_| {
        match round.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1 {
            6 => Reply::from("line 6").after(5),
            number => Reply::call("message", json!({ "text": format!("line {number}") })).after(5),
        }
    });
    assert_eq!(stage.outcome(stage.private("mei", "work").await).await, "replied");
    assert_each_line_once(&stage, 6);
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_takes_the_newest_window_then_goes_unprompted_and_then_waits() {
    let stage = start(qq()).await;
    stage.model.script(|_| Reply::from("late").after(280));
    let slow = stage.group("g", "mei", "@bot one").await;
    let slower = stage.group("g", "bo", "@bot two").await;
    sleep(secs(400)).await;
    let talk = stage.group("g", "lin", "just talk").await;
    stage.engine.drain().await;
    let handles: Vec<_> =
        stage.platform.sent().into_iter().map(|sent| sent.draft.slot.unwrap().handle).collect();
    assert_eq!(handles, [format!("handle of {slow}"), format!("handle of {talk}")]);
    assert_eq!(stage.outcome(slower).await, "replied");

    let unprompted = dictate(&stage, "unprompted").await;
    assert_eq!(outcome_of(&stage, unprompted).await, "replied");
    stage.platform.plan([Mishap::Fails(SendError::WindowShut("turned off".into()))]);
    let refused = dictate(&stage, "refused").await;
    let behind = dictate(&stage, "behind").await;
    assert_eq!(outcome_of(&stage, refused).await, "pending (window)");
    assert_eq!(outcome_of(&stage, behind).await, "pending (window)");
    stage.model.script(|_| "ok");
    stage.outcome(stage.private("mei", "hello").await).await;
    assert_eq!(stage.platform.texts()[2..], ["unprompted", "refused", "behind", "ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_window_that_shuts_early_is_not_tried_again() {
    let stage = start(wechat()).await;
    stage.platform.plan([Mishap::Fails(SendError::WindowShut("too early".into()))]);
    let first = stage.private("mei", "one").await;
    assert_eq!(stage.outcome(first.clone()).await, "pending (window)");
    stage.outcome(stage.private("mei", "two").await).await;
    assert_eq!(stage.outcome(first).await, "replied");
    assert_eq!(stage.platform.texts(), ["ok", "ok"]);
}

#[tokio::test(start_paused = true)]
async fn merged_parts_are_repeated_together_after_a_crash_whether_or_not_they_arrived() {
    let never_arrives = Mishap::Fails(SendError::Unconfirmed("timed out".into()));
    for mishap in [Mishap::DelaysReceipt(secs(60)), never_arrives] {
        let mut stage = start(qq()).await;
        stage.model.script(|_| lines(8));
        stage.platform.plan([mishap]);
        let id = stage.group("g", "mei", "@bot hi").await;
        sleep(std::time::Duration::from_millis(500)).await;
        stage.crash(secs(1)).await;
        assert_eq!(stage.outcome(id).await, "replied");
        assert_each_line_once(&stage, 8);
    }
}

#[tokio::test(start_paused = true)]
async fn an_encrypted_chat_is_told_once_and_each_message_is_recorded() {
    let mut stage = Stage::start(|_| {}).await;
    for id in ["e1", "e2"] {
        report(&stage, Chat::private("mei"), "mei", Notice::new(id, NoticeKind::Encrypted)).await;
        assert_eq!(stage.outcome(id.into()).await, "ignored (encrypted)");
        stage.crash(secs(1)).await;
    }
    let [told] = &stage.platform.texts()[..] else { panic!("{:?}", stage.platform.texts()) };
    assert!(told.contains("encrypted") && stage.model.requests().is_empty());
}
