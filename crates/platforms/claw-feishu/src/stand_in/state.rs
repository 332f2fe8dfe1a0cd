//! The tenant's state, and the events that it delivers to apps.

use std::collections::{BTreeMap, HashMap, VecDeque};

use claw_transport::ws::Sender;
use jiff::Timestamp;
use prost::Message as _;
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use super::{Page, Posted, Say, StandIn};
use crate::frame::{DATA, Frame};

pub(super) const SERVICE: i32 = 7;

#[derive(Default)]
pub(super) struct TenantState {
    pub socket_url: String,
    pub apps: BTreeMap<String, App>,
    pub messages: Vec<StoredMessage>,
    pub posted: Vec<Posted>,
    /// The bots' reactions, each as the app, the message's id and the reaction's name.
    pub reactions: Vec<(String, String, String)>,
    pub deliveries: Vec<Delivery>,
    pub files: HashMap<String, Vec<u8>>,
    /// The keys of the files that were uploaded as Opus. Only these can be voice messages, and they cannot be files.
    pub opus_files: Vec<String>,
    /// The paths whose scopes the apps lack, by how they start.
    pub withheld_paths: Vec<String>,
    pub uuids: HashMap<(String, String), String>,
    pub faults: VecDeque<i64>,
    pub pages: Vec<Page>,
    pub calls: Vec<String>,
    pub token_epoch: usize,
    pub marks_bots: bool,
}

#[derive(Default)]
pub(super) struct App {
    pub connection: Option<(Sender, AbortHandle)>,
    pub connections: usize,
}

pub(super) struct StoredMessage {
    pub id: String,
    /// The name of a person or of an app.
    pub from: String,
    pub say: Say,
    pub is_recalled: bool,
}

pub(super) struct Delivery {
    pub app: String,
    /// What the delivery is about: the message's id for a message, and otherwise the event's id.
    pub about: String,
    pub event: Value,
    pub answer: Option<Value>,
}

impl TenantState {
    pub(super) fn find(&self, id: &str) -> Option<&StoredMessage> {
        self.messages.iter().find(|message| message.id == id)
    }

    pub(super) fn store(&mut self, from: &str, say: Say) -> String {
        let id = format!("om_test_{}", self.messages.len() + 1);
        self.messages.push(StoredMessage {
            id: id.clone(),
            from: from.into(),
            say,
            is_recalled: false,
        });
        id
    }

    pub(super) fn is_member(app: &str, chat: &str) -> bool {
        chat == StandIn::GROUP || chat.starts_with(&StandIn::private_chat(app, ""))
    }

    pub(super) fn ids(&self, viewer: &str, who: &str) -> Value {
        let user_id = (!self.apps.contains_key(who)).then(|| format!("test_{who}"));
        json!({
            "open_id": StandIn::open_id(viewer, who),
            "union_id": StandIn::union_id(who),
            "user_id": user_id,
        })
    }

    pub(super) fn mentions(&self, viewer: &str, say: &Say) -> Vec<Value> {
        let mention = |(who, number): (&String, usize)| {
            let mut mention = json!({
                "key": format!("@_user_{number}"),
                "id": self.ids(viewer, who),
                "name": who,
            });
            if self.marks_bots {
                mention["mentioned_type"] =
                    if self.apps.contains_key(who) { "bot" } else { "user" }.into();
            }
            mention
        };
        say.mentions.iter().zip(1..).map(mention).collect()
    }

    /// Delivers a message to every app in its chat, except its author.
    pub(super) fn announce(&mut self, id: &str) {
        for app in self.audience(id) {
            let StoredMessage { from, say, .. } = self.find(id).expect("it was stored");
            if *from == app {
                continue;
            }
            let kind = if self.apps.contains_key(from) { "bot" } else { "user" };
            let event = json!({
                "sender": { "sender_id": self.ids(&app, from), "sender_type": kind },
                "message": {
                    "message_id": id,
                    "root_id": say.bare_root.as_ref().or(say.parent.as_ref()),
                    "parent_id": say.parent,
                    "thread_id": say.thread.as_ref().filter(|_| say.bare_root.is_none()),
                    "create_time": now(),
                    "chat_id": say.chat,
                    "chat_type": if say.chat == StandIn::GROUP { "group" } else { "p2p" },
                    "message_type": say.kind,
                    "content": say.wire_content(false),
                    "mentions": self.mentions(&app, say),
                },
            });
            self.deliver(&app, id, "im.message.receive_v1", event);
        }
    }

    /// Returns the apps that are in the chat of `message`.
    pub(super) fn audience(&self, message: &str) -> Vec<String> {
        let chat = &self.find(message).expect("there is no such message").say.chat;
        self.apps.keys().filter(|app| Self::is_member(app, chat)).cloned().collect()
    }

    pub(super) fn next_event_id(&self) -> String {
        format!("ev_test_{}", self.deliveries.len())
    }

    pub(super) fn deliver(&mut self, app: &str, about: &str, kind: &str, event: Value) {
        let header = json!({
            "event_id": self.next_event_id(), "event_type": kind, "create_time": now(),
            "token": "", "app_id": StandIn::app_id(app), "tenant_key": "test",
        });
        let event = json!({ "schema": "2.0", "header": header, "event": event });
        self.deliveries.push(Delivery {
            app: app.into(),
            about: about.into(),
            event,
            answer: None,
        });
        self.push(self.deliveries.len() - 1);
    }

    /// Writes a delivery in parts of 512 bytes, last part first, if its app is connected.
    pub(super) fn push(&self, index: usize) {
        let delivery = &self.deliveries[index];
        let Some((sender, _)) = &self.apps[&delivery.app].connection else { return };
        let payload = delivery.event.to_string().into_bytes();
        let parts = payload.chunks(512.max(payload.len() / 8));
        let sum = parts.len();
        let is_press = delivery.event["header"]["event_type"] == "card.action.trigger";
        for (seq, part) in parts.enumerate().rev() {
            let mut frame = Frame::new(SERVICE, DATA, if is_press { "card" } else { "event" })
                .with("message_id", index)
                .with("sum", sum)
                .with("seq", seq)
                .with("trace_id", "test");
            frame.seq_id = index as u64 + 1;
            frame.payload = Some(part.into());
            _ = sender.binary(frame.encode_to_vec());
        }
    }
}

impl Delivery {
    pub(super) fn is_acknowledged(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer["code"] == 200)
    }
}

pub(super) fn now() -> String {
    Timestamp::now().as_millisecond().to_string()
}
