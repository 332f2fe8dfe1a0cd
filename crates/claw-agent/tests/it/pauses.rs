//! A person takes a chat over, and hands it back.

use claw_agent::pauses;
use claw_llm::Failure;
use claw_testkit::{Reply, Stage};
use tokio::time::sleep;

use crate::{secs, texts_to};

#[tokio::test(start_paused = true)]
async fn only_an_admin_pauses_and_the_agent_reads_afterwards_what_was_said() {
    let mut stage = Stage::start(|_| {}).await;
    stage.outcome(stage.group("g", "mei", "@bot /pause").await).await;
    assert_eq!(stage.outcome(stage.group("g", "mei", "@bot hello").await).await, "replied");

    stage.outcome(stage.group("g", "admin", "@bot /pause").await).await;
    stage.crash(secs(1)).await;
    assert_eq!(
        stage.outcome(stage.group("g", "mei", "@bot my order is 7731").await).await,
        "ignored (paused)"
    );
    assert_eq!(stage.outcome(stage.group("h", "mei", "@bot hello").await).await, "replied");
    assert_eq!(stage.model.requests().len(), 2);

    stage.outcome(stage.group("g", "admin", "@bot /resume").await).await;
    assert_eq!(stage.outcome(stage.group("g", "mei", "@bot so?").await).await, "replied");
    assert!(stage.model.last().text().contains("7731"));
}

#[tokio::test(start_paused = true)]
async fn a_private_chat_is_paused_from_the_admin_s_own_and_the_customer_sees_none_of_it() {
    let stage = Stage::start(|_| {}).await;
    stage.outcome(stage.private("admin", "/pause private:mei").await).await;
    assert_eq!(
        stage.outcome(stage.private("mei", "my order is 7731").await).await,
        "ignored (paused)"
    );
    let [pause] = &pauses::list(&*stage.store).await.unwrap()[..] else { panic!() };
    assert!(pauses::resume(&*stage.store, &pause.address).await.unwrap());
    stage.engine.scan().await.unwrap();
    assert_eq!(stage.outcome(stage.private("mei", "so?").await).await, "replied");
    assert!(stage.model.last().text().contains("7731"));
    assert_eq!(texts_to(&stage, "mei"), ["ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_runs_or_waits_for_its_model_says_nothing_once_the_chat_is_paused() {
    for reply in [Reply::from("too late").after(20), Reply::error(Failure::Quota, "no credit")] {
        let stage = Stage::start(|config| config.outage_wait = secs(600)).await;
        stage.model.script(move |_| reply.clone());
        let id = stage.private("mei", "hello").await;
        sleep(secs(1)).await;
        stage.outcome(stage.private("admin", "/pause private:mei").await).await;
        stage.model.script(|_| "too late");
        sleep(secs(60)).await;
        assert_eq!(stage.outcome(id).await, "ignored (paused)");
        assert!(!stage.platform.texts().concat().contains("too late"));
    }
}
