//! One connection: the greeting, heartbeats and reading. It waits for nothing else, so a heartbeat is never late.

use std::{convert::Infallible, time::Duration};

use claw_protocol::adapter::{BadInput, Link};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{End, Gateway, Session, intake::Dispatch, socket::Socket};
use crate::{
    limits::{CALL_TIMEOUT, MAX_WAITING},
    lock,
    wire::Id,
};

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
    d: Option<Box<RawValue>>,
    s: Option<u64>,
    t: Option<String>,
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
    pub(super) async fn converse(
        &self,
        mut socket: Socket,
        bot: Id,
        session: Option<Session>,
        queue: mpsc::Sender<Dispatch>,
    ) -> End {
        let Err(end) = self.read(&mut socket, bot, session, queue).await;
        end
    }

    async fn read(
        &self,
        socket: &mut Socket,
        bot: Id,
        session: Option<Session>,
        queue: mpsc::Sender<Dispatch>,
    ) -> Result<Infallible, End> {
        // Until Hello, the first beat is a deadline that counts as unanswered.
        let (mut interval, mut is_answered) = (CALL_TIMEOUT, false);
        let mut beat = std::pin::pin!(sleep_until(Instant::now() + interval));
        loop {
            let bytes = tokio::select! {
                bytes = socket.recv() => bytes?,
                () = &mut beat => {
                    if !std::mem::take(&mut is_answered) {
                        return Err(End::Resume("Discord has stopped answering heartbeats".into()));
                    }
                    beat.as_mut().reset(Instant::now() + interval);
                    self.heartbeat(socket)?;
                    continue;
                }
            };
            let Ok(Frame { op, d, s, t }) = serde_json::from_slice(&bytes) else {
                self.inbox.bad_input(BadInput::Malformed, "a Gateway frame cannot be read");
                continue;
            };
            let data = d.as_deref().map_or("null", RawValue::get);
            let unreadable =
                |error| End::Identify(format!("Discord's greeting cannot be read: {error}"));
            match (op, s, t) {
                (HELLO, ..) => {
                    let hello: Hello = serde_json::from_str(data).map_err(unreadable)?;
                    // Anything faster would break the limit of 120 frames a minute.
                    interval = Duration::from_millis(hello.heartbeat_interval.max(1000).into());
                    is_answered = true;
                    beat.as_mut().reset(Instant::now() + interval.mul_f64(fastrand::f64()));
                    self.greet(socket, session.as_ref())?;
                }
                (HEARTBEAT, ..) => self.heartbeat(socket)?,
                (HEARTBEAT_ACK, ..) => is_answered = true,
                (RECONNECT, ..) => {
                    return Err(End::Resume("Discord asked for a new connection".into()));
                }
                (INVALID_SESSION, ..) => {
                    let end = if data == "true" { End::Resume } else { End::Identify };
                    return Err(end("Discord has ended the session".into()));
                }
                (DISPATCH, Some(sequence), Some(name)) => {
                    if name == "READY" {
                        let Ready { session_id: id, resume_gateway_url: url } =
                            serde_json::from_str(data).map_err(unreadable)?;
                        lock(&self.state).session = Some(Session {
                            owner: self.owner(bot),
                            id,
                            url,
                            taken: sequence,
                            has_gap: true,
                        });
                    }
                    if name == "READY" || name == "RESUMED" {
                        self.inbox.link(Link::Up);
                    }
                    // Replayed events may be many, so the intake gets a turn to make room.
                    if queue.capacity() < MAX_WAITING / 2 {
                        tokio::task::yield_now().await;
                    }
                    queue.try_send(Dispatch { sequence, name, data: d }).map_err(|_| {
                        End::Resume(format!("{MAX_WAITING} events are waiting to be stored; Discord will replay the rest"))
                    })?;
                }
                _ => self
                    .inbox
                    .bad_input(BadInput::Unknown, &format!("a Gateway frame with op {op}")),
            }
        }
    }

    fn greet(&self, socket: &Socket, session: Option<&Session>) -> Result<(), End> {
        let (token, intents) =
            (self.account.settings.token.expose(), self.account.settings.intents());
        if let Some(Session { id, taken, .. }) = session {
            return socket.send(RESUME, json!({ "token": token, "session_id": id, "seq": taken }));
        }
        let properties = json!({ "os": std::env::consts::OS, "browser": "claw", "device": "claw" });
        socket
            .send(IDENTIFY, json!({ "token": token, "intents": intents, "properties": properties }))
    }

    /// Names the last event that was stored, not the last that was read, since Discord may forget all up to it.
    fn heartbeat(&self, socket: &Socket) -> Result<(), End> {
        let taken = lock(&self.state).session.as_ref().map(|session| session.taken);
        socket.send(HEARTBEAT, json!(taken))
    }
}
