//! The health report tells of a model or a platform that has stopped working.

use claw_llm::Failure;
use claw_protocol::adapter::SendError;
use claw_store::StoreError;
use claw_testkit::{Assurance, Mishap, Reply, Stage};
use tokio::time::sleep;

use crate::secs;

async fn problems_after(stage: &Stage, messages: usize) -> Vec<String> {
    for number in 0..messages {
        stage.outcome(stage.private(&format!("user{number}"), "hello").await).await;
    }
    stage.engine.health().problems
}

#[tokio::test(start_paused = true)]
async fn a_model_that_fails_every_turn_is_named_until_it_answers() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::error(Failure::Auth, "the key was revoked"));
    assert!(problems_after(&stage, 2).await.is_empty());
    let expected =
        "agent main has failed its last 3 turns (model_error): auth: the key was revoked";
    assert_eq!(problems_after(&stage, 1).await, [expected]);
    assert!(!stage.engine.health().is_good());
    stage.model.script(|_| "back");
    assert!(problems_after(&stage, 1).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn refusals_count_only_if_they_come_in_several_chats() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::error(Failure::Rejected, "not that"));
    for _ in 0..5 {
        assert!(problems_after(&stage, 1).await.is_empty());
    }
    assert!(problems_after(&stage, 3).await[0].contains("not that"));
}

#[tokio::test(start_paused = true)]
async fn an_agent_without_a_model_is_named() {
    let stage = Stage::start(|config| config.agents[0].settings.model = None).await;
    assert!(problems_after(&stage, 3).await[0].contains("(no_model)"));
}

#[tokio::test(start_paused = true)]
async fn a_platform_that_takes_a_send_and_never_answers_is_named() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.plan([Mishap::DelaysReceipt(secs(100))]);
    stage.private("mei", "hello").await;
    sleep(secs(40)).await;
    assert!(stage.engine.health().problems[0].starts_with("test:default is connected, but"));
    assert!(problems_after(&stage, 1).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn one_lost_receipt_is_no_problem_and_a_second_is() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.set_assurance(Assurance::Neither);
    for expected in [0, 1] {
        stage.platform.plan([Mishap::Fails(SendError::Unconfirmed("timed out".into()))]);
        problems_after(&stage, 1).await;
        sleep(secs(40)).await;
        assert_eq!(stage.engine.health().problems.len(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversation_that_cannot_be_read_is_named() {
    let stage = Stage::start(|_| ()).await;
    stage.store.fail("session", StoreError::Unreadable("a torn page".into()));
    assert!(problems_after(&stage, 1).await[0].contains("a torn page"));
}
