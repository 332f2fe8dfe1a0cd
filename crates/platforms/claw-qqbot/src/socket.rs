//! The socket on which events come: identifying, resuming from what is stored, and heartbeats.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_adapter::{Cursor, Disconnect, Intake, Reconnect, lock, next_frame, until};
use claw_protocol::{
    Secret,
    adapter::{
        BadInput, Inbox, Link,
        json::{self, Lenient as _},
    },
};
use claw_transport::{
    http::{Method, under},
    ws::{self, Closed, Socket, SocketOptions},
};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    account::Account,
    limits::{CALL_TIMEOUT, MAX_FRAME_BYTES},
};

const DISPATCH: i64 = 0;
const HEARTBEAT: i64 = 1;
const IDENTIFY: i64 = 2;
const RESUME: i64 = 6;
const RECONNECT: i64 = 7;
const INVALID_SESSION: i64 = 9;
const HELLO: i64 = 10;
const HEARTBEAT_ACK: i64 = 11;
/// Groups and direct chats, and buttons.
const INTENTS: u32 = 1 << 25 | 1 << 26;
/// The least time between two saves of the session. What a resume then repeats is dropped by the engine.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Deserialize, Serialize)]
struct Session {
    id: String,
    /// The number of the last event that is stored.
    stored: i64,
}

/// One run of an account.
struct Connection<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    session: Mutex<Option<Session>>,
    session_changed: Notify,
    /// The token for which QQ has closed the socket.
    refused_token: Mutex<Option<Secret>>,
}

impl Account {
    pub(crate) async fn serve(&self, inbox: Arc<dyn Inbox>, mut stop: BoxFuture<'static, ()>) {
        inbox.identify(self.bot.clone());
        let Some(mut cursor) = until(&mut stop, Cursor::load(&*inbox, self.bot.to_string())).await
        else {
            return;
        };
        let connection = Connection {
            account: self,
            inbox: &*inbox,
            session: Mutex::new(Session::deserialize(cursor.place()).ok()),
            session_changed: Notify::new(),
            refused_token: Mutex::default(),
        };
        let intake = Intake::new(Arc::clone(&inbox));
        let save = async {
            loop {
                connection.session_changed.notified().await;
                let session = json!(*lock(&connection.session));
                cursor.save(session).await;
                sleep(SAVE_INTERVAL).await;
            }
        };
        let receive = async {
            let mut reconnect = Reconnect::default();
            loop {
                let Err(disconnect) = connection.connect_and_read(&intake).await;
                reconnect.wait(&*inbox, disconnect).await;
            }
        };
        intake.run(until(stop, futures::future::join(save, receive))).await;
    }
}

