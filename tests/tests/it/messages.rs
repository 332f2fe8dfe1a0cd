//! From QQ to the model and back.

use claw_llm::stand_in::{KEY, Reply};

use crate::stage::*;

#[tokio::test]
async fn both_onebot_modes_answer() {
    for mode in MODES {
        let stage = Stage::in_mode(mode).await;
        let gateway = stage.start().await;
        let id = stage.qq.private(ALICE, "say 你好");
        assert_eq!(stage.replies(1).await, ["re 你好"]);
        settled(&gateway, 1).await;
        let record = stage.why(id).await;
        assert_eq!(record["outcome"], "replied");
        assert_eq!(record["session"], "main:onebot:default:private:200002");
    }
}

#[tokio::test]
async fn an_html_404_is_one_short_notice_and_in_neither_chat_nor_history() {
    let stage = Stage::new().await;
    let page = Reply::raw(404, ["<html><body><h1>Lost page</h1></body></html>"]);
    stage.model.script([page.header("content-type", "text/html")]);
    let gateway = stage.start().await;
    let id = stage.qq.private(ALICE, "say one");
    assert!(settled(&gateway, 1).await.contains("outcome=failed reason=model_error"));
    stage.qq.private(ALICE, "say two");

    let replies = stage.replies(2).await;
    let request = stage.why(id).await["request_id"].take();
    assert!(
        replies[0].len() < 120 && replies[0].contains(request.as_str().unwrap()),
        "{replies:?}"
    );
    assert_eq!(replies[1..], ["re two"]);
    for text in [&replies[0], &stage.model.received(2).await.text()] {
        assert!(!text.contains("<html") && !text.contains("Lost page"), "{text}");
    }
}

#[tokio::test]
async fn secrets_reach_no_log_chat_or_record() {
    let mut stage = Stage::new().await;
    stage.config["gateway"]["log_level"] = "trace".into();
    stage.save();
    let secrets = [KEY, API_TOKEN, QQ_TOKEN];
    stage.model.script([Reply::error(401, "invalid_api_key", format!("unknown: {secrets:?}"))]);
    let gateway = stage.start().await;
    let id = stage.qq.private(ALICE, "hello");
    settled(&gateway, 1).await;
    let outputs = [
        stage.replies(1).await.concat(),
        stage.why(id).await.to_string(),
        stage.run(&["check", "--print"]).await.expect(0, &["***"]).out,
        stage.get("/healthz", Some(API_TOKEN)).await.1,
        stage.get("/metrics", Some(API_TOKEN)).await.1,
    ];
    gateway.signal("TERM").await;
    let log = gateway.end().await.expect(0, &["unknown: "]).err;
    for text in outputs.iter().chain([&log]) {
        assert!(secrets.iter().all(|secret| !text.contains(secret)), "{text}");
    }
}
