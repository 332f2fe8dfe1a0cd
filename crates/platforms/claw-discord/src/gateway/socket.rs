//! A WebSocket that reports close codes, which is how Discord says what is wrong.
//!
//! It never sends a close frame: the usual code, 1000, would end the session.

use claw_transport::{
    TransportError,
    http::{Http, Method, StatusCode},
    reqwest::Upgraded,
    ws::{HANDSHAKE_TIMEOUT, parse_url},
};
use futures::{SinkExt as _, StreamExt as _};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Bytes, Message,
        handshake::{client::generate_key, derive_accept_key},
        protocol::{Role, WebSocketConfig},
    },
};

use super::End;
use crate::{
    api::BAD_TOKEN,
    limits::{CALL_TIMEOUT, MAX_FRAME},
};

pub(super) struct Socket(WebSocketStream<Upgraded>);

impl Socket {
    pub(super) async fn dial(http: &Http, url: &str) -> Result<Self, TransportError> {
        let (mut url, key) = (parse_url(url)?, generate_key());
        url.set_query(Some("v=10&encoding=json"));
        let request = http
            .request(Method::GET, &url.as_str().replacen("ws", "http", 1))?
            .header("connection", "Upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", &key);
        let response = timeout(HANDSHAKE_TIMEOUT, request.send())
            .await
            .map_err(|_| TransportError::Timeout)??;
        let accept = response.headers().get("sec-websocket-accept");
        if response.status() != StatusCode::SWITCHING_PROTOCOLS
            || accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes()))
        {
            return Err(TransportError::Status(response.status().as_u16()));
        }
        let config = WebSocketConfig::default()
            .read_buffer_size(4 << 10)
            .max_frame_size(Some(MAX_FRAME))
            .max_message_size(Some(MAX_FRAME));
        Ok(Self(
            WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, Some(config))
                .await,
        ))
    }

    pub(super) async fn send(&mut self, op: u8, data: Value) -> Result<(), End> {
        let frame = Message::text(json!({ "op": op, "d": data }).to_string());
        match timeout(CALL_TIMEOUT, self.0.send(frame)).await {
            Ok(Ok(())) => Ok(()),
            _ => Err(End::Resume("the connection to Discord cannot be written to".into())),
        }
    }

    /// Waits for the next frame. It is safe to cancel.
    pub(super) async fn recv(&mut self) -> Result<Bytes, End> {
        use tokio_tungstenite::tungstenite::Error::Capacity;
        loop {
            return Err(match self.0.next().await {
                Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                    return Ok(message.into_data());
                }
                Some(Ok(Message::Close(Some(frame)))) => closed(frame.code.into()),
                Some(Ok(Message::Close(None))) | None => {
                    End::Resume("Discord closed the connection".into())
                }
                Some(Ok(_)) => continue,
                // A resume would bring the same frame again.
                Some(Err(Capacity(_))) => {
                    End::Identify(format!("a frame was over the limit of {MAX_FRAME} bytes"))
                }
                Some(Err(error)) => {
                    End::Resume(format!("the connection to Discord broke: {error}"))
                }
            });
        }
    }
}

fn closed(code: u16) -> End {
    let why = format!("Discord closed the connection with code {code}");
    match code {
        4003 | 4007 | 4009 => End::Identify(why),
        4004 => End::Stop(BAD_TOKEN.into()),
        4010 | 4011 => End::Stop(format!(
            "{why}: claw runs one shard, so use a bot that is in fewer than 2,500 servers"
        )),
        4012 | 4013 => End::Stop(format!(
            "{why}: it no longer takes this version of the Gateway, so upgrade claw"
        )),
        4014 => End::Stop(format!(
            "{why}: switch on Message Content Intent on the Bot page of the Developer Portal, or set `message_content: false`"
        )),
        _ => End::Resume(why),
    }
}
