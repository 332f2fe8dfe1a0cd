//! What an operator does when things go wrong, from the terminal and through the API.

use claw_llm::stand_in::Reply;
use serde_json::{Value, json};

use crate::{
    api::{call, get},
    stage::*,
};

const CHAT: &str = "onebot:default:private:200002";

fn run_out_of_credit(stage: &Stage) {
    stage.model.answer_with(|_| Reply::error(402, "insufficient_quota", "No credit is left"));
}

async fn request_id(stage: &Stage, message: i64) -> String {
    stage.why(message).await["request_id"].as_str().unwrap().to_owned()
}

async fn next_draft(stage: &Stage) -> String {
    eventually(async || get(stage, "/drafts").await["drafts"][0]["id"].as_str().map(str::to_owned))
        .await
}

#[tokio::test]
async fn an_outage_shows_in_status_and_metrics_until_it_ends() {
    let mut stage = Stage::new().await;
    stage.config["gateway"]["outage_wait_s"] = 600.into();
    stage.save();
    run_out_of_credit(&stage);
    let _gateway = stage.start().await;
    stage.qq.private(ALICE, "hello");
    eventually(async || (get(&stage, "/overview").await["waiting_for_model"] == 1).then_some(()))
        .await;
    stage
        .run(&["status"])
        .await
        .expect(1, &["model test/model: out_of_credit", "No credit is left", "1 for a model"]);
    let (_, metrics) = stage.get("/metrics", Some(API_TOKEN)).await;
    for line in [
        "claw_waiting_for_model 1",
        r#"claw_model_state{model="test/model",state="out_of_credit"} 1"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
    stage.model.answer_with(|_| Reply::text("back"));
    assert_eq!(stage.replies(2).await[1], "back");
}

#[tokio::test]
async fn failed_messages_are_retried_one_by_one_or_since_a_time() {
    let stage = Stage::new().await;
    run_out_of_credit(&stage);
    let gateway = stage.start().await;
    let messages = [ALICE, BOB, BOB + 1, BOB + 2].map(|user| stage.qq.private(user, "hello"));
    settled(&gateway, 4).await;
    stage.model.answer_with(|_| Reply::text("back"));

    stage.run(&["retry", &messages[0].to_string()]).await.expect(0, &["queued 1 message"]);
    let line = format!("POST /api/messages/{}/retry", request_id(&stage, messages[1]).await);
    assert_eq!(call(&stage, &line, Value::Null).await.0, 200);
    assert_eq!(call(&stage, &line, Value::Null).await.0, 409);
    let (_, nothing) = call(
        &stage,
        "POST /api/retry",
        json!({ "since": "2020-01-01T00:00:00Z", "agent": "other" }),
    )
    .await;
    assert_eq!(nothing["retried"], json!([]));
    stage.run(&["retry", "--since", "10m"]).await.expect(0, &["queued 2 messages"]);
    settled(&gateway, 8).await;
    assert_eq!(stage.replies(8).await[4..], ["back"; 4]);
    stage
        .run(&["retry", &messages[0].to_string()])
        .await
        .expect(1, &["has not failed; it is replied"]);
    stage
        .run(&["retry", "--since", "2020-01-01"])
        .await
        .expect(1, &["no message that can be run again"]);
}

#[tokio::test]
async fn drafts_are_listed_edited_and_dropped() {
    let mut stage = Stage::new().await;
    stage.config["channels"]["onebot"]["review"] = true.into();
    stage.save();
    let gateway = stage.start().await;
    stage.qq.private(ALICE, "say one");
    let id = next_draft(&stage).await;
    stage.run(&["drafts"]).await.expect(0, &[&id, CHAT, "say one", "| re one"]);
    stage.run(&["drafts", "drop", &id]).await.expect(0, &[]);
    assert!(gateway.err.says("dropped").await.contains("cancelled"));
    stage.run(&["drafts", "send", &id]).await.expect(1, &["is waiting for review"]);

    stage.qq.private(ALICE, "say two");
    let line = format!("POST /api/drafts/{}", next_draft(&stage).await);
    for wrong in [
        json!({ "action": "send", "text": "" }),
        json!({ "action": "drop", "text": "x" }),
        json!({ "action": "edit" }),
    ] {
        assert_eq!(call(&stage, &line, wrong).await.0, 422);
    }
    assert_eq!(
        call(&stage, &line, json!({ "action": "send", "text": "[CQ:at,qq=all] 二" })).await.0,
        200
    );
    assert_eq!(call(&stage, &line, json!({ "action": "send" })).await.0, 409);
    assert_eq!(stage.replies(1).await, ["[CQ:at,qq=all] 二"]);
    assert_eq!(get(&stage, "/changes").await["changes"][0]["action"], "send_draft");
}

#[tokio::test]
async fn a_chat_is_paused_and_resumed() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    assert_eq!(
        call(&stage, "POST /api/pauses/pause", json!({ "address": "slack:default:private:1" }))
            .await
            .0,
        404
    );
    assert_eq!(call(&stage, "POST /api/pauses/pause", json!({ "address": CHAT })).await.0, 200);
    stage.qq.private(ALICE, "say one");
    assert!(settled(&gateway, 1).await.contains("paused"));
    stage.run(&["pause"]).await.expect(0, &[CHAT, "by token"]);
    assert_eq!(call(&stage, "POST /api/pauses/resume", json!({ "address": CHAT })).await.0, 200);
    stage.qq.private(ALICE, "say two");
    assert_eq!(stage.replies(1).await, ["re two"]);

    stage.run(&["resume", CHAT]).await.expect(1, &["is not paused"]);
    stage
        .run(&["pause", "onebot:default:private:9"])
        .await
        .expect(0, &["no recent message is from that chat"]);
    assert_eq!(get(&stage, "/pauses").await["pauses"][0]["address"], "onebot:default:private:9");
}

