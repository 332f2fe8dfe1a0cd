//! The stand-in's sockets and its file host.

use std::{collections::HashSet, time::Duration};

use claw_adapter::stand_in::{IntoResponse as _, Request, Response, Shared, StatusCode};
use claw_transport::ws::{Admission, Gate, Handshake, Incoming, Refusal, Socket, SocketOptions};
use futures::FutureExt as _;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Mishap, rules::State};
use crate::wire::{NOT_SUBSCRIBED, STREAM_CONFLICT};

/// WeCom's own code for a wrong secret is not known.
const WRONG_SECRET: i64 = 40001;

/// Accepts every WebSocket connection. Credentials are checked later, when the bot subscribes.
pub(super) struct Acceptor(pub Shared<State>);

impl Gate for Acceptor {
    fn admit(&self, _: &Handshake<'_>) -> Result<Admission, Refusal> {
        let state = self.0.clone();
        let mut options = SocketOptions::default();
        options.pings = false;
        options.fragments = false;
        options.dead_after = Duration::MAX;
        Ok(Admission::new(options, |socket| drop(tokio::spawn(run_connection(socket, state)))))
    }
}

/// Serves each hosted file for five minutes.
pub(super) fn file(state: &mut State, request: &Request) -> Response {
    let number = request.uri.path().trim_start_matches('/').parse().ok();
    let file = number.and_then(|number: usize| state.files.get(number));
    let file = file.filter(|file| state.now - file.hosted_at < Duration::from_secs(300));
    let response = file.map(|file| {
        let name = utf8_percent_encode(&file.name, NON_ALPHANUMERIC);
        ([("content-disposition", format!("attachment; filename={name}"))], file.bytes.clone())
    });
    response.ok_or(StatusCode::FORBIDDEN).into_response()
}

/// Answers a client's requests until it disconnects, is evicted or is hung up on.
async fn run_connection(mut socket: Socket, state: Shared<State>) {
    let sender = socket.sender();
    // The bot, and which of its subscriptions this is.
    let mut subscription: Option<(String, usize)> = None;
    loop {
        let is_over = |state: &State| {
            subscription.as_ref().is_some_and(|(bot, number)| {
                state.bots[bot].connection.is_none() || state.bots[bot].subscriptions != *number
            })
        };
        let first = tokio::select! {
            biased;
            () = state.until(is_over) => break,
            incoming = socket.recv() => incoming,
        };
        let Ok(first) = first else { break };
        // Frames that are read before any of them is answered were in flight together.
        let more = std::iter::from_fn(|| socket.recv().now_or_never()?.ok());
        let mut in_flight = HashSet::new();
        for incoming in std::iter::once(first).chain(more).collect::<Vec<_>>() {
            let Incoming::Message(bytes) = incoming else { return };
            let Ok(frame) = serde_json::from_slice::<Value>(&bytes) else { return };
            let (Some(cmd), Some(req_id)) =
                (frame["cmd"].as_str(), frame["headers"]["req_id"].as_str())
            else {
                return;
            };
            let body = &frame["body"];
            state.change(|state| {
                let is_message = matches!(cmd, "aibot_respond_msg" | "aibot_send_msg");
                let mishap = state.faults.pop_front_if(|_| is_message);
                let outcome = match (&subscription, mishap) {
                    (None, _) if cmd == "aibot_subscribe" => {
                        subscription = state.subscribe(body, sender.clone());
                        subscription.as_ref().map(|_| Value::Null).ok_or(WRONG_SECRET)
                    }
                    (None, _) => Err(NOT_SUBSCRIBED),
                    _ if !in_flight.insert(req_id.to_owned()) => Err(STREAM_CONFLICT),
                    (_, Some(Mishap::Code(code))) => Err(code),
                    (Some((bot, _)), _) => state.handle(bot, cmd, req_id, body),
                };
                if let (Some((bot, _)), Some(Mishap::LostReceipt)) = (&subscription, mishap) {
                    state.bots.entry(bot.clone()).or_default().connection = None;
                    return;
                }
                let mut response =
                    json!({ "headers": { "req_id": req_id }, "errcode": 0, "errmsg": "ok" });
                match outcome {
                    Ok(Value::Null) => {}
                    Ok(body) => response["body"] = body,
                    Err(code) => {
                        response["errcode"] = code.into();
                        response["errmsg"] = "refused".into();
                    }
                }
                _ = sender.text(response.to_string());
            });
        }
    }
    if let Some((bot, number)) = subscription {
        state.change(|state| {
            state
                .bots
                .get_mut(&bot)
                .filter(|bot| bot.subscriptions == number)
                .map(|bot| bot.connection = None)
        });
    }
    socket.close().await;
}
