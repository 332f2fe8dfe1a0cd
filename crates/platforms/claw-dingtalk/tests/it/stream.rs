//! The Stream connection, and the queue of received messages.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_dingtalk::stand_in::StandIn;
use claw_protocol::{
    Event, UserId,
    adapter::{Ack, BadInput, Inbox, LastSeen, Link, Refused},
};
use serde_json::json;

use crate::{
    APP, deliver_and_wait,
    limits::{FRAME_BYTES, WAITING_MESSAGES},
    open, start,
};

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

/// An inbox that refuses every event as full while it holds `None`, and otherwise records their ids.
#[derive(Default)]
struct BusyInbox(Mutex<Option<Vec<String>>>);

#[async_trait]
impl Inbox for BusyInbox {
    fn submit(&self, event: Event) -> Result<Ack, Refused> {
        self.0.lock().unwrap().as_mut().ok_or(Refused::Full)?.push(event.message_id().to_string());
        Ok(Box::pin(async { Ok(()) }))
    }
    fn identify(&self, _: UserId) {}
    fn link(&self, _: Link) {}
    fn bad_input(&self, _: BadInput, _: &str) {}
    async fn recent_chats(&self, _: usize) -> Result<Vec<LastSeen>, Refused> {
        Ok(Vec::new())
    }
}

#[tokio::test]
async fn messages_wait_in_order_for_a_busy_journal_up_to_the_limit() {
    let server = StandIn::start(&[APP]).await.unwrap();
    let inbox = Arc::new(BusyInbox::default());
    let adapter = open(server.settings(APP)).await;
    let adapter_inbox = Arc::clone(&inbox);
    tokio::spawn(async move { adapter.run(adapter_inbox, Box::pin(std::future::pending())).await });
    let mut ids = Vec::new();
    for _ in 0..WAITING_MESSAGES + 2 {
        ids.push(server.deliver(APP, &server.message(APP, false, "hi")).await);
    }
    server.receipt(&server.push(APP, "SYSTEM", "ping", &json!({})).await).await;
    *inbox.0.lock().unwrap() = Some(Vec::new());
    let refused = ids.pop().unwrap();
    server.acknowledged(ids.last().unwrap()).await;
    assert_eq!(*inbox.0.lock().unwrap(), Some(ids));
    assert!(!server.is_acknowledged(&refused));
}
