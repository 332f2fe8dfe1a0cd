//! While no model answers, turns wait in the store.

use claw_agent::{AgentConfig, EngineConfig, ModelState, Routes, Rule};
use claw_llm::Failure;
use claw_protocol::Chat;
use claw_testkit::{Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::{Probe, echo, secs, steps_of, texts_to, withdraw};

const TOLD: &str = "I cannot reach my model just now. Your messages are kept, and I will answer them if it is back within 120 min.";

/// Starts a stage whose model fails with `failure`, and whose turns wait for two hours, which is longer than `max_age`.
async fn stage_with(failure: Failure, adjust: impl FnOnce(&mut EngineConfig)) -> Stage {
    let stage = Stage::start(|config| {
        config.outage_wait = secs(7200);
        adjust(config);
    })
    .await;
    stage.model.script(move |_| Reply::error(failure, "not now"));
    stage
}

async fn stage() -> Stage {
    stage_with(Failure::Quota, |_| {}).await
}

/// Gives the model back, and waits as long as the gateway may need to notice.
async fn recover(stage: &Stage) {
    stage.model.script(echo);
    sleep(secs(30)).await;
    stage.engine.drain().await;
}

#[tokio::test(start_paused = true)]
async fn messages_wait_past_max_age_and_any_number_of_crashes_and_are_answered_in_order() {
    for failure in [Failure::Quota, Failure::RateLimited, Failure::Unavailable] {
        let mut stage = stage_with(failure, |_| {}).await;
        let first = stage.private("mei", "one").await;
        stage.private("mei", "two").await;
        assert_eq!(stage.outcome(first.clone()).await, "pending (outage)");
        for _ in 0..6 {
            stage.crash(secs(900)).await;
            sleep(secs(60)).await;
        }
        stage.private("mei", "three").await;
        recover(&stage).await;

        assert_eq!(
            texts_to(&stage, "mei"),
            [TOLD, "echo one", "echo two", "echo three"],
            "{failure:?}"
        );
        assert_eq!(stage.outcome(first.clone()).await, "replied");
        assert!(steps_of(&stage, &first).await.contains("not now"));
        assert_eq!(texts_to(&stage, "admin").len(), 1);
        assert_eq!(
            stage.model.last().text().matches("one").count(),
            stage.model.last().system.matches("one").count() + 2
        );
    }
}

#[tokio::test(start_paused = true)]
async fn many_waiting_turns_cost_the_calls_of_one_and_show_in_health() {
    let stage = stage().await;
    stage.outcome(stage.private("mei", "hello").await).await;
    for user in 0..300 {
        stage.private(&format!("user{user}"), "hello").await;
    }
    stage.engine.drain().await;
    assert_eq!(stage.model.requests().len(), 1);
    sleep(secs(600)).await;
    let calls = stage.model.requests().len();
    assert!((20..=30).contains(&calls), "{calls}");
    assert!(stage.model.requests()[1..].iter().all(|asked| !asked.text().contains("hello")));
    let health = stage.engine.health();
    assert_eq!((health.waiting_for_model, health.pending, health.is_good()), (301, 0, false));
    assert_eq!(health.models["test/model"].state, ModelState::OutOfCredit);

    recover(&stage).await;
    assert_eq!(stage.platform.texts().iter().filter(|text| *text == "echo hello").count(), 301);
    sleep(secs(1)).await;
    let health = stage.engine.health();
    assert_eq!((health.waiting_for_model, health.is_good()), (0, true), "{health:?}");
    assert_eq!(health.models["test/model"].state, ModelState::Up);
}

#[tokio::test(start_paused = true)]
async fn commands_withdrawals_and_other_agents_go_on() {
    let stage = stage_with(Failure::Quota, |config| {
        let mut settings = config.agents[0].settings.clone();
        settings.model = Some("test/other".into());
        config.agents.push(AgentConfig::new(
            "other",
            config.agents[0].workspace.with_file_name("other"),
            settings,
        ));
        let mut rule = Rule::new("other");
        rule.sender_ids = vec!["bo".into()];
        config.routes = Routes::new(vec![rule], "main");
    })
    .await;
    stage.model.script(|asked| {
        if asked.model == "test/other" {
            "fine".into()
        } else {
            Reply::error(Failure::Quota, "no credit")
        }
    });
    let stopped = stage.private("mei", "one").await;
    let withdrawn = stage.private("lu", "two").await;
    stage.engine.drain().await;

    assert_eq!(stage.outcome(stage.private("bo", "hello").await).await, "replied");
    assert_eq!(stage.outcome(stage.private("mei", "/help").await).await, "replied");
    assert_eq!(stage.outcome(stage.private("mei", "/stop").await).await, "replied");
    assert_eq!(stage.outcome(stopped).await, "cancelled");
    withdraw(&stage, Chat::private("lu"), &withdrawn).await;
    assert_eq!(stage.outcome(withdrawn).await, "cancelled (recalled)");
    recover(&stage).await;
    assert!(!stage.platform.texts().concat().contains("echo"));
}

#[tokio::test(start_paused = true)]
async fn after_the_wait_the_chat_gets_one_apology() {
    let stage = stage().await;
    let first = stage.private("mei", "one").await;
    let second = stage.private("mei", "two").await;
    sleep(secs(7300)).await;
    assert_eq!(stage.outcome(first).await, "failed (model_error)");
    assert_eq!(stage.outcome(second).await, "failed (model_error)");
    assert_eq!(texts_to(&stage, "mei").len(), 2);
    recover(&stage).await;
    assert_eq!(stage.outcome(stage.private("mei", "three").await).await, "replied");
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_will_not_pass_or_that_is_one_request_s_does_not_wait() {
    let stage = stage_with(Failure::Auth, |_| {}).await;
    assert_eq!(stage.outcome(stage.private("mei", "hello").await).await, "failed (model_error)");

    stage.model.script(|asked| {
        if asked.text().contains("poison") {
            Reply::error(Failure::Unavailable, "500")
        } else {
            "ok".into()
        }
    });
    assert_eq!(stage.outcome(stage.private("lu", "poison").await).await, "failed (model_error)");
    assert_eq!(stage.outcome(stage.private("bo", "hello").await).await, "replied");
}

#[tokio::test(start_paused = true)]
async fn a_turn_goes_on_after_its_tool_and_does_not_run_it_again() {
    let probe = Probe::new();
    let mut stage = stage_with(Failure::Quota, |config| probe.offer(config)).await;
    stage.model.script(|asked| match asked.newest().contains("do it") {
        true => Reply::call("probe", json!({"reach": "confined", "say": "42"})),
        false => Reply::error(Failure::Quota, "no credit"),
    });
    let id = stage.private("mei", "do it").await;
    assert_eq!(stage.outcome(id.clone()).await, "pending (outage)");
    stage.crash(secs(60)).await;
    recover(&stage).await;
    assert_eq!(texts_to(&stage, "mei"), [TOLD, "echo 42"]);
    assert_eq!((stage.outcome(id).await.as_str(), probe.runs()), ("replied", 1));
}

#[tokio::test(start_paused = true)]
async fn a_reload_that_names_a_working_model_ends_the_wait() {
    let mut stage = stage().await;
    stage.model.script(|asked| {
        if asked.model == "test/other" {
            "fine".into()
        } else {
            Reply::error(Failure::Quota, "no credit")
        }
    });
    let id = stage.private("mei", "hello").await;
    sleep(secs(300)).await;
    stage.config.agents[0].settings.model = Some("test/other".into());
    stage.reload().await;
    sleep(secs(30)).await;
    assert_eq!(stage.outcome(id).await, "replied");
}
