//! Failed messages are run again.

use claw_agent::{RetryError, retry, retryable_since};
use claw_llm::Failure;
use claw_protocol::Chat;
use claw_testkit::{Reply, Stage};
use tokio::time::sleep;

use crate::{echo, record_of, secs, texts_to, withdraw};

async fn failing_stage() -> Stage {
    let stage = Stage::start(|_| {}).await;
    stage.model.script(|_| Reply::error(Failure::Auth, "bad key"));
    stage
}

#[tokio::test(start_paused = true)]
async fn a_failed_message_is_answered_once_whatever_its_age_and_what_came_between() {
    let stage = failing_stage().await;
    let id = stage.private("mei", "one").await;
    assert_eq!(stage.outcome(id.clone()).await, "failed (model_error)");
    stage.model.script(echo);
    stage.outcome(stage.private("mei", "two").await).await;
    sleep(secs(7200)).await;

    let failed = [record_of(&stage, &id).await];
    retry(&*stage.store, &failed, stage.clock.now()).await.unwrap();
    assert!(matches!(
        retry(&*stage.store, &failed, stage.clock.now()).await,
        Err(RetryError::Store(_))
    ));
    stage.engine.scan().await.unwrap();
    assert_eq!(stage.outcome(id.clone()).await, "replied");
    assert_eq!(texts_to(&stage, "mei")[1..], ["echo two", "echo one"]);
    let again = retry(&*stage.store, &[record_of(&stage, &id).await], stage.clock.now()).await;
    assert!(matches!(again, Err(RetryError::NotFailed(..))));
}

#[tokio::test(start_paused = true)]
async fn since_takes_the_failed_ones_in_order_but_none_that_was_withdrawn_or_erased() {
    let stage = failing_stage().await;
    stage.outcome(stage.private("mei", "too early").await).await;
    sleep(secs(60)).await;
    let since = stage.clock.now();
    for text in ["one", "two"] {
        stage.outcome(stage.private("mei", text).await).await;
    }
    let withdrawn = stage.private("mei", "never mind").await;
    stage.outcome(stage.private("bo", "erased").await).await;
    withdraw(&stage, Chat::private("mei"), &withdrawn).await;
    stage.outcome(stage.private("bo", "/forget").await).await;

    stage.model.script(echo);
    let records = retryable_since(&*stage.store, since, None).await.unwrap();
    retry(&*stage.store, &records, stage.clock.now()).await.unwrap();
    stage.engine.scan().await.unwrap();
    stage.engine.drain().await;
    let answers: Vec<_> =
        stage.platform.texts().into_iter().filter(|text| text.starts_with("echo")).collect();
    assert_eq!(answers, ["echo one", "echo two"]);
    assert_eq!(retryable_since(&*stage.store, since, None).await.unwrap().len(), 0);
}
