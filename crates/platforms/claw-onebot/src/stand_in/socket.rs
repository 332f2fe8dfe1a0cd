//! The stand-in's sockets.

use std::time::Duration;

use claw_adapter::stand_in::Shared;
use claw_transport::{
    http::{Http, HttpOptions},
    ws::{self, Admission, Gate, Handshake, Incoming, Refusal, Socket, SocketOptions},
};
use serde_json::json;

use super::{Peer, State};

const REDIAL_DELAY: Duration = Duration::from_millis(10);

/// Accepts forward WebSockets. Like NapCat, it refuses a wrong token only after the handshake.
pub(super) struct ForwardGate {
    pub state: Shared<State>,
    pub token: Option<String>,
}

impl Gate for ForwardGate {
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal> {
        if self.state.borrow().is_hung_up {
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
                let refusal = json!({ "status": "failed", "retcode": 1403, "echo": null });
                _ = socket.sender().text(refusal.to_string());
                socket.close().await;
            });
        }))
    }
}

/// Keeps a reverse WebSocket to `url` open, except while the stand-in has hung up.
pub(super) async fn dial(state: Shared<State>, role: &'static str, url: String, bearer: String) {
    let http = Http::new(HttpOptions::default()).expect("the default options");
    let self_id = state.borrow().self_id.to_string();
    let headers = [("X-Self-ID", &*self_id), ("X-Client-Role", role), ("Authorization", &bearer)];
    loop {
        state.find(|state| (!state.is_hung_up).then_some(())).await;
        if let Ok(socket) = ws::connect(&http, &url, &headers, options()).await {
            serve(&state, socket, role).await;
        }
        tokio::time::sleep(REDIAL_DELAY).await;
    }
}

/// Answers the actions on one socket until it closes or is told to close.
async fn serve(state: &Shared<State>, mut socket: Socket, role: &str) {
    let sender = socket.sender();
    let number = state.change(|state| {
        if state.is_hung_up {
            return None;
        }
        if role != "API" {
            let hello = json!({
                "post_type": "meta_event",
                "meta_event_type": "lifecycle",
                "sub_type": "connect",
            });
            _ = sender.text(state.with_common_fields(hello).to_string());
        }
        state.opened += 1;
        state.peers.push(Peer {
            number: state.opened,
            takes_events: role != "API",
            socket: sender.clone(),
        });
        Some(state.opened)
    });
    let Some(number) = number else { return };
    loop {
        tokio::select! {
            biased;
            () = state.find(|state| (state.close_up_to >= number).then_some(())) => break,
            incoming = socket.recv() => match incoming {
                Ok(Incoming::Message(_)) if role == "Event" => {}
                Ok(Incoming::Message(request)) => {
                    state.change(|state| state.handle_action(&request, &sender));
                }
                _ => break,
            },
        }
    }
    socket.close().await;
    state.change(|state| state.peers.retain(|peer| peer.number != number));
}

/// Returns options with NapCat's frame limit, and with a queue that no test fills.
fn options() -> SocketOptions {
    let mut options = SocketOptions::with_sizes(50 << 20, 50 << 20);
    options.queue = 1 << 20;
    options
}
