//! The stand-in's sockets.

use std::time::Duration;

use claw_transport::{
    http::{Http, HttpOptions},
    ws::{self, Admission, Gate, Handshake, Incoming, Refusal, Socket, SocketOptions},
};
use serde_json::json;
use tokio::sync::watch;

use super::{Peer, State};

const REDIAL: Duration = Duration::from_millis(10);

pub(super) struct Door {
    pub state: watch::Sender<State>,
    pub token: Option<String>,
}

impl Gate for Door {
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal> {
        if self.state.borrow().away {
            return Err(Refusal::new(503, "the stand-in has hung up"));
        }
        let role = match handshake.path().trim_end_matches('/') {
            "" => "Universal",
            "/api" => "API",
            "/event" => "Event",
            _ => return Err(Refusal::new(404, "the stand-in has no such path")),
        };
        let header = handshake.header("authorization");
        let query = handshake.query("access_token");
        let offered = query.as_deref().or_else(|| header.as_deref()?.strip_prefix("Bearer "));
        let allowed = self.token.is_none() || self.token.as_deref() == offered;
        let state = self.state.clone();
        Ok(Admission::new(options(), move |socket| {
            tokio::spawn(async move {
                if allowed {
                    return serve(&state, socket, role).await;
                }
                _ = socket
                    .sender()
                    .text(json!({ "status": "failed", "retcode": 1403, "echo": null }).to_string());
                socket.close().await;
            });
        }))
    }
}

pub(super) async fn dial(
    state: watch::Sender<State>,
    role: &'static str,
    url: String,
    bearer: String,
) {
    let http = Http::new(HttpOptions::default()).expect("the default options");
    let self_id = state.borrow().self_id.to_string();
    let headers = [("X-Self-ID", &*self_id), ("X-Client-Role", role), ("Authorization", &bearer)];
    loop {
        until(&state, |state| (!state.away).then_some(())).await;
        if let Ok(socket) = ws::connect(&http, &url, &headers, options()).await {
            serve(&state, socket, role).await;
        }
        tokio::time::sleep(REDIAL).await;
    }
}

pub(super) fn change<T>(state: &watch::Sender<State>, change: impl FnOnce(&mut State) -> T) -> T {
    let mut outcome = None;
    state.send_modify(|state| outcome = Some(change(state)));
    outcome.expect("the closure has run")
}

pub(super) async fn until<T>(
    state: &watch::Sender<State>,
    find: impl Fn(&State) -> Option<T>,
) -> T {
    let mut changes = state.subscribe();
    loop {
        if let Some(found) = find(&changes.borrow_and_update()) {
            return found;
        }
        // This cannot fail while `state` is borrowed.
        _ = changes.changed().await;
    }
}

async fn serve(state: &watch::Sender<State>, mut socket: Socket, role: &str) {
    let sender = socket.sender();
    let number = change(state, |state| {
        if state.away {
            return None;
        }
        if role != "API" {
            let hello = json!({ "post_type": "meta_event", "meta_event_type": "lifecycle", "sub_type": "connect" });
            _ = sender.text(state.stamp(hello).to_string());
        }
        state.opened += 1;
        state.peers.push(Peer {
            number: state.opened,
            events: role != "API",
            socket: sender.clone(),
        });
        Some(state.opened)
    });
    let Some(number) = number else { return };
    loop {
        tokio::select! {
            biased;
            () = until(state, |state| (state.cut >= number).then_some(())) => break,
            incoming = socket.recv() => match incoming {
                Ok(Incoming::Message(_)) if role == "Event" => {}
                Ok(Incoming::Message(request)) => change(state, |state| state.act(&request, &sender)),
                _ => break,
            },
        }
    }
    socket.close().await;
    change(state, |state| state.peers.retain(|peer| peer.number != number));
}

/// NapCat's frame limit, and a queue that no test fills.
fn options() -> SocketOptions {
    let mut options = SocketOptions::with_sizes(50 << 20, 50 << 20);
    options.queue = 1 << 20;
    options
}
