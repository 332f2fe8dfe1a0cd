//! MCP servers under a running gateway.

use std::{fs::File, io::Read as _, process::Command};

use claw_llm::stand_in::Reply;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use crate::stage::*;

async fn stage() -> Stage {
    let mut stage = Stage::new().await;
    let env = json!({ "GREETING": "test-greeting", "PATH": "/usr/bin:/bin" });
    let server = json!({ "command": "/bin/sh", "args": [MCP_SERVER], "cwd": ".", "env": env });
    stage.config["tools"] = json!({ "mcp_servers": { "test": server } });
    stage.config["channels"]["onebot"]["admins"] = json!([BOB]);
    stage.config["presets"] = json!({ "admin": { "approve": [] } });
    stage.save();
    stage
}

#[tokio::test]
async fn its_tools_follow_the_presets_and_its_secrets_stay_masked() {
    let stage = stage().await;
    let gateway = stage.start().await;
    for (count, user) in [(1, ALICE), (2, BOB)] {
        stage
            .model
            .script([Reply::call("mcp_test_greet", json!({ "who": "Mei" })), Reply::text("ok")]);
        stage.qq.private(user, "greet her");
        settled(&gateway, count).await;
        let request = stage.model.received(2 * count).await;
        assert_eq!(request.tools().contains(&"mcp_test_greet"), user == BOB);
        assert_eq!(request.text().contains("***, Mei"), user == BOB, "{}", request.text());
    }
    gateway.signal("TERM").await;
    let log = gateway.end().await.expect(0, &["ready, with ***", "an MCP server has stopped"]).err;
    assert!(!log.contains("test-greeting"));
}

#[tokio::test]
async fn a_reload_restarts_only_what_changed_and_health_says_what_is_down() {
    let mut stage = stage().await;
    let gateway = stage.start().await;
    gateway.err.says("an MCP server is up").await;
    stage.config["tools"]["mcp_servers"]["gone"] = json!({ "command": "/nonexistent/server" });
    stage.config["presets"]["admin"]["approve"] = json!(["mcp_test_gret", "mcp_test_gre*"]);
    stage.save();
    assert!(gateway.err.says("its MCP server lacks").await.contains("mcp_test_gret"));
    gateway.err.says("an MCP server is down").await;
    gateway.err.says(" reloaded ").await;
    let (status, health) = stage.get("/healthz", Some(API_TOKEN)).await;
    let servers = serde_json::from_str::<Value>(&health).unwrap()["mcp_servers"].take();
    assert_eq!(status, 200);
    assert_eq!(servers["test"]["state"], "up");
    assert!(servers["gone"]["reason"].as_str().unwrap().contains("cannot run"), "{health}");

    stage.config["tools"]["mcp_servers"]["test"]["timeout_s"] = 5.into();
    stage.config["presets"]["admin"]["approve"] = json!([]);
    stage.save();
    gateway.err.nth(2, "an MCP server is up").await;
    gateway.err.nth(2, " reloaded ").await;
    gateway.signal("TERM").await;
    let log = gateway.end().await.err;
    assert_eq!(log.matches("has stopped server=test").count(), 2);
    assert_eq!(log.matches("its MCP server lacks").count(), 1);
}

#[tokio::test]
async fn what_it_started_dies_with_a_killed_gateway() {
    let stage = stage().await;
    let pipe = stage.path("alive");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    stage.model.script([Reply::call("mcp_test_linger", json!({})), Reply::text("ok")]);
    let gateway = stage.start().await;
    stage.qq.private(BOB, "linger");
    assert!(soon(stage.model.received(2)).await.text().contains("lingering"));
    let mut pipe = File::open(pipe).unwrap();
    gateway.kill().await;
    // The server's child holds the other end of the pipe, so the read ends only when that child has died.
    let read = spawn_blocking(move || pipe.read(&mut [0]));
    assert_eq!(soon(read).await.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn a_long_line_of_standard_error_is_logged_in_pieces() {
    let mut stage = stage().await;
    let script = format!("echo {}tail >&2; . \"$0\"", "x".repeat(8 << 10));
    stage.config["tools"]["mcp_servers"]["test"]["args"] = json!(["-c", script, MCP_SERVER]);
    stage.save();
    let gateway = stage.start().await;
    let first = gateway.err.nth(1, "an MCP server says").await;
    assert!(first.contains(&"x".repeat(8 << 10)) && !first.contains("tail"));
    assert!(gateway.err.nth(2, "an MCP server says").await.contains("text=tail"));
}
