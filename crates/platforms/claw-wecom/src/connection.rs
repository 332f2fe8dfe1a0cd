//! The long connection: subscribing, heartbeats, reconnecting, and handing events to the gateway.

use std::{pin::pin, time::Duration};

use claw_protocol::{
    Event,
    adapter::{BadInput, Inbox, Link, Refused},
};
use claw_transport::{
    Backoff,
    ws::{self, Incoming, Socket, SocketOptions},
};
use futures::{
    FutureExt as _,
    future::{BoxFuture, Shared},
};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use crate::{
    account::Account,
    calls::{Failure, ReplyTo},
    inbound::{self, Push},
    limits::{BACKLOG, DEAD_AFTER, FRAME_BYTES, HEARTBEAT, RESPONSE_TIMEOUT},
    lock,
    wire::{self, Frame, NOT_SUBSCRIBED, RATE_LIMITED, SYSTEM_BUSY},
};

/// How long the backlog may take to reach the store when the account stops.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const EVICTED: &str = "another program has connected as this bot, and WeCom allows one connection; \
    stop that program or give it a bot of its own, then restart claw";

/// Why a connection ended.
enum Disconnect {
    /// Another program has connected as the same bot.
    Evicted,
    /// WeCom turned the subscription down, so trying again soon would only use up its quota.
    Refused(String),
    Lost(String),
}

/// One account's link to WeCom, across all of its sockets.
struct Connection<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    backlog: mpsc::Sender<Event>,
    loss_backoff: Backoff,
    refusal_backoff: Backoff,
}

impl Account {
    /// Receives and stores events until `stop`, then gives those that still wait a short time to be stored.
    pub(crate) async fn serve(&self, inbox: &dyn Inbox, stop: BoxFuture<'static, ()>) {
        inbox.identify(self.settings.bot_id.clone());
        let (backlog, events) = mpsc::channel(BACKLOG);
        let connection = Connection {
            account: self,
            inbox,
            backlog,
            loss_backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
            refusal_backoff: Backoff::new(Duration::from_secs(30), Duration::from_secs(300)),
        };
        let stop = stop.shared();
        let mut storing = pin!(self.store(inbox, events, stop.clone()));
        let is_stored = tokio::select! {
            () = stop => false,
            () = connection.keep_connected() => false,
            () = &mut storing => true,
        };
        self.calls.close();
        if !is_stored && timeout(DRAIN_TIMEOUT, storing).await.is_err() {
            tracing::error!(account = %self.id, "stopped before all received messages were stored");
        }
    }

    /// Stores events in order. WeCom has no acknowledgements and never redelivers, so each event is offered until it is
    /// stored.
    async fn store(
        &self,
        inbox: &dyn Inbox,
        mut events: mpsc::Receiver<Event>,
        stop: Shared<BoxFuture<'static, ()>>,
    ) {
        while let Some(mut event) = events.recv().await {
            // Once the account stops, file names are skipped so that the remaining time goes to storing.
            tokio::select! {
                biased;
                () = self.fetch_file_names(&mut event) => {}
                () = stop.clone() => {}
            }
            let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
            while let Err(refused) = async { inbox.submit(event.clone())?.await }.await {
                if refused == Refused::Closed {
                    tracing::error!(account = %self.id, message = %event.message_id(), "an event is lost: {refused}");
                    break;
                }
                tracing::warn!(account = %self.id, "an event has to wait: {refused}");
                sleep(backoff.next_wait()).await;
            }
        }
    }
}

