//! `check`, `schema`, `why` and `resend`.

use claw_llm::stand_in::Reply;
use claw_onebot::stand_in::Fate;
use serde_json::json;

use crate::stage::*;

#[tokio::test]
async fn check_names_the_line_and_suggests_a_fix() {
    let stage = Stage::new().await;
    stage.run(&["check"]).await.expect(0, &["is valid", "onebot:default"]);
    stage.write("channels:\n  onebot:\n    group_polcy: name\n");
    stage.run(&["check"]).await.expect(2, &["claw.yaml:3", "group_polcy", "group_policy"]);
    stage.write("gateway:\n  token: ${TEST_TOKEN}\n");
    stage.run(&["check"]).await.expect(2, &["TEST_TOKEN"]);
    stage.run(&["check", "--keys-only"]).await.expect(0, &[]);
    let missing = stage.path("missing.yaml");
    stage.run(&["check", "--config", missing.to_str().unwrap()]).await.expect(2, &["missing.yaml"]);
}

#[tokio::test]
async fn a_closed_pipe_causes_no_panic() {
    let stage = Stage::new().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut schema = stage.command(&["schema"]);
    let child = schema.stdout(writer).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let output = soon(child.wait_with_output()).await.unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)) && output.stderr.is_empty(), "{output:?}");
}

#[tokio::test]
async fn why_needs_no_gateway_and_no_secrets_and_escapes_control_characters() {
    let mut stage = Stage::new().await;
    stage.run(&["why", "1"]).await.expect(1, &["no gateway has run"]);
    assert!(!stage.path("data").exists());

    let gateway = stage.start().await;
    let text = "\u{1b}[2J\u{9b}\nforged line";
    stage.qq.message(json!({ "user_id": ALICE, "message_id": -77, "message": text }));
    settled(&gateway, 1).await;
    gateway.kill().await;
    stage.config["gateway"]["token"] = "${TEST_TOKEN}".into();
    stage.save();

    let words =
        ["message -77: replied", "UTC+09:00", "routed to main", "part 1/1 sent", r"\nforged"];
    let timeline = stage.run(&["why", "-77"]).await.expect(0, &words).out;
    let json = stage.run(&["why", "-77", "--json"]).await.out;
    assert!(!(timeline + &json).contains(['\u{1b}', '\u{9b}']));
    let record = stage.why(-77).await;
    assert_eq!(record["text"], text);
    assert_eq!(stage.why(record["request_id"].as_str().unwrap()).await, record);
    stage.run(&["why", "78"]).await.expect(1, &["no message or request `78`"]);
}

#[tokio::test]
async fn resend_sends_what_was_lost_with_or_without_a_running_gateway() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    for (count, user) in [(1, ALICE), (2, BOB)] {
        stage.qq.next_sends([Fate::Posted, Fate::Refused]);
        let answer = format!("\"first\"\n\"for {user}\"");
        stage.model.script([Reply::text(answer)]);
        stage.qq.message(json!({ "user_id": user, "message_id": 7, "message": "hello" }));
        assert!(settled(&gateway, count).await.contains("outcome=partial"));
    }
    let request = stage.why(7).await["request_id"].take();
    let request = request.as_str().unwrap();
    stage.run(&["resend", "7"]).await.expect(1, &["several", request]);

    stage.run(&["resend", request]).await.expect(0, &["queued 1 part", "; a gateway is running"]);
    assert!(settled(&gateway, 3).await.contains("outcome=replied"));
    gateway.kill().await;
    stage.run(&["resend", "7"]).await.expect(0, &["no gateway is running"]);
    let gateway = stage.start().await;
    settled(&gateway, 1).await;
    assert_eq!(stage.replies(4).await, ["first", "first", "for 200002", "for 200003"]);
    stage.run(&["resend", "7"]).await.expect(1, &["no part"]);
}
