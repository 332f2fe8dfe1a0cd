//! A clock that was ahead for a while leaves no mark, although ids stay ahead.

use claw_agent::{
    Clock, Engine,
    cron::{self, CronJob, When},
};
use claw_protocol::{Reaction, Sender};
use claw_testkit::{Mishap, Reply, Stage};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::secs;

/// Returns a stage whose last engine ran two hours ahead, and was killed while it sent the reply to one message.
async fn after_a_fast_clock() -> Stage {
    let mut stage = Stage::start(|config| config.max_age = secs(86_400)).await;
    stage.engine.shutdown(secs(0)).await;
    let ahead = Clock::starting_at(stage.clock.now() + secs(7200));
    let builder = Engine::builder(stage.store.clone()).clock(ahead);
    stage.engine = builder.start(stage.config.clone()).await.unwrap();
    stage.model.script(|_| "early");
    stage.platform.plan([Mishap::DelaysReceipt(secs(60))]);
    stage.private("admin", "hello").await;
    stage.platform.said("early").await;
    stage.crash(secs(1)).await;
    stage
}

#[tokio::test(start_paused = true)]
async fn the_chat_goes_on_at_once_and_nothing_is_sent_twice() {
    let stage = after_a_fast_clock().await;
    let began = Instant::now();
    stage.model.script(|_| "on time");
    let message = stage.private("admin", "and now?").await;
    let received_at = stage.clock.now();
    assert_eq!(stage.outcome(message.clone()).await, "replied");
    assert!(began.elapsed() < secs(10));
    assert_eq!(stage.platform.texts(), ["early", "on time"]);
    assert_eq!(stage.explain(&message).await.received_at.as_second(), received_at.as_second());
}

#[tokio::test(start_paused = true)]
async fn a_reminder_is_on_time() {
    let stage = after_a_fast_clock().await;
    stage.model.script(|asked| match asked.newest() {
        text if text.starts_with("[reminder]") => Reply::from("Tea!"),
        _ if asked.follows_tool() => "NO_REPLY".into(),
        _ => Reply::call("cron", json!({"action": "add", "in_s": 60, "prompt": "tea"})),
    });
    let began = Instant::now();
    stage.private("admin", "remind me").await;
    stage.platform.said("Tea!").await;
    assert_eq!(began.elapsed().as_secs(), 60);
}

#[tokio::test(start_paused = true)]
async fn a_question_can_be_answered() {
    let stage = after_a_fast_clock().await;
    stage.model.call_on("ask", "ask", json!({"question": "Tea?", "options": {"✅": "yes"}}));
    stage.outcome(stage.group("g", "mei", "@bot ask").await).await;
    let question = stage.platform.said("Tea?").await.id;
    assert_eq!(stage.react("g", "lin", Reaction::new(question, "✅")).await, "decided");
}

#[tokio::test(start_paused = true)]
async fn notes_are_taken_after_the_usual_silence() {
    let stage = after_a_fast_clock().await;
    stage.outcome(stage.private("mei", "my locker is 4417").await).await;
    sleep(secs(1810)).await;
    assert!(stage.scribe.last().text().contains("4417"));
}

#[tokio::test(start_paused = true)]
async fn a_recurring_job_that_last_ran_in_the_future_is_moved_back() {
    let mut stage = Stage::start(|_| ()).await;
    let address = "test:default:private:admin".parse().unwrap();
    let when = When::Expr("*/5 * * * *".into());
    let ahead = stage.clock.now() + secs(7200);
    let job =
        CronJob::new("main".into(), address, Sender::new("admin", ""), "tea", &when, "UTC", ahead);
    cron::add(&*stage.store, job.unwrap()).await.unwrap();
    stage.model.script(|_| "Tea!");
    stage.crash(secs(1)).await;
    let began = Instant::now();
    stage.platform.said("Tea!").await;
    assert!(began.elapsed() <= secs(300));
}