impl Connection<'_> {
    /// Connects, and reconnects whenever the connection ends. It never returns.
    async fn keep_connected(mut self) {
        let mut options = SocketOptions::with_sizes(FRAME_BYTES, 4 * FRAME_BYTES);
        options.dead_after = DEAD_AFTER;
        // WeCom answers a WebSocket ping with a masked frame, which ends the connection. Its own heartbeat is enough.
        options.pings = false;
        // The official SDK sends each message as one frame, so no other form is known to work.
        options.fragments = false;
        loop {
            let account = self.account;
            let end = match ws::connect(&account.http, &account.settings.url, &[], options).await {
                Ok(socket) => self.run_connection(socket).await,
                Err(error) => {
                    Disconnect::Lost(format!("cannot reach WeCom: {error}; check url and proxy"))
                }
            };
            let (why, wait) = match end {
                // Two programs that both reconnected would evict each other for ever.
                Disconnect::Evicted => (EVICTED.into(), Duration::MAX),
                Disconnect::Refused(why) => (why, self.refusal_backoff.next_wait()),
                Disconnect::Lost(why) => (why, self.loss_backoff.next_wait()),
            };
            self.account.calls.close();
            self.inbox.link(Link::Down(why));
            sleep(wait).await;
        }
    }

    /// Subscribes on `socket`, then sends heartbeats and handles frames until the connection ends.
    async fn run_connection(&mut self, mut socket: Socket) -> Disconnect {
        let account = self.account;
        let sender = socket.sender();
        let subscription = wire::new_id("aibot_subscribe");
        let credentials = json!({ "bot_id": account.settings.bot_id, "secret": account.settings.secret.expose() });
        // The result can be ignored: a new socket's queue is empty, and a closed socket is noticed by `recv` below.
        _ = sender.text(wire::request("aibot_subscribe", &subscription, &credentials));
        socket.expect_messages_within(DEAD_AFTER);
        let mut is_subscribed = false;
        let mut timer = pin!(sleep(RESPONSE_TIMEOUT));
        loop {
            let incoming = tokio::select! {
                incoming = socket.recv() => incoming,
                () = &mut timer => {
                    if !is_subscribed || account.calls.has_too_many_abandoned() {
                        return Disconnect::Lost("WeCom does not answer requests".into());
                    }
                    // If the queue is full, the heartbeat is skipped. The socket's own idle timeout then detects a dead
                    // connection.
                    _ = sender.text(wire::request("ping", &wire::new_id("ping"), &Value::Null));
                    timer.as_mut().reset(Instant::now() + HEARTBEAT);
                    continue;
                }
            };
            let frame = match incoming {
                Ok(incoming) => self.decode(incoming),
                Err(closed) => {
                    return Disconnect::Lost(format!("lost the connection to WeCom: {closed}"));
                }
            };
            let Some(frame) = frame else { continue };
            let (None, Some(code)) = (&frame.cmd, frame.errcode) else {
                match self.handle_push(&frame) {
                    Some(end) => return end,
                    None => continue,
                }
            };
            let outcome = match code {
                0 => Ok(frame.body),
                code => {
                    let message = frame
                        .errmsg
                        .unwrap_or_default()
                        .replace(account.settings.secret.expose(), "***");
                    Err(Failure::Code { code, message })
                }
            };
            if frame.req_id != subscription {
                account.calls.resolve(&frame.req_id, outcome);
                if code == NOT_SUBSCRIBED {
                    return Disconnect::Lost("WeCom has forgotten the subscription".into());
                }
            } else if let Err(failure) = outcome {
                return Disconnect::Refused(match code {
                    RATE_LIMITED | SYSTEM_BUSY => {
                        format!("WeCom asks the bot to connect later ({failure})")
                    }
                    _ => format!(
                        "WeCom refused the bot ({failure}); check bot_id and secret, and that the bot's API mode is the long connection"
                    ),
                });
            } else if !std::mem::replace(&mut is_subscribed, true) {
                self.loss_backoff.reset();
                self.refusal_backoff.reset();
                account.calls.open(sender.clone());
                self.inbox.link(Link::Up);
            }
        }
    }

    /// Parses a frame, or reports it as bad input.
    fn decode(&self, incoming: Incoming) -> Option<Frame> {
        let (kind, detail) = match incoming {
            Incoming::Message(bytes) => match Frame::parse(&bytes) {
                Some(frame) => return Some(frame),
                None => (BadInput::Malformed, "a frame is not WeCom's JSON".into()),
            },
            Incoming::Oversized(size) => (BadInput::Oversized, format!("a frame has {size} bytes")),
        };
        self.inbox.bad_input(kind, &detail);
        None
    }

    /// Queues the event in a frame that is not a response. Returns a reason if the frame ends the connection.
    fn handle_push(&self, frame: &Frame) -> Option<Disconnect> {
        let account = self.account;
        let req_id = frame.req_id.as_str();
        let settings = &account.settings;
        match inbound::read(frame, &account.id, &settings.bot_id, &settings.bot_name) {
            Ok(Push::Evicted) => return Some(Disconnect::Evicted),
            Ok(Push::Ignored) => {}
            Ok(Push::Event(event)) => {
                if event.message().is_some() && !req_id.is_empty() {
                    let key = (event.address.chat.clone(), event.message_id().clone());
                    let mut reply_targets = lock(&account.reply_targets);
                    if reply_targets.get(&key).is_none_or(|known| *known.req_id != *req_id) {
                        reply_targets.insert(key, ReplyTo::new(req_id));
                    }
                }
                if self.backlog.try_send(*event).is_err() {
                    let detail =
                        format!("an event was dropped, since {BACKLOG} are waiting for the store");
                    self.inbox.bad_input(BadInput::Oversized, &detail);
                }
            }
            Err((kind, detail)) => self.inbox.bad_input(kind, &detail),
        }
        None
    }
}
