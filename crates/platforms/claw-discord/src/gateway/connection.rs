//! One connection to the Gateway: the handshake, heartbeats and reading. This code never waits for anything else, so a
//! heartbeat is never late.

use std::{convert::Infallible, time::Duration};

use claw_adapter::{Disconnect, Intake};
use claw_protocol::adapter::{BadInput, Link};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::time::{Instant, sleep_until};

use super::{Gateway, Session, dispatch::Dispatch, socket::Socket};
use crate::{limits::CALL_TIMEOUT, lock, wire::Id};

const DISPATCH: u8 = 0;
const HEARTBEAT: u8 = 1;
const IDENTIFY: u8 = 2;
const RESUME: u8 = 6;
const RECONNECT: u8 = 7;
const INVALID_SESSION: u8 = 9;
const HELLO: u8 = 10;
const HEARTBEAT_ACK: u8 = 11;

#[derive(Deserialize)]
struct Frame {
    op: u8,
    #[serde(rename = "d")]
    payload: Option<Box<RawValue>>,
    #[serde(rename = "s")]
    sequence: Option<u64>,
    #[serde(rename = "t")]
    name: Option<String>,
}

#[derive(Deserialize)]
struct Hello {
    heartbeat_interval: u32,
}

#[derive(Deserialize)]
struct Ready {
    session_id: String,
    resume_gateway_url: String,
}

impl Gateway<'_> {
    /// Reads from `socket` and gives its events to `intake`, until the connection ends. It resumes `session` if there is
    /// one.
    pub(super) async fn read<'s>(
        &'s self,
        intake: &Intake<'s>,
        mut socket: Socket,
        bot: Id,
        session: Option<Session>,
    ) -> Result<Infallible, Disconnect> {
        // Until Hello arrives, the heartbeat timer is a deadline: if it fires, the connection is given up.
        let mut interval = CALL_TIMEOUT;
        let mut is_acknowledged = false;
        let mut next_heartbeat = std::pin::pin!(sleep_until(Instant::now() + interval));
        loop {
            let bytes = tokio::select! {
                bytes = socket.recv(self) => bytes?,
                () = &mut next_heartbeat => {
                    if !std::mem::take(&mut is_acknowledged) {
                        return Err(Disconnect::new("Discord has stopped answering heartbeats"));
                    }
                    next_heartbeat.as_mut().reset(Instant::now() + interval);
                    self.heartbeat(&socket)?;
                    continue;
                }
            };
            let Ok(Frame { op, payload, sequence, name }) = serde_json::from_slice(&bytes) else {
                self.inbox.bad_input(BadInput::Malformed, "a Gateway frame cannot be read");
                continue;
            };
            let data = payload.as_deref().map_or("null", RawValue::get);
            let unreadable =
                |error| self.end_session(format!("Discord's greeting cannot be read: {error}"));
            match (op, sequence, name) {
                (HELLO, ..) => {
                    let hello: Hello = serde_json::from_str(data).map_err(unreadable)?;
                    // Anything faster would break the limit of 120 frames a minute.
                    interval = Duration::from_millis(hello.heartbeat_interval.max(1000).into());
                    is_acknowledged = true;
                    next_heartbeat
                        .as_mut()
                        .reset(Instant::now() + interval.mul_f64(fastrand::f64()));
                    self.identify_or_resume(&socket, session.as_ref())?;
                }
                (HEARTBEAT, ..) => self.heartbeat(&socket)?,
                (HEARTBEAT_ACK, ..) => is_acknowledged = true,
                (RECONNECT, ..) => {
                    return Err(Disconnect::new("Discord asked for a new connection"));
                }
                (INVALID_SESSION, ..) => {
                    let why = "Discord has ended the session";
                    return Err(if data == "true" {
                        Disconnect::new(why)
                    } else {
                        self.end_session(why)
                    });
                }
                (DISPATCH, Some(sequence), Some(name)) => {
                    if name == "READY" {
                        let Ready { session_id: id, resume_gateway_url: url } =
                            serde_json::from_str(data).map_err(unreadable)?;
                        let session =
                            Session { owner: self.owner(bot), id, url, ..Session::default() };
                        lock(&self.state).session =
                            Some(Session { last_stored: sequence, ..session });
                        self.save_now.notify_one();
                        intake.catch_up();
                    }
                    if name == "READY" || name == "RESUMED" {
                        self.inbox.link(Link::Up);
                    }
                    let session = lock(&self.state).session.as_mut().map(|session| {
                        session.read(sequence);
                        session.id.clone()
                    });
                    let dispatch = Dispatch {
                        session: session.unwrap_or_default(),
                        sequence,
                        name,
                        data: payload,
                    };
                    if !self.push(intake, bot, dispatch) {
                        return Err(Disconnect::new(
                            "too many events are waiting to be stored; Discord will replay the rest",
                        ));
                    }
                }
                _ => self
                    .inbox
                    .bad_input(BadInput::Unknown, &format!("a Gateway frame with op {op}")),
            }
        }
    }

    fn identify_or_resume(
        &self,
        socket: &Socket,
        session: Option<&Session>,
    ) -> Result<(), Disconnect> {
        let token = self.account.settings.token.expose();
        let intents = self.account.settings.intents();
        if let Some(Session { id, last_stored, .. }) = session {
            return socket
                .send(RESUME, json!({ "token": token, "session_id": id, "seq": last_stored }));
        }
        let properties = json!({ "os": std::env::consts::OS, "browser": "claw", "device": "claw" });
        socket
            .send(IDENTIFY, json!({ "token": token, "intents": intents, "properties": properties }))
    }

    /// Sends a heartbeat. It names the last event that was stored rather than the last that was read, since Discord may
    /// forget every event up to that one.
    fn heartbeat(&self, socket: &Socket) -> Result<(), Disconnect> {
        let last_stored = lock(&self.state).session.as_ref().map(|session| session.last_stored);
        socket.send(HEARTBEAT, json!(last_stored))
    }
}
