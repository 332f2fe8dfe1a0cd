//! The Gateway's socket. Discord reports what is wrong through its close code.
//!
//! claw never sends a close frame, because the usual code, 1000, would end the session.

use bytes::Bytes;
use claw_adapter::Disconnect;
use claw_transport::{
    TransportError,
    http::Http,
    ws::{self, Closed, Incoming, SocketOptions},
};
use serde_json::{Value, json};

use super::{Gateway, needs_operator};
use crate::{api::BAD_TOKEN, limits::MAX_FRAME};

pub(super) struct Socket(ws::Socket);

impl Socket {
    pub(super) async fn connect(http: &Http, url: &str) -> Result<Self, TransportError> {
        let mut url = ws::parse_url(url)?;
        url.set_query(Some("v=10&encoding=json"));
        let options = SocketOptions::with_sizes(MAX_FRAME, MAX_FRAME);
        ws::connect(http, url.as_str(), &[], options).await.map(Self)
    }

    /// Queues a frame, which is written during the next [`recv`](Self::recv).
    pub(super) fn send(&self, op: u8, data: Value) -> Result<(), Disconnect> {
        let queued = self.0.sender().text(json!({ "op": op, "d": data }).to_string());
        queued.map_err(|error| Disconnect::new(format!("Discord cannot be written to: {error}")))
    }

    /// Waits for the next frame. It is safe to cancel.
    pub(super) async fn recv(&mut self, gateway: &Gateway<'_>) -> Result<Bytes, Disconnect> {
        // A replay brings many frames at once, and the intake runs in the same task as their reader.
        tokio::task::coop::consume_budget().await;
        match (self.0.recv().await, self.0.close_code()) {
            (Ok(Incoming::Message(bytes)), _) => Ok(bytes),
            // A resume would bring the same frame again.
            (Ok(Incoming::Oversized(_)) | Err(Closed::Oversized(_)), _) => {
                Err(gateway.end_session(format!("a frame was over the limit of {MAX_FRAME} bytes")))
            }
            (Err(_), Some(code)) => Err(from_close_code(gateway, code)),
            (Err(why), None) => {
                Err(Disconnect::new(format!("the connection to Discord ended: {why}")))
            }
        }
    }
}

fn from_close_code(gateway: &Gateway<'_>, code: u16) -> Disconnect {
    let why = format!("Discord closed the connection with code {code}");
    match code {
        4003 | 4007 | 4009 => gateway.end_session(why),
        4004 => needs_operator(BAD_TOKEN),
        4010 | 4011 => needs_operator(&format!(
            "{why}: claw runs one shard, so use a bot that is in fewer than 2,500 servers"
        )),
        4012 | 4013 => needs_operator(&format!(
            "{why}: it no longer takes this version of the Gateway, so upgrade claw"
        )),
        4014 => needs_operator(&format!(
            "{why}: switch on Message Content Intent on the Bot page of the Developer Portal, or set `message_content: false`"
        )),
        _ => Disconnect::new(why),
    }
}
