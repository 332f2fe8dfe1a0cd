//! Notes and recall, built in and through ReMe.

use std::fs;

use claw_llm::stand_in::{Received, Reply};
use claw_memory::{
    Archive as _, IndexBlock,
    reme::stand_in::{self as reme, Condition},
};
use claw_store::SqlStore;
use serde_json::{Value, json};

use crate::stage::*;

/// Every message in a group gets a turn, and the model's notes are what `take_notes` answers.
async fn stage(memory: Value, take_notes: fn(&Received) -> Reply) -> Stage {
    let mut stage = Stage::new().await;
    stage.config["agents"]["defaults"]["memory"] = memory;
    stage.config["channels"]["onebot"]["group_policy"] = "open".into();
    stage.save();
    script_model(&stage, take_notes);
    stage
}

fn script_model(stage: &Stage, take_notes: fn(&Received) -> Reply) {
    stage.model.answer_with(move |request| {
        if is_for_notes(request) { take_notes(request) } else { Reply::text("ok") }
    });
}

fn is_for_notes(request: &Received) -> bool {
    request.tools().contains(&"save_notes")
}

fn notes(request: &Received) -> Reply {
    let topic = if request.text().contains("oolong") { "tea" } else { "nothing" };
    Reply::call("save_notes", json!({ "history": format!("Talked of {topic}."), "memory": topic }))
}

/// Waits for `replies` replies, and returns the text of the request that led to the last one.
async fn prompt(stage: &Stage, replies: usize) -> String {
    stage.replies(replies).await;
    let requests = stage.model.requests();
    requests.iter().rfind(|request| !request.embeds && !is_for_notes(request)).unwrap().text()
}

/// Polls `/healthz` until its memory errors are as `wanted`. The status must stay good meanwhile.
async fn wait_for_memory_errors(stage: &Stage, wanted: impl Fn(&Value) -> bool) {
    soon(async {
        loop {
            let (status, body) = stage.get("/healthz", Some(API_TOKEN)).await;
            assert_eq!(status, 200, "{body}");
            if wanted(&serde_json::from_str::<Value>(&body).unwrap()["memory_errors"]) {
                break;
            }
        }
    })
    .await;
}

async fn with_reme() -> (Stage, reme::StandIn) {
    let reme = reme::StandIn::start().await.unwrap();
    let memory = json!({ "batch_rounds": 1, "backend": "reme", "reme": { "url": reme.url() } });
    (stage(memory, notes).await, reme)
}

#[tokio::test]
async fn notes_that_were_cut_off_are_taken_once_after_a_restart() {
    let stage = stage(json!({ "batch_rounds": 1 }), |_| Reply::text("").hang()).await;
    let gateway = stage.start().await;
    stage.qq.group(GROUP, ALICE, "I like oolong");
    assert!(is_for_notes(&soon(stage.model.received(2)).await));
    settled(&gateway, 1).await;
    gateway.kill().await;

    script_model(&stage, notes);
    let gateway = stage.start().await;
    stage.qq.group(GROUP, ALICE, "hello again");
    stage.replies(2).await;
    gateway.signal("TERM").await;
    gateway.end().await.expect(0, &[]);
    let history = fs::read_to_string(stage.path("data/workspaces/main/memory/HISTORY.md")).unwrap();
    assert_eq!(history.matches("Talked of tea.").count(), 1, "{history}");
}

#[tokio::test]
async fn what_was_said_before_new_is_recalled_in_that_chat_alone() {
    let stage = stage(json!({}), notes).await;
    let _gateway = stage.start().await;
    for (count, text) in [(1, "my locker code is quince"), (2, "/new")] {
        stage.qq.private(ALICE, text);
        stage.replies(count).await;
    }
    stage.qq.private(ALICE, "what is my locker code?");
    assert!(prompt(&stage, 3).await.contains("quince"));
    stage.qq.private(BOB, "what is my locker code?");
    assert!(!prompt(&stage, 4).await.contains("quince"));
    stage.qq.group(GROUP, ALICE, "what is my locker code?");
    assert!(!prompt(&stage, 5).await.contains("quince"));
}

