//! `claw chat`.

use std::fs;

use claw_llm::stand_in::Reply;
use claw_testkit::PNG;
use serde_json::json;

use crate::stage::*;

#[tokio::test]
async fn it_is_one_conversation_with_and_without_a_running_gateway() {
    let stage = Stage::new().await;
    let ended = stage.run(&["chat", "-m", "say alone"]).await.expect(0, &[]);
    assert_eq!(ended.out, "re alone");
    assert_eq!(ended.err, "");

    let gateway = stage.start().await;
    let mut chat = stage.spawn(&["chat"]);
    chat.input("say one\n\nsay two\n").await;
    assert_eq!(chat.end().await.expect(0, &[]).out, "re one\nre two");
    settled(&gateway, 2).await;
    assert!(stage.model.received(3).await.text().contains("re alone"));
}

#[tokio::test]
async fn an_agent_can_be_picked() {
    let mut stage = Stage::new().await;
    stage.config["agents"]["list"] =
        json!([{ "id": "lead" }, { "id": "backend", "model": "test/other" }]);
    stage.save();
    for (number, agent, model) in [(1, "backend", "other"), (2, "lead", "model")] {
        stage.run(&["chat", "--agent", agent, "-m", "say hi"]).await.expect(0, &["re hi"]);
        assert_eq!(stage.model.received(number).await.body["model"], model);
    }
    stage.model.script([Reply::error(401, "invalid_api_key", "revoked")]);
    let failed = stage.run(&["chat", "--agent", "backend", "-m", "hi"]).await.expect(1, &[]).err;
    assert_eq!(failed.matches("revoked").count(), 1, "{failed}");
    let request = request_id_in(&failed);
    let why = stage.run(&["why", request]).await.expect(0, &["the operator chose this agent"]).out;
    assert!(!why.contains("bindings["), "{why}");
    stage.run(&["chat", "--agent", "nobody", "-m", "hi"]).await.expect(1, &["lead, backend"]);
}

#[tokio::test]
async fn silence_and_failure_are_reported() {
    let stage = Stage::new().await;
    let _gateway = stage.start().await;
    stage.model.script([Reply::text("NO_REPLY"), Reply::error(401, "invalid_api_key", "revoked")]);
    assert_eq!(stage.run(&["chat", "-m", "thanks"]).await.expect(1, &["silent"]).out, "");
    let ended = stage.run(&["chat", "-m", "hello"]).await.expect(1, &["failed (model_error)"]);
    assert!(ended.err.contains("revoked") && !ended.out.contains("revoked"), "{ended:?}");
}

#[tokio::test]
async fn a_reply_that_nobody_was_there_to_read_waits_for_the_next_terminal() {
    let mut stage = Stage::new().await;
    stage.config["gateway"]["log_level"] = "debug".into();
    stage.save();
    stage.model.hold();
    let gateway = stage.start().await;
    let chat = stage.spawn(&["chat", "-m", "say missed"]);
    soon(stage.model.received(1)).await;
    chat.kill().await;
    assert!(gateway.err.says("not connected account=terminal").await.contains("DEBUG"));
    stage.model.release();
    gateway.signal("TERM").await;
    assert!(!gateway.end().await.expect(0, &["work left"]).err.contains(" settled "));

    let ended = stage.run(&["chat", "-m", "say next"]).await.expect(0, &["earlier", "re missed"]);
    assert_eq!(ended.out, "re next");
}

#[tokio::test]
async fn a_chat_without_a_gateway_leaves_other_accounts_work_alone() {
    let stage = Stage::new().await;
    stage.model.hold();
    let gateway = stage.start().await;
    let id = stage.qq.private(ALICE, "say later");
    soon(stage.model.received(1)).await;
    gateway.kill().await;
    stage.model.release();

    stage.run(&["chat", "-m", "say now"]).await.expect(0, &["re now"]);
    assert_eq!(stage.why(id).await["outcome"], "pending");
    let _gateway = stage.start().await;
    assert_eq!(stage.replies(1).await, ["re later"]);
}

#[tokio::test]
async fn files_go_with_the_next_message_and_one_that_cannot_is_named() {
    let stage = Stage::new().await;
    let [picture, notes] =
        ["dot.png", "my notes.txt"].map(|name| stage.path(name).display().to_string());
    fs::write(&picture, PNG).unwrap();
    fs::write(&notes, "Feed the walrus.").unwrap();
    stage.run(&["chat", "--file", &picture, "--file", &notes, "-m", "look"]).await.expect(0, &[]);
    let request = stage.model.received(1).await;
    assert_eq!(request.images(), 1);
    assert!(request.newest().contains("notes.txt"), "{}", request.newest());

    let mut chat = stage.spawn(&["chat"]);
    chat.input(&format!("/attach {picture}\nfirst\nsecond\n")).await;
    chat.end().await.expect(0, &["goes with your next message"]);
    assert!(stage.model.received(2).await.newest().contains("dot.png"));
    assert!(!stage.model.received(3).await.newest().contains("dot.png"));

    stage
        .run(&["chat", "--file", "missing.pdf", "-m", "look"])
        .await
        .expect(1, &["cannot attach missing.pdf"]);
    let mut chat = stage.spawn(&["chat"]);
    chat.input(&format!("/attach\n/attach missing.pdf\n/attach {notes}\n")).await;
    chat.end().await.expect(1, &["name the file", "cannot attach missing.pdf", "were not sent"]);
    assert_eq!(stage.model.requests().len(), 3);
}

#[tokio::test]
async fn a_file_from_the_agent_is_saved_and_replaces_no_other() {
    let stage = Stage::new().await;
    for (content, saved_as) in [("one", "plan.txt"), ("two", "2-plan.txt")] {
        stage.model.script([
            Reply::call("write_file", json!({ "path": "plan.txt", "content": content })),
            Reply::call("message", json!({ "files": ["plan.txt"] })),
        ]);
        stage.run(&["chat", "-m", "send the plan"]).await.expect(0, &["saved as", saved_as]);
        assert_eq!(
            fs::read_to_string(stage.path("data/downloads").join(saved_as)).unwrap(),
            content
        );
    }
}
