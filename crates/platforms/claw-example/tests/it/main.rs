//! The example passes the suite that every adapter must, against a stand-in for its imaginary platform.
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

#[derive(Default)]
struct World {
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
    world: watch::Sender<World>,
}

#[tokio::test]
async fn the_example_conforms() {
    conformance::adapter(async || {
        let (listener, world) =
            (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::Sender::default());
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(
                listener,
                Router::new().route("/{route}/{id}", post(answer)).with_state(world.clone()),
            )
            .into_future(),
        );
        StandIn { url, world }
    })
    .await;
}

async fn answer(
    State(world): State<watch::Sender<World>>,
    Path((route, id)): Path<(String, String)>,
    headers: HeaderMap,
    body: String,
) -> Result<Vec<u8>, StatusCode> {
    if headers["authorization"] != "Bearer test-key" {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let mut answer = Err(StatusCode::BAD_GATEWAY);
    match route.as_str() {
        "files" => return world.borrow().files.get(&id).cloned().ok_or(StatusCode::NOT_FOUND),
        "me" => world.send_modify(|world| {
            (answer, world.is_hanging_up, world.logins) =
                (Ok(json!("bot")), false, world.logins + 1)
        }),
        "send" => world
            .send_modify(|world| answer = world.post(id, &serde_json::from_str(&body).unwrap())),
        _ => {
            let (after, mut changes) = (id.parse().unwrap(), world.subscribe());
            world.send_modify(|world| world.confirmed = after);
            let world = changes
                .wait_for(|world| world.is_hanging_up || world.events.len() > after)
                .await
                .unwrap();
            answer = if world.is_hanging_up { answer } else { Ok(json!(world.events[after..])) };
        }
    }
    answer.map(|answer| answer.to_string().into())
}

impl World {
    fn post(&mut self, key: String, body: &Value) -> Result<Value, StatusCode> {
        let text = body["text"].as_str().unwrap();
        match self.fault.take() {
            Some(Fault::RateLimit) => return Err(StatusCode::TOO_MANY_REQUESTS),
            Some(Fault::Refusal) => return Err(StatusCode::FORBIDDEN),
            None if text.chars().count() > 4000 => return Err(StatusCode::BAD_REQUEST),
            None if self.keys.contains(&key) => return Ok(key.into()),
            None => self.keys.push(key.clone()),
        }
        let attachments = body["file"]
            .as_str()
            .iter()
            .map(|file| BASE64_STANDARD.decode(file).unwrap())
            .collect();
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
        let settings = json!({ "api_base": self.url, "token": if is_wrong { "wrong-secret" } else { "test-key" } });
        claw_example::Example
            .open(&AccountSettings::new(AccountId::new("example", "default"), settings))
            .await
            .unwrap()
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
        let id = self.world.borrow().events.len().to_string();
        let (mentions, file) = (
            if chat.is_private() { vec![] } else { vec!["bot"] },
            attachment.as_ref().map(|(kind, _)| (kind, &id)),
        );
        let event = json!({ "id": id, "chat": chat, "from": "mei", "at": jiff::Timestamp::now(), "text": text, "mentions": mentions, "quote": quote, "file": file });
        self.world.send_modify(|world| {
            world.files.extend(attachment.map(|(_, bytes)| (id.clone(), bytes)));
            world.events.push(event);
        });
        id.into()
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.world.borrow().has_confirmed(message))
    }

    async fn acknowledged(&self, message: &MessageId) {
        self.world.subscribe().wait_for(|world| world.has_confirmed(message)).await.unwrap();
    }

    async fn redeliver(&self, message: &MessageId) {
        self.world.send_modify(|world| {
            world.events.push(world.events[message.as_str().parse::<usize>().unwrap()].clone())
        });
    }

    async fn send_garbage(&self) {
        self.world.send_modify(|world| world.events.push(json!(7)));
    }

    async fn hang_up(&self) {
        let before = self.world.borrow().logins;
        self.world.send_modify(|world| world.is_hanging_up = true);
        self.world.subscribe().wait_for(|world| world.logins > before).await.unwrap();
    }

    fn fail_next_send(&self, fault: Fault) {
        self.world.send_modify(|world| world.fault = Some(fault));
    }

    fn posted(&self) -> Vec<Posted> {
        self.world.borrow().posted.clone()
    }

    async fn choose(&self, _: usize) -> bool {
        false
    }
}
