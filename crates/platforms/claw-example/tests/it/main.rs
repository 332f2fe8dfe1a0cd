//! Runs the conformance suite, which every adapter must pass, against a stand-in for the imaginary platform.
#![cfg(test)]

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::post,
};
use base64::prelude::*;
use claw_protocol::{
    AccountId, Chat, MessageId,
    adapter::{AccountSettings, Adapter, Platform as _},
};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use serde_json::{Value, json};
use tokio::sync::watch;

/// Everything that the imaginary platform holds.
#[derive(Default)]
struct ServerState {
    events: Vec<Value>,
    confirmed: usize,
    files: HashMap<String, Vec<u8>>,
    keys: Vec<String>,
    posted: Vec<Posted>,
    fault: Option<Fault>,
    is_hanging_up: bool,
    logins: usize,
}

struct StandIn {
    url: String,
    state: watch::Sender<ServerState>,
}

#[tokio::test]
async fn the_example_conforms() {
    conformance::adapter(async || {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = watch::Sender::default();
        let router = Router::new().route("/{route}/{id}", post(answer)).with_state(state.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        StandIn { url, state }
    })
    .await;
}

async fn answer(
    State(state): State<watch::Sender<ServerState>>,
    Path((route, id)): Path<(String, String)>,
    headers: HeaderMap,
    body: String,
) -> Result<Vec<u8>, StatusCode> {
    if headers["authorization"] != "Bearer test-key" {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let mut answer = Err(StatusCode::BAD_GATEWAY);
    match route.as_str() {
        "files" => return state.borrow().files.get(&id).cloned().ok_or(StatusCode::NOT_FOUND),
        "me" => state.send_modify(|state| {
            state.is_hanging_up = false;
            state.logins += 1;
            answer = Ok(json!("bot"));
        }),
        "send" => {
            let body = serde_json::from_str(&body).unwrap();
            state.send_modify(|state| answer = state.post(id, &body));
        }
        _ => {
            let after = id.parse().unwrap();
            let mut changes = state.subscribe();
            state.send_modify(|state| state.confirmed = after);
            let state = changes
                .wait_for(|state| state.is_hanging_up || state.events.len() > after)
                .await
                .unwrap();
            if !state.is_hanging_up {
                answer = Ok(json!(state.events[after..]));
            }
        }
    }
    answer.map(|answer| answer.to_string().into())
}

impl ServerState {
    fn post(&mut self, key: String, body: &Value) -> Result<Value, StatusCode> {
        let text = body["text"].as_str().unwrap();
        match self.fault.take() {
            Some(Fault::RateLimit) => return Err(StatusCode::TOO_MANY_REQUESTS),
            Some(Fault::Refusal) => return Err(StatusCode::FORBIDDEN),
            None if text.chars().count() > 4000 => return Err(StatusCode::BAD_REQUEST),
            None if self.keys.contains(&key) => return Ok(key.into()),
            None => self.keys.push(key.clone()),
        }
        let file = body["file"].as_str().map(|file| BASE64_STANDARD.decode(file).unwrap());
        let attachments = file.into_iter().collect();
        self.posted.push(Posted {
            chat: body["chat"].as_str().unwrap().into(),
            text: text.into(),
            pings: false,
            attachments,
        });
        Ok(key.into())
    }

    fn has_confirmed(&self, message: &MessageId) -> bool {
        self.events[..self.confirmed].iter().any(|event| event["id"] == message.as_str())
    }
}

#[async_trait]
impl Counterpart for StandIn {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let token = if is_wrong { "wrong-secret" } else { "test-key" };
        let keys = json!({ "api_base": self.url, "token": token });
        let account = AccountSettings::new(AccountId::new("example", "default"), keys);
        claw_example::Example.open(&account).await.unwrap()
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: "bot".into(),
            person: "mei".into(),
            private: Chat::private("mei"),
            group: Chat::group("team"),
        }
    }

    async fn say(&self, Saying { chat, text, quote, attachment, .. }: Saying) -> MessageId {
        let id = self.state.borrow().events.len().to_string();
        let mentions = if chat.is_private() { vec![] } else { vec!["bot"] };
        let file = attachment.as_ref().map(|(kind, _)| (kind, &id));
        let event = json!({
            "id": id,
            "chat": chat,
            "from": "mei",
            "at": jiff::Timestamp::now(),
            "text": text,
            "mentions": mentions,
            "quote": quote,
            "file": file,
        });
        self.state.send_modify(|state| {
            state.files.extend(attachment.map(|(_, bytes)| (id.clone(), bytes)));
            state.events.push(event);
        });
        id.into()
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.state.borrow().has_confirmed(message))
    }

    async fn acknowledged(&self, message: &MessageId) {
        self.state.subscribe().wait_for(|state| state.has_confirmed(message)).await.unwrap();
    }

    async fn redeliver(&self, message: &MessageId) {
        let index: usize = message.as_str().parse().unwrap();
        self.state.send_modify(|state| state.events.push(state.events[index].clone()));
    }

    async fn send_garbage(&self) {
        self.state.send_modify(|state| state.events.push(json!(7)));
    }

    async fn hang_up(&self) {
        let before = self.state.borrow().logins;
        self.state.send_modify(|state| state.is_hanging_up = true);
        self.state.subscribe().wait_for(|state| state.logins > before).await.unwrap();
    }

    fn fail_next_send(&self, fault: Fault) {
        self.state.send_modify(|state| state.fault = Some(fault));
    }

    fn posted(&self) -> Vec<Posted> {
        self.state.borrow().posted.clone()
    }

    async fn choose(&self, _: usize) -> bool {
        false
    }
}