#[tokio::test]
async fn an_exchange_waits_for_reme_across_a_crash_and_private_talk_stays_out() {
    let (stage, reme) = with_reme().await;
    reme.set(Condition::WithoutModel);
    let gateway = stage.start().await;
    stage.qq.private(BOB, "my locker code is quince");
    stage.qq.group(GROUP, ALICE, "I like oolong");
    settled(&gateway, 2).await;
    wait_for_memory_errors(&stage, |errors| errors.to_string().contains("APIConnectionError"))
        .await;
    assert!(stage.get("/metrics", Some(API_TOKEN)).await.1.contains("claw_memory_errors 1"));
    assert_eq!(stage.get("/healthz", None).await.1, r#"{"status":"ok"}"#);
    gateway.kill().await;

    reme.set(Condition::Well);
    let gateway = stage.start().await;
    let recorded = soon(reme.recorded(1)).await;
    assert!(recorded[0].to_string().contains("I like oolong"));
    stage.qq.group(GROUP + 1, BOB, "who drinks oolong?");
    assert!(prompt(&stage, 3).await.contains("(2026-10-01)"));
    gateway.signal("TERM").await;
    gateway.end().await.expect(0, &[]);
    let tries = reme.calls("auto_memory", 2).await;
    assert_eq!(tries[..2], [recorded[0].clone(), recorded[0].clone()]);
    let told = json!([tries, reme.calls("search", 2).await]).to_string();
    assert!(!told.contains("quince"), "{told}");
}

#[tokio::test]
async fn a_reme_that_is_down_or_slow_holds_up_no_answer_and_is_told_once_it_is_back() {
    for (condition, error) in [(Condition::Down, "HTTP 503"), (Condition::Stalled, "no answer")] {
        let (stage, reme) = with_reme().await;
        reme.set(condition);
        let _gateway = stage.start().await;
        stage.qq.group(GROUP, ALICE, "I like oolong");
        assert_eq!(stage.replies(1).await, ["ok"]);
        wait_for_memory_errors(&stage, |errors| errors.to_string().contains(error)).await;
        soon(reme.calls("version", 1)).await;

        reme.set(Condition::Well);
        assert!(soon(reme.recorded(1)).await[0].to_string().contains("I like oolong"));
        wait_for_memory_errors(&stage, |errors| errors["main/backend"].is_null()).await;
    }
}

#[tokio::test]
async fn an_embedder_that_fails_leaves_word_search_working_and_says_so() {
    let stage = stage(json!({ "embeddings": "test/vectors" }), notes).await;
    stage.model.script_embeddings((0..100).map(|_| Reply::error(500, "broken", "no vectors")));
    let _gateway = stage.start().await;
    stage.qq.group(GROUP, ALICE, "the locker code is quince");
    stage.replies(1).await;
    wait_for_memory_errors(&stage, |errors| errors.to_string().contains("no vectors")).await;
    stage.qq.private(BOB, "what is the locker code?");
    assert!(prompt(&stage, 2).await.contains("quince"));
}

#[tokio::test]
async fn an_import_stores_the_index_so_that_no_start_has_to_build_it() {
    let stage = Stage::new().await;
    let line = |number| format!("{}\n", json!({ "id": number, "text": format!("tea {number}") }));
    let file = stage.path("memories.jsonl");
    fs::write(&file, (0..IndexBlock::SPAN).map(line).collect::<String>()).unwrap();
    stage.run(&["memory", "import", file.to_str().unwrap()]).await.expect(0, &["4096 new"]);
    let store = SqlStore::open(&stage.path("data/claw.db")).unwrap();
    assert!(store.index_block(&"main".into(), 0).await.unwrap().is_some());
}
