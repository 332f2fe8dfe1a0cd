//! What a program adds to the command line, and to a gateway.

use std::sync::Arc;

use claw_gateway::{
    Gateway, GatewayBuilder, StartError,
    agent::Report,
    config::{Source, process_env},
};
use claw_llm::Catalog as _;
use claw_protocol::adapter::Platform;
use claw_store::{Outcome, Store as _, StoreError};
use claw_testkit::{FaultyStore, MemoryStore, ScriptedModel};
use serde_json::json;
use tokio::sync::mpsc;

use crate::stage::*;

/// Returns a stage whose config names the added tool, and leaves the model to the program.
async fn extended_stage() -> Stage {
    let mut stage = Stage::new().await;
    stage.config["agents"] = json!({});
    stage.config["presets"] = json!({ "member": { "tools": ["weather"] } });
    stage.save();
    stage
}

async fn run(stage: &Stage, line: &str, words: &[&str]) {
    let arguments: Vec<_> = line.split(' ').collect();
    stage.spawn_extended(&arguments).end().await.expect(0, words);
}

#[tokio::test]
async fn every_command_that_reads_the_config_knows_what_was_added() {
    let mut stage = extended_stage().await;
    stage.config["agents"] = json!({ "defaults": { "model": "mine/forecaster" } });
    stage.config["channels"] =
        json!({ "example": { "api_base": "http://127.0.0.1:9", "token": "test-key" } });
    stage.save();
    stage.run(&["check"]).await.expect(2, &["example"]);

    let added = "tool weather, hook Shout, model mine/forecaster";
    run(&stage, "check", &["is valid", "example:default", added]).await;
    run(&stage, "schema", &["\"example\""]).await;
    run(&stage, "completions bash", &["claw-under-test", "matrix example"]).await;
    run(&stage, "init --help", &["matrix, example"]).await;
    run(&stage, "route --channel example --chat group:1 --sender 2", &["main:example:default"])
        .await;
    run(&stage, "cron add --to example:default:group:1 --at 2099-01-01T09:00 Hello", &[]).await;
    run(&stage, "cron list", &["example:default:group:1", "Hello"]).await;
    run(&stage, "memory status", &[]).await;
    run(&stage, "chat -m Rain?", &["IT IS DRY"]).await;
}

#[tokio::test]
async fn the_doctor_asks_the_added_model_and_names_the_tool_and_the_hook() {
    let mut stage = extended_stage().await;
    stage.config["channels"] = json!({});
    stage.save();
    let report = stage.spawn_extended(&["doctor"]).end().await.out;
    for line in [
        "model mine/forecaster: answered",
        "tool weather: this program brings it; presets: admin, member",
        "hook Shout: this program brings it; agents: main",
    ] {
        assert!(report.contains(line), "{line}: {report}");
    }

    stage.config["presets"] = json!({ "admin": { "tools": [], "approve": [] } });
    stage.save();
    run(&stage, "check", &["warning: tool weather: this program brings it, but no preset has it"])
        .await;
}

#[tokio::test]
async fn the_gateway_runs_what_was_added() {
    let stage = extended_stage().await;
    let gateway = stage.spawn_extended(&["gateway"]);
    gateway.err.says("use mine/forecaster, since this program brings it").await;
    soon(stage.qq.connections(1)).await;
    stage.qq.message(json!({ "user_id": ALICE, "message": "Rain?" }));
    assert_eq!(stage.replies(1).await, ["IT IS DRY"]);
    gateway.err.says("observed replied").await;
}

fn builder(stage: &Stage) -> GatewayBuilder {
    let onebot: Arc<dyn Platform> = Arc::new(claw_onebot::OneBot::default());
    Gateway::builder(Source::locate(Some(stage.path("claw.yaml")), &process_env))
        .platforms([onebot])
}

#[tokio::test]
async fn a_gateway_takes_a_model_a_store_and_observers_of_which_one_panics() {
    let stage = Stage::new().await;
    let model = ScriptedModel::default();
    model.script(|_| "From my own model.");
    let store = Arc::new(MemoryStore::new());
    let (outcomes, mut observed) = mpsc::channel(8);
    let gateway = builder(&stage)
        .models([model.model("test/model").unwrap()])
        .store(store.clone())
        .observer(|_| panic!("a planned panic"))
        .observer(move |report| {
            if let Report::Settled(settled, _) = report {
                outcomes.try_send(settled.id).unwrap();
            }
        });
    let gateway = gateway.start().await.unwrap();

    soon(stage.qq.connections(1)).await;
    stage.qq.message(json!({ "user_id": ALICE, "message": "Hello" }));
    assert_eq!(stage.replies(1).await, ["From my own model."]);
    let record = store.record(soon(observed.recv()).await.unwrap()).await.unwrap().unwrap();
    assert_eq!(record.outcome().outcome, Outcome::Replied);
    assert!(stage.model.requests().is_empty());
    assert!(!stage.path("data/claw.db").exists());
    let problems = gateway.health().problems;
    assert!(problems.iter().any(|problem| problem.contains("observer")), "{problems:?}");
    gateway.shutdown().await;
}

#[tokio::test]
async fn a_store_that_fails_or_competes_with_the_configs_stops_the_start() {
    let mut stage = Stage::new().await;
    let broken = FaultyStore::new(Arc::new(MemoryStore::new()));
    broken.fail("newest_id", StoreError::Unreadable("it is torn".into()));
    let error = builder(&stage).store(Arc::new(broken)).start().await.err().unwrap();
    assert!(matches!(error, StartError::OwnStore { .. }), "{error}");

    stage.config["gateway"]["store"] = "postgres://127.0.0.1:9/claw".into();
    stage.save();
    let error = builder(&stage).store(Arc::new(MemoryStore::new())).start().await.err().unwrap();
    assert_eq!(
        error.to_string(),
        "gateway.store: this program has a store of its own; remove the key"
    );
}
