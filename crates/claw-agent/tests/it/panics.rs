//! A panic anywhere is recorded, shows in the health report, and costs at most one item.

use std::sync::Arc;

use claw_agent::Engine;
use claw_protocol::{Chat, Quote, Segment, adapter::Refused};
use claw_testkit::{Mishap, Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::secs;

/// Checks that the health report has a panic in `place` for a while, and that a chat is answered meanwhile.
async fn recovers_from(stage: &Stage, place: &str) {
    let health = stage.engine.health();
    let [problem] = &health.problems[..] else { panic!("{health:?}") };
    assert!(problem.starts_with(&format!("{place} panicked")), "{problem}");
    assert!(!health.is_good());

    stage.model.script(|_| "fine");
    assert_eq!(stage.outcome(stage.private("mei", "still there?").await).await, "replied");
    sleep(secs(301)).await;
    assert!(stage.engine.health().is_good());
}

#[tokio::test(start_paused = true)]
async fn in_a_send_it_costs_that_part() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| "\"one\"\n\"two\"");
    stage.platform.plan([Mishap::Panics]);
    let message = stage.private("mei", "hello").await;
    assert_eq!(stage.outcome(message.clone()).await, "unconfirmed");
    assert_eq!(stage.platform.texts(), ["two"]);
    assert!(format!("{:?}", stage.explain(&message).await).contains("told to panic"));
    recovers_from(&stage, "a send").await;
}

#[tokio::test(start_paused = true)]
async fn in_an_adapter_it_costs_a_restart_of_that_adapter() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.panic_in_run().await;
    recovers_from(&stage, "the adapter of test:default").await;
}

#[tokio::test(start_paused = true)]
async fn over_one_event_it_costs_that_event() {
    let stage = Stage::start(|_| ()).await;
    let mut message = stage.platform.message(vec![Segment::text("about that")]);
    message.quote = Some(Quote::new("unknown"));
    stage.store.panic_once("sent");
    let message = stage.deliver(Chat::private("mei"), "mei", message).await;
    assert_eq!(stage.outcome(message).await, "failed (internal_error)");
    assert!(stage.platform.texts()[0].starts_with("Sorry"));
    recovers_from(&stage, "taking in an event").await;
}

#[tokio::test(start_paused = true)]
async fn while_an_event_is_stored_it_is_not_acknowledged() {
    let stage = Stage::start(|_| ()).await;
    let message = stage.platform.message(vec![Segment::text("hello")]);
    stage.store.panic_once("find_events");
    let event = stage.platform.event(Chat::private("mei"), "mei", message);
    assert_eq!(stage.platform.deliver(event).await, Err(Refused::Store));
    recovers_from(&stage, "taking in an event").await;
}

#[tokio::test(start_paused = true)]
async fn in_a_turn_or_a_command_it_costs_that_job() {
    for text in ["hello", "/new"] {
        let stage = Stage::start(|_| ()).await;
        stage.store.panic_once("session");
        assert_eq!(
            stage.outcome(stage.private("mei", text).await).await,
            "failed (internal_error)"
        );
        recovers_from(&stage, "a turn").await;
    }
}

#[tokio::test(start_paused = true)]
async fn in_the_timers_it_costs_no_reminder() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| match asked.newest() {
        text if text.starts_with("[reminder]") => Reply::from("Tea!"),
        _ if asked.follows_tool() => "NO_REPLY".into(),
        _ => Reply::call("cron", json!({"action": "add", "in_s": 60, "prompt": "tea"})),
    });
    stage.outcome(stage.private("admin", "remind me").await).await;
    stage.store.panic_once("timers");
    stage.platform.said("Tea!").await;
    recovers_from(&stage, "a timer").await;
}

#[tokio::test(start_paused = true)]
async fn in_the_observer_it_costs_nothing() {
    let mut stage = Stage::start(|_| ()).await;
    stage.engine.shutdown(secs(0)).await;
    let builder = Engine::builder(Arc::clone(&stage.store) as _).clock(stage.clock);
    let builder = builder.observer(|_| panic!("a bad observer"));
    stage.engine = builder.start(stage.config.clone()).await.unwrap();
    assert_eq!(stage.outcome(stage.private("mei", "hello").await).await, "replied");
    recovers_from(&stage, "the observer").await;
}
