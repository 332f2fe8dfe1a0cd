//! The stand-in's Gateway, with sessions, replay and close codes.

use std::collections::HashMap;

use claw_adapter::stand_in::{Shared, WebSocket, tungstenite::Message};
use futures::{SinkExt as _, StreamExt as _};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Fault, State, close, user};

pub(super) async fn serve(
    state: Shared<State>,
    query: HashMap<String, String>,
    mut socket: WebSocket,
) {
    let is_v10 = query.get("v").is_some_and(|version| version == "10");
    let ignores_heartbeats = state.borrow().fault == Some(Fault::Deaf);
    let interval = if ignores_heartbeats { 1000 } else { 41_250 };
    let hello = json!({ "op": 10, "d": { "heartbeat_interval": interval } });
    _ = socket.send(if is_v10 { Message::text(hello.to_string()) } else { close(4012) }).await;
    let (sender, mut frames) = mpsc::channel(1 << 14);
    let mut sender = Some(sender);
    let mut bot = None;
    loop {
        let answer = tokio::select! {
            frame = frames.recv() => match frame {
                Some(frame) => Some(frame),
                None => break,
            },
            message = socket.next() => match message {
                Some(Ok(Message::Text(text))) => {
                    let frame = serde_json::from_str(&text).ok().filter(|_| text.len() <= 4096).unwrap_or(Value::Null);
                    match frame["op"].as_u64() {
                        Some(1) => (!ignores_heartbeats).then(|| Message::text(r#"{"op":11}"#)),
                        Some(2 | 6) if bot.is_some() => Some(close(4005)),
                        Some(2 | 6) => match state.change(|state| start_session(state, &frame, &mut sender)) {
                            Ok(id) => {
                                bot = Some(id);
                                None
                            }
                            Err(refusal) => Some(refusal),
                        },
                        Some(_) => Some(close(4001)),
                        None => Some(close(4002)),
                    }
                }
                Some(Ok(Message::Close(Some(frame)))) if matches!(frame.code.into(), 1000_u16 | 1001) => {
                    state.change(|state| bot.and_then(|bot| state.bots.get_mut(&bot)?.session.take()));
                    break;
                }
                Some(Ok(_)) => None,
                _ => break,
            },
        };
        if let Some(answer) = answer {
            _ = socket.send(answer).await;
        }
    }
}

/// Handles an Identify or a Resume. Returns the bot's id, or the frame that refuses it.
fn start_session(
    state: &mut State,
    frame: &Value,
    sender: &mut Option<mpsc::Sender<Message>>,
) -> Result<String, Message> {
    let data = &frame["d"];
    let id = state.bot_for_token(data["token"].as_str().unwrap_or_default()).ok_or(close(4004))?;
    let session = state.id();
    let bot = state.bots.entry(id.clone()).or_default();
    if frame["op"] == 2 {
        let intents = data["intents"].as_u64().ok_or(close(4013))?;
        if intents & (1 << 15) != 0 && state.fault == Some(Fault::NoContentIntent) {
            return Err(close(4014));
        }
        let ready = json!({
            "v": 10, "user": user(&id), "guilds": [], "session_id": session, "resume_gateway_url": state.gateway,
            "application": { "id": id, "flags": 0 },
        });
        bot.session = Some((session, Vec::new()));
        bot.connection = sender.take();
        bot.dispatch("READY", &ready);
    } else {
        let session = bot.session.clone().filter(|(id, _)| data["session_id"] == *id);
        let (_, events) = session.ok_or(Message::text(r#"{"op":9,"d":false}"#))?;
        let missed =
            data["seq"].as_u64().and_then(|seq| events.get(seq as usize..)).ok_or(close(4007))?;
        bot.connection = sender.take();
        missed.iter().for_each(|event| bot.push(Message::text(event.to_string())));
        bot.dispatch("RESUMED", &json!({}));
    }
    bot.greetings.push(frame.clone());
    Ok(id)
}
