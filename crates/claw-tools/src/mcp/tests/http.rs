//! Tests against a server of the streamable HTTP transport.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse as _, Response},
    routing::post,
};
use claw_protocol::tool::Toolbox as _;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};

use super::call;
use crate::mcp::{Server, ServerSettings, Status};

async fn answer(broken: State<Arc<AtomicBool>>, headers: HeaderMap, body: String) -> Response {
    if headers.get("authorization").is_none_or(|key| key != "Bearer test-key") {
        return StatusCode::UNAUTHORIZED.into_response();
    } else if broken.load(Relaxed) {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    let request: Value = serde_json::from_str(&body).unwrap();
    let has_session = headers.get("mcp-session-id").is_some_and(|id| id == "one");
    let result = match request["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": "2025-06-18", "capabilities": { "tools": {} },
            "serverInfo": { "name": "test", "version": "1" },
        }),
        _ if !has_session => return StatusCode::BAD_REQUEST.into_response(),
        "tools/list" => {
            json!({ "tools": [{ "name": "echo", "inputSchema": { "type": "object" } }] })
        }
        "tools/call" => {
            json!({ "content": [{ "type": "text", "text": request["params"]["arguments"]["text"] }] })
        }
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    let message = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
    let headers = [(CONTENT_TYPE.as_str(), "text/event-stream"), ("mcp-session-id", "one")];
    (headers, format!("data: {message}\n\n")).into_response()
}

/// Returns a server, and a flag that makes its HTTP handler answer 502.
async fn start(key: &str) -> (Server, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let broken = Arc::default();
    let mut settings =
        ServerSettings::url(format!("http://{}/mcp", listener.local_addr().unwrap()));
    settings.headers.insert("Authorization".into(), format!("Bearer {key}").into());
    let routes = Router::new().route("/mcp", post(answer)).with_state(Arc::clone(&broken));
    tokio::spawn(axum::serve(listener, routes).into_future());
    (Server::start("test", settings), broken)
}

#[tokio::test]
async fn a_server_that_breaks_is_down_until_it_answers_again() {
    let (server, broken) = start("test-key").await;
    let echo = async || call(&server, "echo", json!({ "text": "hi" })).await;
    assert_eq!(echo().await.unwrap(), "hi");
    broken.store(true, Relaxed);
    let error = echo().await.unwrap_err();
    assert!(error.contains("502"), "{error}");
    server.until(|status| matches!(status, Status::Down { .. })).await;
    broken.store(false, Relaxed);
    server.until(|status| matches!(status, Status::Up { .. })).await;
    assert_eq!(echo().await.unwrap(), "hi");
}

#[tokio::test]
async fn a_closed_port_is_reported_without_the_url() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/mcp?key=test-key", socket.local_addr().unwrap());
    let server = Server::start("test", ServerSettings::url(url));
    let status = format!("{:?}", server.until(|status| *status != Status::Starting).await);
    assert!(status.contains("refused") && !status.contains("test-key"), "{status}");
}

#[tokio::test]
async fn a_refused_key_is_reported_without_the_key() {
    let (server, _) = start("test-wrong").await;
    assert!(server.tools().await.is_empty());
    let Status::Down { reason } = server.status() else { panic!("{:?}", server.status()) };
    assert!(reason.contains("401") && !reason.contains("test-wrong"), "{reason}");
}
