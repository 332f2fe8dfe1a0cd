//! What happens past each limit.

use std::future::pending;

use axum::{Router, routing::post};
use claw_dingtalk::stand_in::GROUP;
use claw_protocol::{Chat, adapter::Link};
use claw_testkit::conformance;
use serde_json::json;
use tokio::{net::TcpListener, time};

use crate::{
    APP, deliver_and_wait,
    limits::{CALL_TIMEOUT, FRAME_BYTES, TRANSFER_TIMEOUT},
    open, start,
};

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let open_at = async |url: &str| {
        open(json!({ "client_id": APP, "client_secret": "test-key", "api_base": url })).await
    };
    conformance::calls(open_at, &Chat::group(GROUP), CALL_TIMEOUT, FRAME_BYTES as u64).await;
}

#[tokio::test]
async fn a_transfer_is_bounded_in_time() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer =
        json!({ "accessToken": "test-token", "downloadUrl": format!("{url}/file") }).to_string();
    let api = Router::new()
        .route("/v1.0/oauth2/accessToken", post(answer.clone()))
        .route("/v1.0/robot/messageFiles/download", post(answer))
        .fallback(async || {
            time::pause();
            pending::<()>().await;
        });
    tokio::spawn(axum::serve(listener, api).into_future());
    let keys =
        json!({ "client_id": APP, "client_secret": "test-key", "api_base": url, "oapi_base": url });
    let adapter = open(keys).await;
    conformance::transfers(&*adapter, &Chat::group(GROUP), "code", TRANSFER_TIMEOUT).await;
}

#[tokio::test]
async fn a_far_too_large_frame_costs_the_connection() {
    let (server, _, inbox) = start().await;
    server.push_raw(APP, " ".repeat(4 * FRAME_BYTES + 1)).await;
    inbox
        .link(|link| matches!(link, Link::Down(why) if why.contains("limit of 4194304 bytes")))
        .await;
    server.connections(2).await;
    deliver_and_wait(&server, server.message(APP, false, "next")).await;
    assert_eq!(inbox.events().len(), 1);
}