impl Connection<'_> {
    async fn connect_and_read<'s>(&'s self, intake: &Intake<'s>) -> Result<Infallible, Disconnect> {
        let api = &self.account.api;
        let refused = lock(&self.refused_token).take();
        api.authorization(refused.as_ref()).await?;
        let gateway = api.call(Method::GET, &under(&api.base, "gateway", &[]), None).await?;
        let token = api.authorization(None).await?;
        let options = SocketOptions::with_sizes(MAX_FRAME_BYTES, 16 * MAX_FRAME_BYTES);
        let mut socket = ws::connect(&api.http, &gateway["url"].text(), &[], options).await?;

        // Until QQ has said hello, the heartbeat's timer is a deadline.
        let mut interval = CALL_TIMEOUT;
        let mut is_acknowledged = false;
        let mut next_heartbeat = Instant::now() + interval;
        loop {
            let received = tokio::select! {
                received = next_frame(&mut socket, self.inbox) => received,
                () = sleep_until(next_heartbeat) => {
                    if !std::mem::take(&mut is_acknowledged) {
                        return Err(Disconnect::new("QQ has stopped answering heartbeats"));
                    }
                    next_heartbeat = Instant::now() + interval;
                    self.heartbeat(&socket)?;
                    continue;
                }
            };
            let bytes =
                received.map_err(|closed| self.after_close(socket.close_code(), closed, &token))?;
            let frame = json::parse(&bytes).unwrap_or_default();
            match frame["op"].integer() {
                Some(DISPATCH) => self.dispatch(frame, intake)?,
                Some(HELLO) => {
                    let milliseconds = frame["d"]["heartbeat_interval"].integer().unwrap_or(30_000);
                    interval =
                        Duration::from_millis(milliseconds.clamp(1000, 300_000).unsigned_abs());
                    is_acknowledged = true;
                    next_heartbeat = Instant::now() + interval;
                    self.identify_or_resume(&socket, token.expose())?;
                }
                Some(HEARTBEAT) => self.heartbeat(&socket)?,
                Some(HEARTBEAT_ACK) => is_acknowledged = true,
                Some(RECONNECT) => return Err(Disconnect::new("QQ asked for a new connection")),
                Some(INVALID_SESSION) => {
                    self.end_session();
                    return Err(Disconnect::new("QQ has refused the session"));
                }
                Some(op) => {
                    self.inbox.bad_input(BadInput::Unknown, &format!("a frame with op {op}"))
                }
                None => self.inbox.bad_input(BadInput::Malformed, "a frame has no op"),
            }
        }
    }

    fn dispatch<'s>(&'s self, frame: Value, intake: &Intake<'s>) -> Result<(), Disconnect> {
        let sequence = frame["s"].integer().unwrap_or(0);
        if frame["t"] == "READY" {
            let id = frame["d"]["session_id"].text().into_owned();
            *lock(&self.session) = Some(Session { id, stored: sequence });
            self.session_changed.notify_one();
        }
        if frame["t"] == "READY" || frame["t"] == "RESUMED" {
            self.inbox.link(Link::Up);
            return Ok(());
        }
        let session_id = lock(&self.session).as_ref().map(|session| session.id.clone());
        let acknowledge = move || {
            if let Some(session) =
                lock(&self.session).as_mut().filter(|it| Some(&it.id) == session_id.as_ref())
            {
                session.stored = session.stored.max(sequence);
                self.session_changed.notify_one();
            }
        };
        let read = async move { self.account.receive(&frame, self.inbox).await };
        match intake.push_later(read, acknowledge) {
            true => Ok(()),
            false => Err(Disconnect::new(
                "too many events are waiting to be stored; QQ is asked for the rest again",
            )),
        }
    }

    fn identify_or_resume(&self, socket: &Socket, token: &str) -> Result<(), Disconnect> {
        match lock(&self.session).clone() {
            Some(Session { id, stored }) => {
                send(socket, RESUME, &json!({ "token": token, "session_id": id, "seq": stored }))
            }
            None => send(
                socket,
                IDENTIFY,
                &json!({ "token": token, "intents": INTENTS, "shard": [0, 1] }),
            ),
        }
    }

    fn heartbeat(&self, socket: &Socket) -> Result<(), Disconnect> {
        let stored = lock(&self.session).as_ref().map(|session| session.stored);
        send(socket, HEARTBEAT, &json!(stored))
    }

    fn end_session(&self) {
        if lock(&self.session).take().is_some() {
            tracing::warn!(account = %self.account.id, "QQ's session cannot be resumed, so what was written since it broke off is lost");
            self.session_changed.notify_one();
        }
    }

    fn after_close(&self, code: Option<u16>, closed: Closed, token: &Secret) -> Disconnect {
        let Some(code @ 4000..) = code else { return closed.into() };
        let why = format!("QQ closed the connection with code {code}");
        let for_good = |advice: &str| Disconnect::new(format!("{why}: {advice}")).for_good();
        match code {
            4004 => *lock(&self.refused_token) = Some(token.clone()),
            4008 => return Disconnect::new(why).retry_after(Duration::from_mins(1)),
            4006 | 4007 | 4900..=4913 => self.end_session(),
            4013 | 4014 => {
                return for_good(
                    "allow the bot groups and direct chats at q.qq.com, then restart claw",
                );
            }
            4001 | 4002 | 4010..=4012 => {
                return for_good("it does not take this client's frames, so upgrade claw");
            }
            4914 => {
                return for_good("the bot is delisted; publish it at q.qq.com, then restart claw");
            }
            4915 => return for_good("the bot is banned; see its page at q.qq.com"),
            _ => {}
        }
        Disconnect::new(why)
    }
}

fn send(socket: &Socket, op: i64, data: &Value) -> Result<(), Disconnect> {
    let frame = json!({ "op": op, "d": data }).to_string();
    socket
        .sender()
        .text(frame)
        .map_err(|error| Disconnect::new(format!("QQ cannot be written to: {error}")))
}
