//! The long connection.

use std::{sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::adapter::{BadInput, Link, json};
use claw_transport::{
    Backoff,
    ws::{self, Closed, Incoming, Socket, SocketOptions},
};
use futures::{FutureExt as _, StreamExt as _, future::BoxFuture, stream::FuturesUnordered};
use prost::Message as _;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{
    account::AFTER_REFUSAL,
    api::{Api, Failure, lacks},
    frame::{CONTROL, DATA, Frame, Parts},
    intake::{Intake, Outcome},
    limits::{EVENT_BYTES, UNACKNOWLEDGED},
    text,
};

/// A connection that lasted this long was a success, and the next one is tried soon.
const STEADY: Duration = Duration::from_secs(30);
/// How long a stop waits for events that are being stored.
const LAST_ACKS: Duration = Duration::from_secs(1);

struct Connection {
    socket: Socket,
    service: i32,
    ping_every: Duration,
    parts: Parts,
    acks: FuturesUnordered<BoxFuture<'static, Frame>>,
}

/// Stays connected until `stop`.
pub(crate) async fn keep(intake: &Arc<Intake>, mut stop: BoxFuture<'static, ()>) {
    let mut backoff = Backoff::new(Duration::from_millis(250), AFTER_REFUSAL);
    loop {
        let opened = tokio::select! {
            () = &mut stop => return,
            opened = Connection::open(&intake.app.api) => opened,
        };
        let (why, wait) = match opened {
            Ok(mut connection) => {
                intake.inbox.link(Link::Up);
                let since = Instant::now();
                let closed = tokio::select! {
                    () = &mut stop => return connection.close().await,
                    closed = connection.serve(intake) => closed,
                };
                if since.elapsed() >= STEADY {
                    backoff.reset();
                }
                (format!("the long connection was lost: {closed}"), backoff.next_wait())
            }
            Err(Failure::Limited(wait)) => (Failure::Limited(wait).to_string(), wait),
            Err(failure) if failure.code().is_some_and(|code| !matches!(code, 1 | 1000040343)) => {
                let advice = "check app_secret, and that \"Events & Callbacks\" is set to the persistent connection";
                (format!("the long connection was refused: {failure}; {advice}"), AFTER_REFUSAL)
            }
            Err(failure) => {
                (format!("the long connection did not open: {failure}"), backoff.next_wait())
            }
        };
        intake.inbox.link(Link::Down(why));
        tokio::select! {
            () = &mut stop => return,
            () = sleep(wait) => {}
        }
    }
}

impl Connection {
    async fn open(api: &Api) -> Result<Self, Failure> {
        let endpoint = api.endpoint().await?;
        let url = text(&endpoint["URL"]).ok_or_else(|| lacks("URL"))?;
        let service = ws::parse_url(url)?
            .query_pairs()
            .find(|(key, _)| key == "service_id")
            .and_then(|(_, id)| id.parse().ok())
            .ok_or_else(|| lacks("service_id"))?;
        let options = SocketOptions::with_sizes(EVENT_BYTES, 4 * EVENT_BYTES);
        let mut connection = Self {
            socket: ws::connect(&api.http, url, &[], options).await?,
            service,
            ping_every: Duration::from_secs(120),
            parts: Parts::default(),
            acks: FuturesUnordered::new(),
        };
        connection.configure(&endpoint["ClientConfig"]);
        Ok(connection)
    }

    fn configure(&mut self, config: &Value) {
        if let Some(seconds) = config["PingInterval"].as_u64().filter(|&seconds| seconds > 0) {
            self.ping_every = Duration::from_secs(seconds.min(600));
        }
        // A gateway in between may answer WebSocket pings for a service that is gone.
        self.socket.expect_messages_within(2 * self.ping_every + Duration::from_secs(30));
    }

    async fn serve(&mut self, intake: &Arc<Intake>) -> Closed {
        let mut ping = std::pin::pin!(sleep_until(Instant::now()));
        loop {
            tokio::select! {
                incoming = self.socket.recv() => match incoming {
                    Ok(Incoming::Message(bytes)) => self.receive(&bytes, intake),
                    Ok(Incoming::Oversized(size)) => {
                        intake.inbox.bad_input(BadInput::Oversized, &format!("a frame of {size} bytes"));
                    }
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

    fn receive(&mut self, bytes: &[u8], intake: &Arc<Intake>) {
        let Ok(mut frame) = Frame::decode(bytes) else {
            return intake.inbox.bad_input(BadInput::Malformed, "a frame is not protobuf");
        };
        let since = Instant::now();
        match (frame.method, frame.header("type")) {
            (CONTROL, _) => {
                if let Some(Ok(config)) = frame.payload.as_deref().map(serde_json::from_slice) {
                    self.configure(&config);
                }
            }
            // A button press may come in a frame of its own type.
            (DATA, Some("event" | "card")) => match self.parts.add(&mut frame, since) {
                Ok(None) => {}
                Ok(Some(_)) if self.acks.len() >= UNACKNOWLEDGED => {
                    tracing::warn!(account = %intake.app.id, "too many events wait to be stored");
                    self.write(&ack(frame, Outcome::Again, since));
                }
                Ok(Some(payload)) => {
                    let event = json::parse(&payload).unwrap_or_default();
                    self.acks.push(
                        intake.take(event).map(move |outcome| ack(frame, outcome, since)).boxed(),
                    );
                }
                Err(kind) => intake.inbox.bad_input(kind, "an event's parts cannot be joined"),
            },
            _ => intake.inbox.bad_input(BadInput::Unknown, "a frame that is no event"),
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
        _ = timeout(LAST_ACKS, finish).await;
        self.socket.close().await;
    }
}

fn ack(mut frame: Frame, outcome: Outcome, since: Instant) -> Frame {
    let payload = match outcome {
        Outcome::Done => json!({ "code": 200 }),
        Outcome::Answer(answer) => json!({ "code": 200, "data": BASE64_STANDARD.encode(answer) }),
        Outcome::Again => json!({ "code": 500 }),
    };
    frame.payload = Some(payload.to_string().into());
    frame.with("biz_rt", since.elapsed().as_millis())
}
