//! The Stream connection.

use std::time::Duration;

use claw_protocol::adapter::BadInput;
use serde_json::json;

use crate::{APP, deliver_and_wait, limits::FRAME_BYTES, start};

#[tokio::test]
async fn a_disconnect_frame_opens_a_new_connection_while_the_old_one_is_still_read() {
    let (server, _, inbox) = start().await;
    let last = server.message(APP, false, "on the old socket");
    let disconnect =
        json!({ "type": "SYSTEM", "headers": { "topic": "disconnect" }, "data": "{}" });
    server.push_raw(APP, disconnect.to_string()).await;
    deliver_and_wait(&server, last).await;
    let open = tokio::time::timeout(Duration::from_secs(9), server.connections(2)).await;
    assert_eq!(open, Ok(2));
    deliver_and_wait(&server, server.message(APP, false, "on the new socket")).await;
    assert_eq!(inbox.events().len(), 2);
}

#[tokio::test]
async fn a_ping_is_echoed_after_an_oversized_frame() {
    let (server, _, inbox) = start().await;
    server.push_raw(APP, " ".repeat(FRAME_BYTES + 1)).await;
    let ping = json!({ "opaque": "o1" });
    assert_eq!(server.receipt(&server.push(APP, "SYSTEM", "ping", &ping).await).await, ping);
    assert_eq!(inbox.bad_input().await, BadInput::Oversized);
}
