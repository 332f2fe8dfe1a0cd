//! `/forget` erases a whole chat, whatever else is going on in it.

use claw_agent::cron::{self, CronJob, When};
use claw_protocol::{Chat, MessageId, Segment, Sender};
use claw_store::Store as _;
use claw_testkit::{Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::secs;

async fn in_thread(stage: &Stage, thread: &str, text: &str) -> MessageId {
    let message = stage.platform.message(vec![Segment::text(text)]);
    stage.deliver(Chat::private("admin").in_thread(thread), "admin", message).await
}

/// Checks that no record, and no request in the chat or its thread, has the secret.
async fn assert_erased(stage: &Stage) {
    stage.engine.drain().await;
    let journal = stage.store.journal(&Default::default(), 100).await.unwrap();
    assert!(!format!("{journal:?}").contains("walnut"), "{journal:#?}");
    let before = stage.model.requests().len();
    stage.model.script(|_| "ok");
    assert_eq!(stage.outcome(in_thread(stage, "7", "my secret?").await).await, "replied");
    assert_eq!(stage.outcome(stage.private("admin", "my secret?").await).await, "replied");
    sleep(secs(3600)).await;
    let requests = stage.model.requests();
    assert_eq!(requests.len(), before + 2);
    assert!(requests[before..].iter().all(|asked| !asked.text().contains("walnut")));
}

#[tokio::test(start_paused = true)]
async fn it_stops_a_thread_that_is_at_work_even_with_one_slot_for_all_turns() {
    let stage = Stage::start(|config| config.max_concurrent_turns = 1).await;
    stage.outcome(in_thread(&stage, "7", "hello").await).await;
    stage.model.script(|_| Reply::from("a walnut, then").after(30));
    let running = in_thread(&stage, "7", "my secret is walnut").await;
    let waiting = in_thread(&stage, "8", "my secret is a walnut").await;
    sleep(secs(1)).await;
    assert_eq!(stage.outcome(stage.private("admin", "/forget").await).await, "replied");
    assert_eq!(stage.outcome(running).await, "cancelled");
    assert_eq!(stage.outcome(waiting).await, "cancelled");
    assert!(stage.platform.texts()[1].starts_with("Stopped 2 things.\nI have erased"));
    assert_erased(&stage).await;
}

#[tokio::test(start_paused = true)]
async fn it_covers_jobs_questions_and_subagents() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| match asked.newest() {
        text if text.starts_with("[task]") => Reply::from("walnut found").after(100),
        _ if asked.follows_tool() => "NO_REPLY".into(),
        _ => Reply::call("cron", json!({"action": "add", "in_s": 600, "prompt": "walnut"}))
            .and_call("ask", json!({"question": "walnut?", "options": {"✅": "yes"}}))
            .and_call("spawn", json!({"task": "find a walnut"})),
    });
    in_thread(&stage, "7", "my secret is walnut").await;
    sleep(secs(1)).await;
    assert_eq!(cron::list(&*stage.store).await.unwrap().len(), 1);
    assert_eq!(stage.outcome(stage.private("admin", "/forget").await).await, "replied");
    assert_eq!(cron::list(&*stage.store).await, Ok(vec![]));
    assert_erased(&stage).await;
}

#[tokio::test(start_paused = true)]
async fn a_reminder_that_waits_behind_it_never_runs() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| match asked.follows_tool() {
        true => Reply::from("ok").after(20),
        false => Reply::call("cron", json!({"action": "add", "in_s": 10, "prompt": "walnut"})),
    });
    stage.private("admin", "remind me").await;
    assert_eq!(stage.outcome(stage.private("admin", "/forget").await).await, "replied");
    assert_eq!(stage.model.requests().len(), 2);
    assert_erased(&stage).await;
}

#[tokio::test(start_paused = true)]
async fn two_at_once_do_not_wait_for_each_other() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::from("a walnut, then").after(5));
    let mut commands = Vec::new();
    for thread in ["7", "8"] {
        in_thread(&stage, thread, "my secret is walnut").await;
    }
    for thread in ["7", "8"] {
        commands.push(in_thread(&stage, thread, "/forget").await);
        in_thread(&stage, thread, "/new").await;
    }
    for command in commands {
        assert_eq!(stage.outcome(command).await, "replied");
    }
    assert_erased(&stage).await;
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_waits_for_a_connection_is_erased_and_never_sent() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::from("a walnut, then").after(1));
    let message = stage.private("admin", "my secret is walnut").await;
    stage.private("admin", "/forget").await;
    stage.platform.set_connected(false);
    sleep(secs(60)).await;
    stage.platform.set_connected(true);
    assert_eq!(stage.outcome(message).await, "expired");
    assert_eq!(stage.platform.texts().len(), 1);
    assert_erased(&stage).await;
}

#[tokio::test(start_paused = true)]
async fn the_operators_job_stays() {
    let stage = Stage::start(|_| ()).await;
    let address = "test:default:private:admin".parse().unwrap();
    let when = When::In(secs(600));
    let now = stage.clock.now();
    let job =
        CronJob::new("main".into(), address, Sender::new("admin", ""), "greet", &when, "UTC", now);
    cron::add(&*stage.store, job.unwrap()).await.unwrap();
    assert_eq!(stage.outcome(stage.private("admin", "/forget").await).await, "replied");
    assert_eq!(cron::list(&*stage.store).await.unwrap().len(), 1);
}
