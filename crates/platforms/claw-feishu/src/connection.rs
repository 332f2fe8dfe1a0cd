//! The long connection: a WebSocket on which Feishu delivers events, and on which they are acknowledged.

use std::{sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_adapter::{Disconnect, Failure, Reconnect, next_frame, until};
use claw_protocol::adapter::{BadInput, Link, json};
use claw_transport::ws::{self, Closed, Socket, SocketOptions};
use futures::{FutureExt as _, StreamExt as _, future::BoxFuture, stream::FuturesUnordered};
use prost::Message as _;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};

use crate::{
    account::RETRY_AFTER_REFUSAL,
    api::{Api, code, missing},
    frame::{CONTROL, DATA, Frame, Reassembler},
    limits::{MAX_EVENT_BYTES, MAX_UNACKNOWLEDGED},
    receive::{Outcome, Receiver},
    text,
};

/// How long a stop waits for events that are being stored.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

struct Connection {
    socket: Socket,
    service: i32,
    ping_every: Duration,
    reassembler: Reassembler,
    /// One future for each event that is being stored. It gives the frame that acknowledges the event.
    acks: FuturesUnordered<BoxFuture<'static, Frame>>,
}

/// Stays connected until `stop`.
pub(crate) async fn stay_connected(receiver: &Arc<Receiver>, mut stop: BoxFuture<'static, ()>) {
    let mut reconnect = Reconnect::default();
    while let Some(opened) = until(&mut stop, Connection::open(&receiver.app.api)).await {
        let disconnect = match opened {
            Ok(mut connection) => {
                receiver.inbox.link(Link::Up);
                match until(&mut stop, connection.serve(receiver)).await {
                    Some(closed) => closed.into(),
                    None => return connection.close().await,
                }
            }
            // Any code other than these two temporary ones needs the operator.
            Err(error) if code(&error).is_some_and(|code| !matches!(code, 1 | 1000040343)) => {
                let advice = "check app_secret, and that \"Events & Callbacks\" is set to the persistent connection";
                Disconnect::new(format!("the long connection was refused: {error}; {advice}"))
                    .retry_after(RETRY_AFTER_REFUSAL)
            }
            Err(error) => error.into(),
        };
        if until(&mut stop, reconnect.wait(&*receiver.inbox, disconnect)).await.is_none() {
            return;
        }
    }
}

impl Connection {
    async fn open(api: &Api) -> Result<Self, Failure> {
        let endpoint = api.endpoint().await?;
        let url = text(&endpoint["URL"]).ok_or_else(|| missing("URL"))?;
        let service = ws::parse_url(url)?
            .query_pairs()
            .find(|(key, _)| key == "service_id")
            .and_then(|(_, id)| id.parse().ok())
            .ok_or_else(|| missing("service_id"))?;
        let options = SocketOptions::with_sizes(MAX_EVENT_BYTES, 4 * MAX_EVENT_BYTES);
        let mut connection = Self {
            socket: ws::connect(&api.http, url, &[], options).await?,
            service,
            ping_every: Duration::from_secs(120),
            reassembler: Reassembler::default(),
            acks: FuturesUnordered::new(),
        };
        connection.configure(&endpoint["ClientConfig"]);
        Ok(connection)
    }

    /// Applies the ping interval that Feishu asks for.
    fn configure(&mut self, config: &Value) {
        if let Some(seconds) = config["PingInterval"].as_u64().filter(|&seconds| seconds > 0) {
            self.ping_every = Duration::from_secs(seconds.min(600));
        }
        // A proxy in between may answer WebSocket pings for a service that is gone, so real messages must arrive too.
        self.socket.expect_messages_within(2 * self.ping_every + Duration::from_secs(30));
    }

    /// Receives events, and sends acknowledgements and pings, until the socket closes.
    async fn serve(&mut self, receiver: &Arc<Receiver>) -> Closed {
        let mut ping = std::pin::pin!(sleep_until(Instant::now()));
        loop {
            tokio::select! {
                frame = next_frame(&mut self.socket, &*receiver.inbox) => match frame {
                    Ok(bytes) => self.receive(&bytes, receiver),
                    Err(closed) => return closed,
                },
                Some(ack) = self.acks.next() => self.write(&ack),
                () = &mut ping => {
                    self.write(&Frame::new(self.service, CONTROL, "ping"));
                    ping.as_mut().reset(Instant::now() + self.ping_every);
                }
            }
        }
    }

    fn receive(&mut self, bytes: &[u8], receiver: &Arc<Receiver>) {
        let Ok(mut frame) = Frame::decode(bytes) else {
            return receiver.inbox.bad_input(BadInput::Malformed, "a frame is not protobuf");
        };
        let started = Instant::now();
        match (frame.method, frame.header("type")) {
            (CONTROL, _) => {
                if let Some(Ok(config)) = frame.payload.as_deref().map(serde_json::from_slice) {
                    self.configure(&config);
                }
            }
            // A button press may come in a frame of its own type.
            (DATA, Some("event" | "card")) => match self.reassembler.add(&mut frame, started) {
                Ok(None) => {}
                Ok(Some(_)) if self.acks.len() >= MAX_UNACKNOWLEDGED => {
                    tracing::warn!(account = %receiver.app.id, "too many events wait to be stored");
                    self.write(&ack(frame, Outcome::Redeliver, started));
                }
                Ok(Some(payload)) => {
                    let event = json::parse(&payload).unwrap_or_default();
                    let outcome = receiver.handle(event);
                    self.acks
                        .push(outcome.map(move |outcome| ack(frame, outcome, started)).boxed());
                }
                Err(kind) => receiver.inbox.bad_input(kind, "an event's parts cannot be joined"),
            },
            _ => receiver.inbox.bad_input(BadInput::Unknown, "a frame that is no event"),
        }
    }

    fn write(&self, frame: &Frame) {
        if let Err(error) = self.socket.sender().binary(frame.encode_to_vec()) {
            tracing::warn!(%error, "a frame to Feishu was not written");
        }
    }

    async fn close(mut self) {
        let finish = async {
            while let Some(ack) = self.acks.next().await {
                self.write(&ack);
            }
        };
        _ = timeout(CLOSE_TIMEOUT, finish).await;
        self.socket.close().await;
    }
}

/// Turns an event's frame into its acknowledgement. `biz_rt` tells Feishu how long the handling took.
fn ack(mut frame: Frame, outcome: Outcome, started: Instant) -> Frame {
    let payload = match outcome {
        Outcome::Done => json!({ "code": 200 }),
        Outcome::Answer(answer) => json!({ "code": 200, "data": BASE64_STANDARD.encode(answer) }),
        Outcome::Redeliver => json!({ "code": 500 }),
    };
    frame.payload = Some(payload.to_string().into());
    frame.with("biz_rt", started.elapsed().as_millis())
}
