//! Tasks that an agent hands to other agents.

use std::sync::Arc;

use claw_agent::{AgentConfig, Preset, Webhook};
use claw_protocol::{Chat, adapter::SendError};
use claw_store::Store as _;
use claw_testkit::{Asked, Mishap, Reply, Stage};
use serde_json::json;

use crate::{Probe, answer_approval, approvals, result_of, secs};

/// Starts a team in which `main` can ask `back`, and `back` can ask `main` and `data`. Each has a model of its own name.
///
/// In groups the two colleagues have the probe, after approval.
async fn team() -> (Stage, Arc<Probe>) {
    let probe = Probe::new();
    let stage = Stage::start(|config| {
        config.tools.push(probe.clone());
        let worker = Preset::default().with_tools(["*"]).with_approve(["probe"]);
        config.presets.insert("worker".into(), worker);
        let main = config.agents[0].clone();
        for (id, delegates) in [("back", &["main", "data"][..]), ("data", &["back"])] {
            let mut settings = main.settings.clone().with_model(format!("test/{id}"));
            settings.scenes.group = "worker".into();
            let agent = AgentConfig::new(id, main.workspace.with_file_name(id), settings);
            config.agents.push(
                agent.with_name(format!("Dr {id}")).with_delegates(delegates.iter().copied()),
            );
        }
        config.agents[0].delegates = vec!["back".into()];
    })
    .await;
    (stage, probe)
}

fn delegate(agent: &str) -> Reply {
    Reply::call("delegate", json!({"agent": agent, "task": format!("a job for {agent}")}))
}

/// `main` asks `back`, who asks `data`, who calls the probe. Each passes on what it hears.
fn chain(asked: &Asked) -> Reply {
    let newest = asked.newest();
    match asked.model.as_str() {
        _ if newest.starts_with("[report]") || newest.starts_with("[decision]") => {
            format!("{} heard {}", asked.model, newest.replace(['"', '\\', '\n'], " ")).into()
        }
        _ if asked.follows_tool() => "NO_REPLY".into(),
        "test/back" => delegate("data"),
        "test/data" => Reply::call("probe", json!({"say": "seventeen"})),
        _ => delegate("back"),
    }
}

fn first_request(stage: &Stage, model: &str) -> Asked {
    stage.model.requests().into_iter().find(|asked| asked.model == model).unwrap()
}

async fn worker_sessions(stage: &Stage) -> usize {
    stage.store.sessions("").await.unwrap().iter().filter(|key| key.task().is_some()).count()
}

#[tokio::test(start_paused = true)]
async fn a_chain_waits_for_an_approval_across_a_crash_and_reports_back_in_order() {
    let (mut stage, probe) = team().await;
    stage.model.script(chain);
    stage.outcome(stage.group("g", "mei", "@bot errand 7731").await).await;
    assert!(stage.platform.texts()[0].contains("Dr data, working for"));
    stage.crash(secs(5)).await;
    answer_approval(&stage, "admin", "✅").await;
    stage.engine.drain().await;

    let [_, answer] = &stage.platform.texts()[..] else { panic!("{:?}", stage.platform.texts()) };
    let order =
        ["test/model heard", "done by back", "test/back heard", "done by data", "seventeen"];
    assert!(order.map(|words| answer.find(words).unwrap()).is_sorted(), "{answer}");
    assert_eq!((probe.runs(), worker_sessions(&stage).await), (1, 0));

    let back = first_request(&stage, "test/back");
    assert!(back.system.starts_with("You are Dr back") && !back.text().contains("7731"));
    assert!(
        ["chat_history", "message", "spawn"]
            .iter()
            .all(|tool| !back.tools.contains(&tool.to_string()))
    );
    // Its only colleague is in the chain already.
    assert!(!first_request(&stage, "test/data").tools.contains(&"delegate".into()));
    assert!(!stage.model.last().tools.contains(&"probe".into()));
}

#[tokio::test(start_paused = true)]
async fn stop_ends_a_whole_chain() {
    let (stage, probe) = team().await;
    stage.model.script(chain);
    stage.outcome(stage.group("g", "mei", "@bot go").await).await;
    assert_eq!(worker_sessions(&stage).await, 2);
    stage.outcome(stage.group("g", "mei", "@bot /stop").await).await;
    assert_eq!(answer_approval(&stage, "admin", "✅").await, "ignored (stopped)");
    assert_eq!((probe.runs(), worker_sessions(&stage).await), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn an_approval_that_cannot_be_delivered_does_not_leave_the_asker_waiting() {
    let (stage, _) = team().await;
    stage.model.script(chain);
    stage.platform.plan([Mishap::Fails(SendError::Refused("no".into()))]);
    stage.outcome(stage.group("g", "mei", "@bot go").await).await;
    assert!(
        stage.platform.texts().concat().contains("could not be asked for"),
        "{:?}",
        stage.platform.texts()
    );
}

#[tokio::test(start_paused = true)]
async fn a_colleague_without_budget_is_reported_every_time() {
    let (mut stage, _) = team().await;
    stage.config.agents[1].settings.budget.tokens_per_day = Some(0);
    stage.reload().await;
    stage.model.script(chain);
    for _ in 0..2 {
        stage.outcome(stage.group("g", "mei", "@bot go").await).await;
    }
    assert_eq!(
        stage.platform.texts().iter().filter(|text| text.contains("failed (budget)")).count(),
        2
    );
}

#[tokio::test(start_paused = true)]
async fn an_unknown_or_busy_colleague_is_an_error_for_the_model() {
    let (stage, _) = team().await;
    for agent in ["data", "main", "nobody"] {
        let result =
            result_of(&stage, Chat::group("g"), "delegate", json!({"agent": agent, "task": "x"}))
                .await;
        assert_eq!(result, r#"error: you can give a task only to one of ["back"]"#);
    }
    let task = json!({"agent": "back", "task": "x"});
    stage.model.script(move |asked| match asked.model.as_str() {
        "test/back" => Reply::from("late").after(60),
        _ if asked.newest().ends_with("go") => {
            (1..5).fold(delegate("back"), |reply, _| reply.and_call("delegate", &task))
        }
        _ => "NO_REPLY".into(),
    });
    stage.outcome(stage.group("g", "mei", "@bot go").await).await;
    assert!(stage.model.requests().iter().any(|asked| asked.newest().contains("back is busy")));
}

#[tokio::test(start_paused = true)]
async fn delegate_is_withheld_after_eight_turns_without_a_person() {
    let (stage, _) = team().await;
    stage.model.script(|asked| match asked.model == "test/back" || asked.follows_tool() {
        true => "done".into(),
        false => delegate("back"),
    });
    stage.outcome(stage.group("g", "mei", "@bot go").await).await;
    assert_eq!(stage.model.requests().iter().filter(|asked| asked.model == "test/back").count(), 8);
}

#[tokio::test(start_paused = true)]
async fn the_preset_of_a_webhook_caps_a_colleague_too() {
    for (preset, expected_approvals) in [("member", 0), ("worker", 1)] {
        let (stage, _) = team().await;
        stage.model.script(chain);
        let webhook = Webhook::new("ci", "test:default:group:g".parse().unwrap(), "Fix it.")
            .with_preset(preset);
        stage.engine.handle().wake(&webhook, "{}", None).await.unwrap();
        stage.engine.drain().await;
        assert_eq!(
            first_request(&stage, "test/data").tools.contains(&"probe".into()),
            preset == "worker"
        );
        assert_eq!(approvals(&stage), expected_approvals);
    }
}
