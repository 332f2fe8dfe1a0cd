//! Tests against the shell script `server.sh`.

use std::{fs, io::Read as _, process::Command};

use claw_protocol::tool::Toolbox as _;
use serde_json::json;
use tempfile::TempDir;

use super::call;
use crate::mcp::{
    Server, ServerSettings, Status,
    listing::{MAX_DESCRIPTION_BYTES, MAX_TOOLS},
    tool::MAX_RESULT_BYTES,
};

fn start(change: impl FnOnce(&mut ServerSettings)) -> (Server, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = ServerSettings::command("sh");
    settings.args = vec!["-c".into(), include_str!("server.sh").into()];
    settings.env.insert("GREETING".into(), "hello".into());
    settings.cwd = Some(folder.path().into());
    change(&mut settings);
    (Server::start("test", settings), folder)
}

#[tokio::test]
async fn every_page_of_tools_is_offered_once_and_can_be_called() {
    let (server, _folder) = start(|_| ());
    let tools = server.tools().await;
    assert_eq!(server.status(), Status::Up { tools: 11 });
    assert!(tools.is_sorted_by_key(|tool| &tool.spec().name));
    let read_only = tools.iter().filter(|tool| tool.is_read_only()).map(|tool| &tool.spec().name);
    assert_eq!(read_only.collect::<Vec<_>>(), ["mcp_test_greet"]);
    assert_eq!(call(&server, "greet", json!({ "who": "Mei" })).await.unwrap(), "hello, Mei");
    assert_eq!(call(&server, "a.b", json!({})).await.unwrap(), "dotted");
    let variables = call(&server, "env", json!({})).await.unwrap();
    assert!(variables.contains("PATH") && !variables.contains("CARGO"), "{variables}");
}

#[tokio::test]
async fn unusual_answers_are_described_and_leave_the_server_usable() {
    let (server, _folder) = start(|_| ());
    let call_without_arguments = async |name| call(&server, name, json!({})).await;
    assert_eq!(call_without_arguments("fail").await.unwrap_err(), "no such city");
    assert!(
        call_without_arguments("greet2")
            .await
            .unwrap_err()
            .contains("refused the call: unknown tool")
    );
    assert!(call(&server, "greet", json!([])).await.unwrap_err().contains("bad arguments"));
    assert!(call_without_arguments("huge").await.unwrap_err().contains("more than 8388608 bytes"));
    let long = call_without_arguments("long").await.unwrap();
    assert!(long.len() < MAX_RESULT_BYTES + 64 && long.ends_with("of 100000 bytes are shown]"));
    assert_eq!(call_without_arguments("picture").await.unwrap(), "[an image]\n{\"width\":1}");
}

#[tokio::test]
async fn tools_past_the_limit_are_left_out() {
    let more: Vec<_> = (0..MAX_TOOLS).map(|number| format!("t{number}")).collect();
    let (server, _folder) = start(|settings| {
        settings.env.insert("MORE".into(), more.join(" ").into());
    });
    // One of those within the limit is listed twice.
    assert_eq!(server.tools().await.len(), MAX_TOOLS - 1);
}

#[tokio::test]
async fn a_late_call_is_cancelled_and_a_changed_list_is_followed() {
    let (server, _folder) = start(|_| ());
    server.tools().await;
    tokio::time::pause();
    let error = call(&server, "hang", json!({})).await.unwrap_err();
    tokio::time::resume();
    assert!(error.contains("within 60 s; the call may have taken effect"), "{error}");
    // The script adds a tool when it hears of a cancellation.
    server.until(|status| *status == Status::Up { tools: 12 }).await;
}

#[tokio::test]
async fn a_server_that_dies_fails_its_call_once_and_comes_back() {
    let (server, folder) = start(|_| ());
    assert!(call(&server, "die", json!({})).await.unwrap_err().contains("went away"));
    server
        .until(|status| matches!(status, Status::Down { reason } if reason.contains("status: 3")))
        .await;
    assert!(call(&server, "a.b", json!({})).await.unwrap_err().contains("nothing was run"));
    server.until(|status| matches!(status, Status::Up { .. })).await;
    assert_eq!(call(&server, "a.b", json!({})).await.unwrap(), "dotted");
    let requests = fs::read_to_string(folder.path().join("requests")).unwrap();
    assert_eq!(requests.matches("\"die\"").count(), 1);
}

#[tokio::test]
async fn a_missing_program_is_down_with_its_reason() {
    let server = Server::start("test", ServerSettings::command("/nonexistent/server"));
    assert!(server.tools().await.is_empty());
    assert!(matches!(server.status(), Status::Down { reason } if reason.contains("cannot run")));
}

#[tokio::test]
async fn stopping_ends_a_stubborn_server_and_its_children() {
    let (server, folder) = start(|_| ());
    let pipe = folder.path().join("alive");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    call(&server, "linger", json!({})).await.unwrap();
    let mut pipe = fs::File::open(pipe).unwrap();
    server.stop().await;
    assert_eq!(pipe.read(&mut [0]).unwrap(), 0);
    assert!(call(&server, "a.b", json!({})).await.unwrap_err().contains("not running"));
}

#[tokio::test]
async fn a_long_description_is_cut_and_a_large_schema_is_left_out() {
    let (server, _folder) = start(|settings| {
        settings.env.insert("LARGE".into(), "yes".into());
    });
    let tools = server.tools().await;
    let find = |name| tools.iter().map(|tool| tool.spec()).find(|spec| spec.name == name);
    let mark = format!("[cut: {MAX_DESCRIPTION_BYTES} of 5000 bytes are shown]");
    assert!(find("mcp_test_wordy").unwrap().description.ends_with(&mark));
    assert!(find("mcp_test_bulky").is_none());
    assert!(
        server.warnings().iter().any(|warning| warning.starts_with("mcp_test_bulky is left out"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_answers_the_handshake_is_down_after_a_minute() {
    let began = tokio::time::Instant::now();
    let (server, _folder) =
        start(|settings| settings.args[1] = "while read -r _; do :; done".into());
    let reason = "it did not answer within 60 s".into();
    assert_eq!(server.started().await, Status::Down { reason });
    assert_eq!(began.elapsed().as_secs(), 60);
}
