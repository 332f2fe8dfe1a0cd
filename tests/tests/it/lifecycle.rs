//! Starting and stopping.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt as _};

use serde_json::json;

use crate::stage::*;

/// Returns a gateway that was told to stop while a turn is running.
async fn stopping_in_mid_turn(stage: &Stage) -> Process {
    stage.model.hold();
    let gateway = stage.start().await;
    stage.qq.private(ALICE, "say last");
    soon(stage.model.received(1)).await;
    gateway.signal("TERM").await;
    gateway.err.says(" stopping ").await;
    gateway
}

#[tokio::test]
async fn sigterm_finishes_the_running_turn() {
    let stage = Stage::new().await;
    let gateway = stopping_in_mid_turn(&stage).await;
    assert_eq!(stage.get("/healthz", None).await, (503, r#"{"status":"stopping"}"#.into()));
    stage.model.release();
    gateway.end().await.expect(0, &["outcome=replied"]);
    assert_eq!(stage.replies(1).await, ["re last"]);
    assert!(!stage.path("data/gateway.json").exists());
}

#[tokio::test]
async fn a_second_signal_or_the_end_of_the_grace_leaves_the_turn_to_the_next_start() {
    for (grace, code) in [(3600, 130), (0, 0)] {
        let mut stage = Stage::new().await;
        stage.config["gateway"]["shutdown_grace_s"] = grace.into();
        stage.save();
        let gateway = stopping_in_mid_turn(&stage).await;
        if grace > 0 {
            gateway.signal("INT").await;
        }
        gateway.end().await.expect(code, &[]);
        stage.model.release();
        let _gateway = stage.start().await;
        assert_eq!(stage.replies(1).await, ["re last"]);
    }
}

#[tokio::test]
async fn a_second_gateway_on_the_folder_is_refused() {
    let stage = Stage::new().await;
    let _first = stage.start().await;
    let folder = stage.path("data");
    stage.run(&["gateway"]).await.expect(1, &["another gateway", folder.to_str().unwrap()]);
    assert_eq!(stage.get("/healthz", None).await.0, 200);
}

#[tokio::test]
async fn a_taken_port_never_half_starts() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for blamed in ["gateway.listen", "onebot:second"] {
        let mut stage = Stage::in_mode(Mode::Forward).await;
        if blamed == "gateway.listen" {
            stage.config["gateway"]["listen"] = json!(address);
        } else {
            let first = stage.config["channels"]["onebot"].take();
            let accounts = json!({ "first": first, "second": { "listen": address } });
            stage.config["channels"]["onebot"] = json!({ "accounts": accounts });
        }
        stage.save();
        let ended = stage.run(&["gateway"]).await.expect(1, &[blamed, &address]);
        assert_eq!(ended.err.lines().count(), 1);
        assert!(stage.qq.actions(0).await.is_empty());
        assert!(!stage.path("data/claw.db").exists());
    }
}

#[tokio::test]
async fn a_wrong_config_starts_nothing() {
    let stage = Stage::new().await;
    stage.write("gateway:\n  data_dir: data\n  token: ${TEST_TOKEN}\n");
    stage.run(&["gateway"]).await.expect(2, &["claw.yaml:3", "TEST_TOKEN"]);
    assert!(!stage.path("data").exists());
}

#[tokio::test]
async fn only_the_owner_can_read_the_data() {
    let stage = Stage::new().await;
    let _gateway = stage.start().await;
    for name in ["data", "data/claw.db", "data/claw.db-wal", "data/gateway.json"] {
        let mode = fs::metadata(stage.path(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{name}");
    }
}
