//! The long connection: subscribing, heartbeats, reconnecting, and handing events to the gateway.

use std::{pin::pin, sync::Arc, time::Duration};

use claw_adapter::{Disconnect, Intake, Reconnect, next_frame, until};
use claw_protocol::adapter::{BadInput, Inbox, Link};
use claw_transport::ws::{self, Socket, SocketOptions};
use futures::{
    FutureExt as _,
    future::{BoxFuture, Shared},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    account::Account,
    calls::{Failure, ReplyTo},
    inbound::{self, Push},
    limits::{DEAD_AFTER, FRAME_BYTES, HEARTBEAT, RESPONSE_TIMEOUT},
    lock,
    wire::{self, Frame, NOT_SUBSCRIBED, RATE_LIMITED, SYSTEM_BUSY},
};

/// How long to wait after WeCom has turned the subscription down. Trying again soon would only use up its quota.
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(120);
const EVICTED: &str = "another program has connected as this bot, and WeCom allows one connection; \
    stop that program or give it a bot of its own, then restart claw";

/// One account's link to WeCom, across all of its sockets.
struct Connection<'a> {
    account: &'a Account,
    intake: Intake<'a>,
    stop: Shared<BoxFuture<'static, ()>>,
}

impl Account {
    /// Receives and stores events until `stop`.
    pub(crate) async fn serve(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        inbox.identify(self.settings.bot_id.clone());
        let connection =
            Connection { account: self, intake: Intake::new(inbox), stop: stop.shared() };
        let receive = async {
            until(connection.stop.clone(), connection.keep_connected()).await;
            self.calls.close();
        };
        connection.intake.run(receive).await;
    }
}

impl Connection<'_> {
    /// Connects, and reconnects whenever the connection ends. It never returns.
    async fn keep_connected(&self) {
        let mut options = SocketOptions::with_sizes(FRAME_BYTES, 4 * FRAME_BYTES);
        options.dead_after = DEAD_AFTER;
        // WeCom answers a WebSocket ping with a masked frame, which ends the connection. Its own heartbeat is enough.
        options.pings = false;
        // The official SDK sends each message as one frame, so no other form is known to work.
        options.fragments = false;
        let account = self.account;
        let mut reconnect = Reconnect::default();
        loop {
            let disconnect =
                match ws::connect(&account.http, &account.settings.url, &[], options).await {
                    Ok(socket) => self.run_connection(socket).await,
                    Err(error) => {
                        Disconnect::new(format!("cannot reach WeCom: {error}; check url and proxy"))
                    }
                };
            account.calls.close();
            reconnect.wait(self.intake.inbox(), disconnect).await;
        }
    }

    /// Subscribes on `socket`, then sends heartbeats and handles frames until the connection ends.
    async fn run_connection(&self, mut socket: Socket) -> Disconnect {
        let account = self.account;
        let inbox = self.intake.inbox();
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
                incoming = next_frame(&mut socket, inbox) => incoming,
                () = &mut timer => {
                    if !is_subscribed || account.calls.has_too_many_abandoned() {
                        return Disconnect::new("WeCom does not answer requests");
                    }
                    // If the queue is full, the heartbeat is skipped. The socket's own idle timeout then detects a dead
                    // connection.
                    _ = sender.text(wire::request("ping", &wire::new_id("ping"), &Value::Null));
                    timer.as_mut().reset(Instant::now() + HEARTBEAT);
                    continue;
                }
            };
            let frame = match incoming {
                Ok(bytes) => Frame::parse(&bytes),
                Err(closed) => return closed.into(),
            };
            let Some(frame) = frame else {
                inbox.bad_input(BadInput::Malformed, "a frame is not WeCom's JSON");
                continue;
            };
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
                    return Disconnect::new("WeCom has forgotten the subscription");
                }
            } else if let Err(failure) = outcome {
                let reason = match code {
                    RATE_LIMITED | SYSTEM_BUSY => {
                        format!("WeCom asks the bot to connect later ({failure})")
                    }
                    _ => format!(
                        "WeCom refused the bot ({failure}); check bot_id and secret, and that the bot's API mode is the long connection"
                    ),
                };
                return Disconnect::new(reason).retry_after(RETRY_AFTER_REFUSAL);
            } else if !std::mem::replace(&mut is_subscribed, true) {
                account.calls.open(sender.clone());
                inbox.link(Link::Up);
            }
        }
    }

    /// Queues the event in a frame that is not a response. Returns a reason if the frame ends the connection.
    fn handle_push(&self, frame: &Frame) -> Option<Disconnect> {
        let account = self.account;
        let req_id = frame.req_id.as_str();
        let settings = &account.settings;
        match inbound::read(frame, &account.id, &settings.bot_id, &settings.bot_name) {
            // Two programs that both reconnected would evict each other for ever.
            Ok(Push::Evicted) => return Some(Disconnect::new(EVICTED).for_good()),
            Ok(Push::Ignored) => {}
            Ok(Push::Event(event)) => {
                if event.message().is_some() && !req_id.is_empty() {
                    let key = (event.address.chat.clone(), event.message_id().clone());
                    let mut reply_targets = lock(&account.reply_targets);
                    if reply_targets.get(&key).is_none_or(|known| *known.req_id != *req_id) {
                        reply_targets.insert(key, ReplyTo::new(req_id));
                    }
                }
                let stop = self.stop.clone();
                let mut event = *event;
                let read = async move {
                    // Once the account stops, file names are skipped so that the remaining time goes to storing.
                    until(stop, account.fetch_file_names(&mut event)).await;
                    Some(event)
                };
                // WeCom has no acknowledgements.
                self.intake.push_later(read, || {});
            }
            Err((kind, detail)) => self.intake.inbox().bad_input(kind, &detail),
        }
        None
    }
}
