//! Health, metrics and the token.

use serde_json::Value;

use crate::stage::*;

#[tokio::test]
async fn health_is_open_to_all_and_its_details_are_not() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    assert_eq!(stage.get("/healthz", None).await, (200, r#"{"status":"ok"}"#.into()));
    stage.qq.hang_up().await;
    gateway.err.says("a connection ended").await;
    let degraded = (503, r#"{"status":"degraded"}"#.into());
    assert_eq!(stage.get("/healthz", Some("wrong")).await, degraded);
    let details = stage.get("/healthz", Some(API_TOKEN)).await.1;
    let details: Value = serde_json::from_str(&details).unwrap();
    assert_eq!(details["accounts"]["onebot:default"]["state"], "down");
}

#[tokio::test]
async fn the_rest_needs_a_token_even_if_none_is_configured() {
    let mut stage = Stage::new().await;
    stage.config["gateway"].as_object_mut().unwrap().remove("token");
    stage.save();
    let _gateway = stage.start().await;
    let token = stage.endpoint().token;
    for (path, status) in [("/metrics", 200), ("/api/why/1", 404), ("/other", 404)] {
        assert_eq!(stage.get(path, Some(token.expose())).await.0, status, "{path}");
    }
    for path in ["/metrics", "/api/why/1", "/api/terminal", "/other"] {
        for wrong in [None, Some(""), Some(API_TOKEN)] {
            assert_eq!(stage.get(path, wrong).await.0, 401, "{path}");
        }
    }
}

#[tokio::test]
async fn metrics_and_the_api_tell_what_happened() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    stage.qq.raw("{not json");
    stage.qq.group(GROUP, BOB, "lunch?");
    let id = stage.qq.private(ALICE, "hello");
    settled(&gateway, 2).await;

    let (_, metrics) = stage.get("/metrics", Some(API_TOKEN)).await;
    for line in [
        r#"claw_outcomes_total{outcome="replied",reason=""} 1"#,
        r#"claw_outcomes_total{outcome="ignored",reason="not_mentioned"} 1"#,
        r#"claw_model_calls_total{agent="main",model="test/model",result="ok"} 1"#,
        r#"claw_bad_input_total{account="onebot:default",kind="malformed"} 1"#,
        r#"claw_connected{account="onebot:default"} 1"#,
        "claw_reply_seconds_count 1",
        "claw_pending 0",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
    assert!(
        metrics.contains(r#"claw_model_tokens_total{agent="main",model="test/model",kind="in"#)
    );
    let (_, records) = stage.get(&format!("/api/why/{id}"), Some(API_TOKEN)).await;
    assert_eq!(serde_json::from_str::<Value>(&records).unwrap()[0], stage.why(id).await);
}
