//! The Socket Mode server. A ticket opens one connection, and only well-formed acknowledgements count.

use claw_transport::http::Url;
use futures::{SinkExt as _, StreamExt as _};
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::JoinSet,
};
use tokio_tungstenite::tungstenite::{
    Message,
    handshake::server::{ErrorResponse, Request, Response},
    http::StatusCode,
};

use super::{Connection, Shared, State, update_state};

pub(super) async fn serve(listener: TcpListener, state: Shared) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        connections.spawn(connection(stream, state.clone()));
    }
}

#[allow(clippy::result_large_err, reason = "tungstenite chooses the callback's type")]
async fn connection(stream: TcpStream, state: Shared) {
    let mut app = None;
    let admit = |request: &Request, response: Response| {
        let url = Url::parse(&format!("ws://localhost{}", request.uri())).ok();
        let ticket = url.iter().flat_map(Url::query_pairs).find(|(key, _)| key == "ticket");
        app = ticket
            .and_then(|(_, ticket)| update_state(&state, |state| state.tickets.remove(&*ticket)));
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = StatusCode::UNAUTHORIZED;
        if app.is_some() { Ok(response) } else { Err(refusal) }
    };
    _ = stream.set_nodelay(true);
    let Ok(mut socket) = tokio_tungstenite::accept_hdr_async(stream, admit).await else { return };
    _ = socket
        .send(Message::text(json!({ "type": "hello", "num_connections": 1 }).to_string()))
        .await;
    let (sender, mut frames) = mpsc::channel(64);
    let index = update_state(&state, |state| {
        state.connections.push(Connection { app: app.unwrap_or_default(), sender: Some(sender) });
        state.connections.len() - 1
    });
    loop {
        tokio::select! {
            frame = frames.recv() => match frame {
                Some(frame) => _ = socket.send(Message::text(frame)).await,
                None => break,
            },
            message = socket.next() => match message {
                Some(Ok(Message::Text(text))) => _ = update_state(&state, |state| acknowledge(state, &text)),
                Some(Ok(_)) => {}
                _ => break,
            },
        }
    }
    update_state(&state, |state| state.connections[index].sender = None);
}

/// Records the acknowledgement in `text`. Returns `None` if it is not a valid one.
fn acknowledge(state: &mut State, text: &str) -> Option<()> {
    let ack = serde_json::from_str::<Value>(text).ok()?;
    state.envelopes.get_mut(ack["envelope_id"].as_str()?)?.is_acknowledged = true;
    Some(())
}
