//! Tests against stand-in servers: shell scripts on standard streams, and handlers behind HTTP.

mod http;
mod sse;
mod stdio;
mod unusual;

use claw_protocol::{
    Sender,
    tool::{Caller, Toolbox as _},
};
use serde_json::{Value, json};

use super::{Server, ServerSettings, check_name, listing::offered_name};

async fn call(server: &Server, name: &str, arguments: Value) -> Result<String, String> {
    let address = "chat:default:private:200001".parse().unwrap();
    let caller = Caller::new("main".into(), address, Sender::new("200001", "Mei"), ".".into());
    let tools = server.tools().await;
    let tool = tools.iter().find(|tool| tool.spec().name == offered_name("test", name)).unwrap();
    tool.call(arguments, &caller).await.map_err(|error| error.to_string())
}

#[test]
fn offered_names_are_valid_and_distinct() {
    let long = "x".repeat(80);
    let tools = ["a_b", "a.b", "a/b", "时间", "天气", &long, &format!("{long}y")];
    let mut names: Vec<_> = tools.iter().map(|tool| offered_name("time", tool)).collect();
    assert_eq!(names[0], "mcp_time_a_b");
    for name in &names {
        assert!(name.starts_with("mcp_time_") && name.len() <= 64, "{name}");
        assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'), "{name}");
    }
    names.sort();
    names.dedup();
    assert_eq!(names.len(), tools.len());
}

#[test]
fn servers_cannot_share_tool_names() {
    assert!(check_name("git-hub", ["git", "git-hub"]).is_ok());
    assert!(check_name("git_hub", ["git", "git_hub"]).is_err());
    for name in ["", "a.b", &"x".repeat(25)] {
        assert!(check_name(name, []).is_err(), "{name}");
    }
}

#[test]
fn a_setting_that_cannot_work_names_its_key() {
    let url = "http://example.com";
    for (settings, key) in [
        (json!({}), None),
        (json!({ "command": " " }), Some("command")),
        (json!({ "command": "a", "url": url }), Some("url")),
        (json!({ "command": "a", "headers": { "a": "b" } }), Some("headers")),
        (json!({ "command": "a", "env": { "a=b": "c" } }), Some("env")),
        (json!({ "url": "test-key" }), Some("url")),
        (json!({ "url": url, "args": ["a"] }), Some("args")),
        (json!({ "url": url, "headers": { "a": "test-key\n" } }), Some("headers")),
    ] {
        let error =
            serde_json::from_value::<ServerSettings>(settings).unwrap().check().unwrap_err();
        assert!(error.key == key && !error.message.contains("test-key"), "{error:?}");
    }
}
