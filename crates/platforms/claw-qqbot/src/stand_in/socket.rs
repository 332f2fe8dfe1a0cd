//! The stand-in's socket.

use claw_adapter::stand_in::{
    Shared, WebSocket,
    tungstenite::{Message, protocol::CloseFrame},
};
use futures::{SinkExt as _, StreamExt as _};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::State;

const MAX_QUEUED_FRAMES: usize = 8192;

pub(super) async fn serve(state: Shared<State>, mut socket: WebSocket) {
    _ = socket
        .send(Message::text(json!({ "op": 10, "d": { "heartbeat_interval": 1000 } }).to_string()))
        .await;
    let (sender, mut frames) = mpsc::channel(MAX_QUEUED_FRAMES);
    // The state gets the only sender once a session has begun, so that it can drop the connection.
    let mut sender = Some(sender);
    loop {
        let answer = tokio::select! {
            frame = frames.recv() => match frame {
                Some(frame) => Some(frame),
                None => break,
            },
            received = socket.next() => match received {
                Some(Ok(Message::Text(text))) => {
                    let frame = serde_json::from_str(&text).unwrap_or_default();
                    state.change(|state| answer(state, &frame, &mut sender))
                }
                Some(Ok(_)) => None,
                _ => break,
            },
        };
        if let Some(answer) = answer {
            _ = socket.send(answer).await;
        }
    }
    drop(frames);
    state.change(|state| state.connection.take_if(|connection| connection.is_closed()));
}

pub(super) fn close_frame(code: u16) -> Message {
    Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() }))
}

fn answer(
    state: &mut State,
    frame: &Value,
    sender: &mut Option<mpsc::Sender<Message>>,
) -> Option<Message> {
    let data = &frame["d"];
    let text = |frame: Value| Some(Message::text(frame.to_string()));
    match frame["op"].as_u64() {
        Some(1) => {
            state.seen.heartbeats += 1;
            text(json!({ "op": 11 }))
        }
        Some(2 | 6) if data["token"] != *state.authorization() => Some(close_frame(4004)),
        Some(2) if data["intents"].as_u64().is_none_or(|intents| intents & 1 << 25 == 0) => {
            Some(close_frame(4013))
        }
        Some(2) => {
            state.seen.sessions += 1;
            state.session = Some(Vec::new());
            state.connection = sender.take();
            let ready = json!({ "version": 1, "session_id": session_id(state), "user": { "id": "10002", "username": "Claw", "bot": true } });
            state.dispatch("READY", "", ready);
            None
        }
        Some(6) => {
            let sequence = data["seq"].as_u64().unwrap_or(0) as usize;
            let frames =
                state.session.as_ref().filter(|_| data["session_id"] == *session_id(state));
            let Some(missed) = frames.and_then(|frames| frames.get(sequence..)).map(<[_]>::to_vec)
            else {
                return text(json!({ "op": 9, "d": false }));
            };
            state.seen.resumes.push(sequence);
            state.connection = sender.take();
            for frame in missed.iter().filter(|frame| frame["t"] != "RESUMED") {
                state.write(Message::text(frame.to_string()));
            }
            state.dispatch("RESUMED", "", "".into());
            None
        }
        _ => Some(close_frame(4001)),
    }
}

fn session_id(state: &State) -> String {
    format!("session{:04}", state.seen.sessions)
}
