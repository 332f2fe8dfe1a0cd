//! Editing the config of a running gateway.

use std::{fs, net::TcpListener};

use serde_json::json;

use crate::stage::*;

#[tokio::test]
async fn tokens_rotate_without_a_restart() {
    let mut stage = Stage::new().await;
    let gateway = stage.start().await;
    stage.config["gateway"]["token"] = "test-new-api-token".into();
    stage.config["channels"]["onebot"]["access_token"] = "test-new-qq-token".into();
    stage.save();
    gateway.err.says(" reloaded ").await;

    assert_eq!(stage.get("/metrics", Some(API_TOKEN)).await.0, 401);
    assert_eq!(stage.get("/metrics", Some("test-new-api-token")).await.0, 200);
    assert_eq!(stage.endpoint().token.expose(), "test-new-api-token");
    soon(stage.qq.connections(0)).await;
    stage.qq.dial(&format!("ws://{}/ws", stage.reverse_address), Some("test-new-qq-token"));
    soon(stage.qq.connections(1)).await;
    stage.qq.private(ALICE, "say rotated");
    assert_eq!(stage.replies(1).await, ["re rotated"]);
}

#[tokio::test]
async fn a_change_of_policy_keeps_the_connection() {
    let mut stage = Stage::new().await;
    let gateway = stage.start().await;
    stage.qq.group(GROUP, ALICE, "say one");
    assert!(settled(&gateway, 1).await.contains("not_mentioned"));
    stage.config["channels"]["onebot"]["group_policy"] = "open".into();
    stage.save();
    gateway.err.says(" reloaded ").await;
    stage.qq.group(GROUP, ALICE, "say two");
    assert_eq!(stage.replies(1).await, ["re two"]);
    gateway.signal("TERM").await;
    assert_eq!(gateway.end().await.err.matches("connected account=onebot").count(), 1);
}

#[tokio::test]
async fn a_broken_empty_or_missing_file_leaves_the_running_config() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    stage.write("gateway:\n  lisen: 127.0.0.1:0\n");
    gateway.err.says("claw.yaml:2").await;
    assert!(stage.get("/healthz", Some(API_TOKEN)).await.1.contains("lisen"));
    stage.write("");
    gateway.err.nth(2, "was not applied").await;
    fs::remove_file(stage.path("claw.yaml")).unwrap();
    gateway.err.nth(3, "was not applied").await;

    stage.qq.private(ALICE, "say still");
    assert_eq!(stage.replies(1).await, ["re still"]);
    assert_eq!(stage.get("/healthz", None).await.0, 200);
    let (_, metrics) = stage.get("/metrics", Some(API_TOKEN)).await;
    assert!(metrics.contains("claw_config_reloads_total{result=\"failed\"} 3"), "{metrics}");
    assert!(metrics.contains("claw_config_current 0"));

    stage.save();
    gateway.err.says("the running config again").await;
    assert!(stage.get("/metrics", Some(API_TOKEN)).await.1.contains("claw_config_current 1"));
}

#[tokio::test]
async fn an_edit_with_a_taken_port_changes_nothing() {
    let mut stage = Stage::new().await;
    let gateway = stage.start().await;
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    stage.config["channels"]["onebot"]["listen"] = json!(taken.local_addr().unwrap());
    stage.config["gateway"]["token"] = "test-new-api-token".into();
    stage.save();
    gateway.err.says("was not applied").await;
    assert_eq!(stage.get("/metrics", Some(API_TOKEN)).await.0, 200);
    stage.qq.private(ALICE, "say still");
    assert_eq!(stage.replies(1).await, ["re still"]);
}

#[tokio::test]
async fn keys_that_need_a_restart_say_so_and_move_nothing() {
    let mut stage = Stage::new().await;
    let gateway = stage.start().await;
    stage.config["gateway"]["data_dir"] = "elsewhere".into();
    stage.config["gateway"]["listen"] = json!(stage.reverse_address);
    stage.save();
    for key in ["gateway.data_dir", "gateway.listen"] {
        assert!(gateway.err.says(key).await.contains("restart"));
    }
    stage.qq.private(ALICE, "say still");
    assert_eq!(stage.replies(1).await, ["re still"]);
    assert!(!stage.path("elsewhere").exists());
}
