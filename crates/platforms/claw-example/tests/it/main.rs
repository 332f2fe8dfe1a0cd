//! Runs the conformance suite, which every adapter must pass, against a stand-in for the imaginary platform.
#![cfg(test)]

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use base64::prelude::*;
use claw_adapter::{
    protocol::{
        AccountId, Chat, MessageId,
        adapter::{AccountSettings, Adapter, Platform as _},
    },
    stand_in::{IntoResponse as _, Request, Servers, Shared, StatusCode},
};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use futures::FutureExt as _;
use serde_json::{Value, json};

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
    state: Shared<ServerState>,
    _servers: Servers,
}

#[tokio::test]
async fn the_example_conforms() {
    conformance::adapter(async || {
        let state = Shared::default();
        let mut servers = Servers::default();
        let shared = state.clone();
        let respond =
            move |request| answer(shared.clone(), request).map(|answer| answer.into_response());
        let url = servers.http(1 << 20, respond).await.unwrap();
        StandIn { url, state, _servers: servers }
    })
    .await;
}

async fn answer(state: Shared<ServerState>, request: Request) -> Result<Vec<u8>, StatusCode> {
    if request.header("authorization") != "Bearer test-key" {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let answer = match request.uri.path().rsplit_once('/').unwrap() {
        ("/files", id) => {
            return state.borrow().files.get(id).cloned().ok_or(StatusCode::NOT_FOUND);
        }
        ("/me", "id") => state.change(|state| {
            state.is_hanging_up = false;
            state.logins += 1;
            json!("bot")
        }),
        ("/send", key) => {
            let body = serde_json::from_slice(&request.body).unwrap();
            state.change(|state| state.post(key.into(), &body))?
        }
        ("/events", after) => {
            let after = after.parse().unwrap();
            state.change(|state| state.confirmed = after);
            state.until(|state| state.is_hanging_up || state.events.len() > after).await;
            if state.borrow().is_hanging_up {
                return Err(StatusCode::BAD_GATEWAY);
            }
            json!(state.borrow().events[after..])
        }
        _ => return Err(StatusCode::NOT_FOUND),
    };
    Ok(answer.to_string().into())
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
        self.state.change(|state| {
            state.files.extend(attachment.map(|(_, bytes)| (id.clone(), bytes)));
            state.events.push(event);
        });
        id.into()
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.state.borrow().has_confirmed(message))
    }

    async fn acknowledged(&self, message: &MessageId) {
        self.state.until(|state| state.has_confirmed(message)).await;
    }

    async fn redeliver(&self, message: &MessageId) {
        let index: usize = message.as_str().parse().unwrap();
        self.state.change(|state| state.events.push(state.events[index].clone()));
    }

    async fn send_garbage(&self) {
        self.state.change(|state| state.events.push(json!(7)));
    }

    async fn hang_up(&self) {
        let before = self.state.borrow().logins;
        self.state.change(|state| state.is_hanging_up = true);
        self.state.until(|state| state.logins > before).await;
    }

    fn fail_next_send(&self, fault: Fault) {
        self.state.change(|state| state.fault = Some(fault));
    }

    fn posted(&self) -> Vec<Posted> {
        self.state.borrow().posted.clone()
    }
}