#[tokio::test]
async fn turns_are_read_and_replayed_with_their_cost_stated_first() {
    let mut stage = Stage::new().await;
    stage.config["models"] =
        json!({ "test/other": { "price": { "input": 1000, "output": 1000 } } });
    stage.save();
    let gateway = stage.start().await;
    let first = stage.qq.private(ALICE, "say 你好");
    stage.qq.private(ALICE, format!("{QQ_TOKEN} is two"));
    settled(&gateway, 2).await;
    stage
        .run(&["why", &first.to_string(), "--request"])
        .await
        .expect(0, &["request 1 of 1", "system:", "| say 你好"]);

    stage.model.answer_with(|request| {
        Reply::text(if request.newest().ends_with("two") { "NO_REPLY" } else { "hello" })
    });
    stage
        .run(&["replay", "--since", "1h", "--model", "test/other", "--dry-run"])
        .await
        .expect(0, &["2 turns for test/other", "cost"]);
    assert_eq!(stage.model.requests().len(), 2);
    let ended = stage.run(&["replay", "--since", "1h", "--model", "test/other"]).await;
    let ended = ended.expect(
        0,
        &["[2/2]", "re 你好", "| hello", "| [silent]", "2 turns: 2 changed, 1 silent, 0 failed"],
    );
    assert!(!ended.out.contains(QQ_TOKEN));
    stage.run(&["replay", "--limit", "1", "--model", "nobody/x"]).await.expect(1, &["nobody"]);

    let path = format!("/messages/{}", request_id(&stage, first).await);
    assert_eq!(
        get(&stage, &format!("{path}/requests")).await["requests"][0]["model"],
        "test/model"
    );
    assert!(
        get(&stage, &format!("{path}/replay?model=test/other")).await["estimate"]["cost"].as_f64()
            > Some(0.0)
    );
    let (_, comparison) = call(&stage, &format!("POST /api{path}/replay"), json!({})).await;
    assert_eq!(
        (&comparison["before"]["text"], &comparison["after"]["text"]),
        (&json!("re 你好"), &json!("hello"))
    );
    assert_eq!(stage.replies(2).await.len(), 2);
}
