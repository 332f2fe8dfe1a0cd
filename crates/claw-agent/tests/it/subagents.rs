//! Tasks that an agent hands to subagents.

use claw_llm::Failure;
use claw_testkit::{Asked, Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::{Probe, secs};

fn is_child(asked: &Asked) -> bool {
    asked.system.starts_with("You are a subagent")
}

/// Starts a stage in which the parent spawns `count` tasks and comments on each report. Each subagent replies with `child`.
async fn stage(count: usize, child: Reply) -> Stage {
    let stage = Stage::start(|config| Probe::new().offer(config)).await;
    let task = json!({"task": "count the crates"});
    stage.model.script(move |asked| match asked.newest() {
        _ if is_child(asked) => child.clone(),
        text if text.starts_with("[report]") => format!("Reviewed: {}", text.len()).into(),
        _ if asked.follows_tool() => "On it.".into(),
        _ => {
            (1..count).fold(Reply::call("spawn", &task), |reply, _| reply.and_call("spawn", &task))
        }
    });
    stage
}

#[tokio::test(start_paused = true)]
async fn a_task_outlasts_a_crash_sees_only_itself_and_reports_to_its_parent() {
    let mut stage = stage(1, Reply::from("raw finding 17").after(60)).await;
    let message = stage.private("admin", "errand 7731").await;
    sleep(secs(10)).await;
    stage.crash(secs(7200)).await;
    stage.engine.drain().await;
    let child = stage.model.requests().into_iter().rfind(is_child).unwrap();
    assert!(!child.text().contains("7731"));
    assert!(child.tools.contains(&"probe".into()));
    assert!(
        ["spawn", "message", "ask"].iter().all(|name| !child.tools.contains(&name.to_string()))
    );
    assert!(stage.model.last().newest().contains("raw finding 17"));
    assert!(stage.model.last().text().contains("7731"));
    assert!(
        matches!(&stage.platform.texts()[..], [first, second] if first == "On it." && second.starts_with("Reviewed"))
    );
    let related = stage.explain(&message).await.related;
    let related: Vec<_> =
        related.iter().map(|record| format!("{} {}", record.kind, record.verdict)).collect();
    assert_eq!(related, ["task reported", "report replied"]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_fails_or_never_ends_is_reported_too() {
    for (child, reason, calls) in [
        (Reply::error(Failure::Auth, "no"), "model_error", 1),
        (Reply::call("probe", "{}"), "tool_limit", 16),
    ] {
        let stage = stage(1, child).await;
        stage.outcome(stage.private("admin", "go").await).await;
        assert!(stage.model.last().newest().contains(&format!("failed ({reason})")));
        assert_eq!(stage.model.requests().iter().filter(|asked| is_child(asked)).count(), calls);
    }
}

#[tokio::test(start_paused = true)]
async fn tasks_are_capped_and_stop_with_their_chat() {
    let stage = stage(5, Reply::from("late").after(600)).await;
    stage.private("admin", "go").await;
    stage.platform.said("On it.").await;
    assert!(stage.model.requests().iter().any(|asked| asked.newest().contains("at most 4 tasks")));
    stage.outcome(stage.private("admin", "/stop").await).await;
    assert_eq!(stage.platform.texts(), ["On it.", "Stopped 4 things."]);
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_followup_turns_has_a_limit() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| {
        if is_child(asked) || asked.follows_tool() {
            "done".into()
        } else {
            Reply::call("spawn", json!({"task": "again"}))
        }
    });
    stage.outcome(stage.private("admin", "go").await).await;
    assert_eq!(stage.model.requests().iter().filter(|asked| is_child(asked)).count(), 8);
}
