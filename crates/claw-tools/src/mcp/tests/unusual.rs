//! Tests against servers that are slow, old, without tools, or wrong in one entry of their list.

use std::{fs, time::Duration};

use claw_protocol::tool::Toolbox as _;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::call;
use crate::mcp::{Server, ServerSettings, Status};

/// Starts a shell script that matches each request against the shell `cases`, and refuses any other method.
fn start(cases: &str) -> (Server, TempDir) {
    let script = format!(
        r#"answer() {{ printf '{{"jsonrpc":"2.0","id":%s,%s}}\n' "$id" "$1"; }}
        while read -r line; do
          printf '%s\n' "$line" >>requests
          id=${{line#*\"id\":}} id=${{id%%,*}}
          case $line in
            *'"notifications/'*) ;;
            {cases}
            *) answer '"error":{{"code":-32601,"message":"unknown method"}}' ;;
          esac
        done"#
    );
    let folder = tempfile::tempdir().unwrap();
    let mut settings = ServerSettings::command("sh");
    settings.args = vec!["-c".into(), script];
    settings.cwd = Some(folder.path().into());
    (Server::start("test", settings), folder)
}

/// Returns the shell case that answers `method` with `result`.
fn case_for(method: &str, result: Value) -> String {
    format!("*'\"{method}\"'*) answer '\"result\":{result}' ;;\n")
}

fn initialize(capabilities: Value) -> String {
    let result = json!({
        "protocolVersion": "2025-06-18", "capabilities": capabilities,
        "serverInfo": { "name": "test", "version": "1" }, "instructions": "Search first.",
    });
    case_for("initialize", result)
}

fn one_tool() -> String {
    case_for("tools/list", json!({ "tools": [{ "name": "search", "inputSchema": {} }] }))
}

#[tokio::test]
async fn a_slow_server_that_refuses_initialize_is_asked_again_without_a_restart() {
    let discovered = json!({
        "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} },
        "ttlMs": 0, "cacheScope": "private", "instructions": "Search first.",
    });
    // It answers nothing until the client has given up on `server/discover`, and then answers both requests.
    let cases = format!(
        r#"*'"server/discover"'*) [ "$awake" ] && answer '"result":{discovered}'; probe=$id ;;
        *'"initialize"'*) awake=yes; (id=$probe; answer '"result":{discovered}')
          answer '"error":{{"code":-32022,"message":"not accepted","data":{{"supported":["2026-07-28"]}}}}' ;;
        {}"#,
        one_tool()
    );
    let (server, folder) = start(&cases);
    while !folder.path().join("requests").exists() {
        tokio::task::yield_now().await;
    }
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(13)).await;
    tokio::time::resume();
    assert_eq!(server.started().await, Status::Up { tools: 1 });
    assert_eq!(server.instructions().unwrap().text, "Search first.");
}

#[tokio::test]
async fn an_old_server_that_exits_on_an_unknown_request_is_started_again_without_it() {
    let cases =
        format!("*discover*) exit 1 ;;\n{}{}", initialize(json!({ "tools": {} })), one_tool());
    let (server, _folder) = start(&cases);
    assert_eq!(server.started().await, Status::Up { tools: 1 });
    let instructions = server.instructions().unwrap();
    assert!(instructions.source.contains("mcp_test_*") && instructions.text == "Search first.");
}

#[tokio::test]
async fn a_server_is_up_whether_or_not_it_declares_or_has_tools() {
    for (cases, tools) in [
        (initialize(json!({ "prompts": {} })), 0),
        (initialize(json!({ "tools": {} })), 0),
        (initialize(json!({})) + &case_for("tools/list", json!({})), 0),
        (initialize(json!({})) + &one_tool(), 1),
    ] {
        let (server, _folder) = start(&cases);
        assert_eq!(server.started().await, Status::Up { tools }, "{cases}");
    }
}

#[tokio::test]
async fn a_wrong_entry_costs_only_itself_and_an_odd_argument_is_renamed() {
    let odd = json!({ "properties": { "$filter": { "type": "string" } }, "required": ["$filter"] });
    let tools = json!([
        { "name": "bare", "description": 7, "annotations": [] },
        { "name": "bare" },
        { "name": "broken", "inputSchema": "none" },
        null,
        { "name": "search", "inputSchema": odd },
    ]);
    let cases = [
        initialize(json!({ "tools": {} })),
        case_for("tools/list", json!({ "tools": tools, "resultType": "complete" })),
        case_for("tools/call", json!({ "content": [] })),
    ];
    let (server, folder) = start(&cases.concat());
    assert_eq!(server.started().await, Status::Up { tools: 2 });
    assert_eq!(server.tool_names(), ["mcp_test_bare", "mcp_test_search"]);
    let expected = [
        "a second tool named mcp_test_bare is left out",
        "mcp_test_broken is left out: its `inputSchema` is not an object",
        "tool number 4 is left out: it has no name",
    ];
    assert_eq!(server.warnings(), expected);

    let schema: Value =
        serde_json::from_str(server.tools().await[1].spec().parameters.get()).unwrap();
    let offered = schema["required"][0].as_str().unwrap();
    assert!(offered.starts_with("_filter_") && schema["properties"][offered]["type"] == "string");
    call(&server, "search", json!({ offered: "tea" })).await.unwrap();
    let requests = fs::read_to_string(folder.path().join("requests")).unwrap();
    assert!(requests.contains(r#""arguments":{"$filter":"tea"}"#), "{requests}");
}
