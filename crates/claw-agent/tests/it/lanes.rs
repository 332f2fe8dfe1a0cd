//! The queue of each session: order, concurrency, crashes and shutdown.

use claw_protocol::{Chat, Segment};
use claw_store::{Action, StoreError};
use claw_testkit::{Reply, Stage};
use tokio::time::{Instant, sleep};

use crate::{echo, secs};

#[tokio::test(start_paused = true)]
async fn a_chat_keeps_its_order_and_chats_run_side_by_side_up_to_the_limit() {
    let stage = Stage::start(|config| config.max_concurrent_turns = 2).await;
    stage.model.script(|asked| {
        Reply::from(echo(asked)).after(if asked.newest().ends_with('0') { 10 } else { 0 })
    });
    let began = Instant::now();
    for number in 0..6 {
        for user in ["a", "b", "c", "d"] {
            stage.private(user, &number.to_string()).await;
        }
    }
    stage.engine.drain().await;
    assert_eq!(began.elapsed().as_secs(), 20);
    for user in ["a", "b", "c", "d"] {
        let sent = stage.platform.sent().into_iter().filter(|sent| sent.chat.id.as_str() == user);
        assert!(sent.map(|sent| sent.draft.text()).eq((0..6).map(|n| format!("echo {n}"))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_in_mid_turn_loses_nothing() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| Reply::from(echo(asked)).after(30));
    stage.private("mei", "one").await;
    stage.private("mei", "two").await;
    stage.model.asked(1).await;
    stage.crash(secs(5)).await;
    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["echo one", "echo two"]);
}

#[tokio::test(start_paused = true)]
async fn after_three_crashes_events_run_alone_and_only_the_one_that_crashes_fails() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| Reply::from(echo(asked)).after(30));
    let a = stage.private("a", "from a").await;
    let b = stage.private("b", "from b").await;
    for asked in [2, 4, 6, 7] {
        sleep(secs(10)).await;
        assert_eq!(stage.model.requests().len(), asked);
        stage.crash(secs(1)).await;
    }
    let was_alone = &stage.model.requests()[6];
    let (crashing, other) = if was_alone.newest().ends_with("from a") { (a, b) } else { (b, a) };
    assert_eq!(stage.outcome(crashing).await, "failed (crashed)");
    assert_eq!(stage.outcome(other).await, "replied");
}

#[tokio::test(start_paused = true)]
async fn orderly_stops_are_not_counted_as_crashes() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::from("at last").after(30));
    let message = stage.private("mei", "slow").await;
    for _ in 0..6 {
        stage.engine.shutdown(secs(5)).await;
        stage.crash(secs(1)).await;
    }
    assert_eq!(stage.outcome(message).await, "replied");
}

#[tokio::test(start_paused = true)]
async fn shutdown_finishes_what_it_has_and_stores_what_comes() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| Reply::from(echo(asked)).after(10));
    stage.private("mei", "before").await;
    let ((), late) = tokio::join!(stage.engine.shutdown(secs(30)), stage.private("lin", "during"));
    assert_eq!(stage.platform.texts(), ["echo before"]);
    stage.crash(secs(1)).await;
    assert_eq!(stage.outcome(late).await, "replied");
}

#[tokio::test(start_paused = true)]
async fn a_message_that_waited_too_long_expires() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::from("late").after(30));
    let message = stage.private("mei", "hi").await;
    stage.crash(secs(3601)).await;
    assert_eq!(stage.outcome(message).await, "expired");
    assert!(stage.platform.sent().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_session_that_cannot_be_read_is_an_error_and_never_a_fresh_start() {
    let stage = Stage::start(|_| ()).await;
    stage.store.fail("session", StoreError::Unreadable("bad entry".into()));
    let message = stage.private("mei", "hi").await;
    assert_eq!(stage.outcome(message.clone()).await, "failed (store_error)");
    let record = stage.explain(&message).await;
    assert!(
        record.steps.iter().any(
            |step| matches!(&step.action, Action::Note { text } if text.contains("bad entry"))
        )
    );
    assert!(stage.model.requests().is_empty());
    assert!(stage.platform.texts()[0].contains(&record.request_id.to_string()));
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses_further_messages() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::from("slow").after(3000));
    for number in 0..1000 {
        stage.private("mei", &number.to_string()).await;
    }
    let last = stage
        .deliver(Chat::private("mei"), "mei", stage.platform.message(vec![Segment::text("more")]))
        .await;
    assert_eq!(stage.explain(&last).await.verdict.to_string(), "ignored (backlog_full)");
}
