//! Tests against a server of the HTTP+SSE transport. It answers a `POST` to its stream with 404 as Express does.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header::CONTENT_TYPE},
    response::{IntoResponse as _, Response},
    routing::{get, post},
};
use futures::stream;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};

use super::call;
use crate::mcp::{Server, ServerSettings, Status};

struct StandIn {
    endpoint: String,
    events: Mutex<Option<mpsc::Sender<String>>>,
}

fn is_authorized(headers: &HeaderMap) -> bool {
    headers.get("authorization").is_some_and(|key| key == "Bearer test-key")
}

async fn stream(stand_in: State<Arc<StandIn>>, headers: HeaderMap) -> Response {
    if !is_authorized(&headers) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let (sender, mut receiver) = mpsc::channel(16);
    let greeting = format!(": ping\r\n\r\nevent: endpoint\r\ndata: {}\r\n\r\n", stand_in.endpoint);
    sender.try_send(greeting).unwrap();
    *stand_in.events.lock().unwrap() = Some(sender);
    let events = stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|event| event.map(Ok::<_, Infallible>))
    });
    ([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(events)).into_response()
}

async fn message(
    stand_in: State<Arc<StandIn>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> StatusCode {
    if !is_authorized(&headers)
        || uri.query() != Some("session=one")
        || headers[CONTENT_TYPE] != "application/json"
    {
        return StatusCode::BAD_REQUEST;
    }
    let request: Value = serde_json::from_str(&body).unwrap();
    let result = match request["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": "2024-11-05", "capabilities": { "tools": {} },
            "serverInfo": { "name": "test", "version": "1" },
        }),
        "tools/list" => {
            json!({ "tools": [{ "name": "echo", "inputSchema": { "type": "object" } }] })
        }
        "tools/call" => {
            json!({ "content": [{ "type": "text", "text": request["params"]["arguments"]["text"] }] })
        }
        "notifications/initialized" => return StatusCode::ACCEPTED,
        _ => return StatusCode::BAD_REQUEST,
    };
    let answer = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
    let events = stand_in.events.lock().unwrap().clone().unwrap();
    events.try_send(format!("data: nonsense\n\nevent: message\ndata: {answer}\n\n")).unwrap();
    StatusCode::ACCEPTED
}

async fn start(endpoint: impl FnOnce(u16) -> String) -> (Server, Arc<StandIn>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let stand_in =
        Arc::new(StandIn { endpoint: endpoint(address.port()), events: Mutex::default() });
    let routes = Router::new()
        .route("/sse", get(stream).post(async || StatusCode::NOT_FOUND))
        .route("/message", post(message));
    tokio::spawn(axum::serve(listener, routes.with_state(Arc::clone(&stand_in))).into_future());
    let mut settings = ServerSettings::url(format!("http://{address}/sse"));
    settings.headers.insert("Authorization".into(), "Bearer test-key".into());
    (Server::start("test", settings), stand_in)
}

#[tokio::test]
async fn the_transport_is_detected_and_reopened_after_its_stream_ends() {
    let (server, stand_in) = start(|_| "/message?session=one".into()).await;
    assert_eq!(server.started().await, Status::Up { tools: 1 });
    assert_eq!(call(&server, "echo", json!({ "text": "hi" })).await.unwrap(), "hi");
    stand_in.events.lock().unwrap().take();
    server.until(|status| matches!(status, Status::Down { .. })).await;
    server.until(|status| matches!(status, Status::Up { .. })).await;
    assert_eq!(call(&server, "echo", json!({ "text": "again" })).await.unwrap(), "again");
}

#[tokio::test]
async fn an_endpoint_on_another_origin_is_refused() {
    let (server, _) = start(|port| format!("http://localhost:{port}/message?session=one")).await;
    let status = server.started().await;
    assert!(matches!(&status, Status::Down { reason } if reason.contains("another")), "{status:?}");
}
