//! What an agent does when nobody asks: beats and jobs.

use std::fs;

use claw_llm::stand_in::Reply;
use serde_json::{Value, json};

use crate::stage::*;

/// The world is open all day and beats every second, once it is `enabled`.
async fn stage(enabled: bool) -> Stage {
    let mut stage = Stage::new().await;
    stage.config["agents"]["defaults"]["world"] =
        json!({ "enabled": enabled, "windows": ["00:00-24:00"], "beat_s": 1 });
    stage.save();
    let persona = stage.path("data/workspaces/main/persona");
    fs::create_dir_all(&persona).unwrap();
    fs::write(persona.join("world.md"), "You tend a lighthouse.").unwrap();
    stage
}

/// Runs a command with `--json`, and returns what it printed.
async fn run_json(stage: &Stage, words: &[&str]) -> Value {
    let ended = stage.run(&[words, &["--json"]].concat()).await.expect(0, &[]);
    serde_json::from_str(&ended.out).unwrap()
}

/// Checks that no beat comes while a job waits to fire. The job is due later than a beat would be.
async fn assert_no_beats(stage: &Stage) {
    let calls = stage.model.requests().len();
    let to = format!("onebot:default:private:{ALICE}");
    stage.run(&["cron", "add", "--to", &to, "--in", "1500ms", "say tick"]).await.expect(0, &[]);
    assert_eq!(stage.replies(1).await, ["re tick"]);
    assert_eq!(stage.model.requests().len(), calls + 1);
}

#[tokio::test]
async fn beats_start_and_stop_with_a_reload_and_are_counted() {
    let mut stage = stage(false).await;
    let gateway = stage.start().await;
    stage.config["agents"]["defaults"]["world"]["enabled"] = true.into();
    stage.save();
    assert!(soon(stage.model.received(2)).await.text().contains("lighthouse"));
    let (_, metrics) = stage.get("/metrics", Some(API_TOKEN)).await;
    assert!(
        metrics.contains(r#"claw_world_beats_total{agent="main",outcome="idle"} "#),
        "{metrics}"
    );

    stage.config["agents"]["defaults"]["world"]["enabled"] = false.into();
    stage.save();
    gateway.err.nth(2, " reloaded ").await;
    assert_no_beats(&stage).await;
}

#[tokio::test]
async fn a_world_is_drawn_watched_and_paused_from_the_command_line() {
    let stage = stage(true).await;
    let changes = json!([
        { "op": "add_place", "id": "gallery", "description": "Windy." },
        { "op": "move", "id": "self", "location": "gallery" },
    ]);
    stage.model.script([Reply::call("change_world", json!({ "outcome": "", "changes": changes }))]);
    stage.run(&["world", "init"]).await.expect(0, &["gallery", "Windy."]);
    stage.run(&["world", "init"]).await.expect(1, &["never overwritten"]);
    stage.run(&["world", "status", "--agent", "nobody"]).await.expect(1, &["no agent `nobody`"]);
    stage.run(&["world", "pause"]).await.expect(0, &[]);
    stage.run(&["world", "status"]).await.expect(0, &["paused", "no gateway", "gallery"]);

    let gateway = stage.start().await;
    gateway.err.says("the world is paused").await;
    stage.run(&["world", "resume"]).await.expect(0, &["open until", "a gateway is running"]);
    soon(stage.model.received(3)).await;
    stage.run(&["world", "pause"]).await.expect(0, &[]);
    gateway.err.nth(2, "the world is paused").await;
    assert_no_beats(&stage).await;

    let status = run_json(&stage, &["world", "status"]).await;
    assert!(status["activity"]["state"] == "paused" && status["gateway_running"] == true);
    assert!(status["calls_left"].as_u64().unwrap() <= 1498, "{status}");
    let beat = run_json(&stage, &["world", "log"]).await[0].take();
    assert!(beat["outcome"] == "idle" && beat["calls"] == 1, "{beat}");
    let request = beat["request"].as_str().unwrap();
    stage.run(&["world", "log"]).await.expect(0, &["idle", request]);
    stage.run(&["why", request]).await.expect(0, &[]);
}

#[tokio::test]
async fn a_job_that_was_due_while_the_gateway_was_down_fires_once() {
    let stage = Stage::new().await;
    let to = format!("onebot:default:private:{ALICE}");
    let add = |to, delay, prompt| ["cron", "add", "--to", to, "--in", delay, prompt];
    stage.run(&add("onebot:other:group:300001", "1h", "x")).await.expect(1, &["onebot:default"]);
    stage.run(&add(&to, "soon", "x")).await.expect(2, &["1h30m"]);
    stage.run(&add(&to, "1ms", "say stretch")).await.expect(0, &["no gateway"]);
    let later = run_json(&stage, &add(&to, "2d", "say \u{1b}[31mlater")).await;
    assert!(later["as"] == "200002" && later["agent"] == "main", "{later}");
    assert!(!stage.run(&["cron", "list"]).await.expect(0, &["later"]).out.contains('\u{1b}'));

    let gateway = stage.start().await;
    settled(&gateway, 1).await;
    gateway.kill().await;
    let _gateway = stage.start().await;
    stage.qq.private(ALICE, "say hello");
    assert_eq!(stage.replies(2).await, ["re stretch", "re hello"]);

    assert_eq!(run_json(&stage, &["cron", "list"]).await, json!([later]));
    let remove = ["cron", "remove", later["id"].as_str().unwrap()];
    stage.run(&remove).await.expect(0, &["removed"]);
    stage.run(&remove).await.expect(1, &["no job"]);
}
