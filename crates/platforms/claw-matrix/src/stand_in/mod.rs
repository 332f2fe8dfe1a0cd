//! An imitation of a homeserver on loopback, with one bot.
//!
//! It is for tests, and promises nothing. As Synapse does, it cuts a long timeline short, gives a newly joined room with
//! its past, drops a repeated transaction, empties a redacted event, and refuses an event of over 65,536 bytes.

mod http;

use std::{collections::HashMap, io};

use claw_adapter::stand_in::{Servers, Shared};
use jiff::Timestamp;
use serde_json::{Value, json};

/// The bot's user id.
pub const BOT: &str = "@claw:example.com";
const TOKEN: &str = "test-key";

/// The homeserver. It stops when this is dropped.
pub struct StandIn {
    state: Shared<State>,
    _servers: Servers,
}

#[derive(Default)]
struct State {
    url: String,
    /// Every event of every room. A token is a place in this list.
    events: Vec<Value>,
    rooms: usize,
    transactions: HashMap<String, String>,
    files: Vec<Vec<u8>>,
    /// The `since` of the last sync, and how many syncs have begun.
    since: usize,
    syncs: usize,
    breaks_sync: bool,
    /// The status and the body with which the next send fails.
    next_refusal: Option<(u16, Value)>,
}

impl StandIn {
    /// Starts the homeserver.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn start() -> io::Result<Self> {
        let state = Shared::<State>::default();
        let mut servers = Servers::default();
        let shared = state.clone();
        let url =
            servers.http(1 << 20, move |request| http::respond(shared.clone(), request)).await?;
        state.change(|state| state.url = url);
        Ok(Self { state, _servers: servers })
    }

    /// Returns the settings of an account that is the bot.
    pub fn settings(&self) -> Value {
        json!({ "homeserver": self.state.borrow().url, "access_token": TOKEN })
    }

    /// Makes a room that `members` have joined, and returns its id. Each is called Mei.
    pub fn room(&self, name: Option<&str>, members: &[&str]) -> String {
        self.state.change(|state| {
            let room = state.new_room();
            members.iter().for_each(|user| state.set_membership(&room, user, user, "join"));
            if let Some(name) = name {
                state.add(&room, json!({ "type": "m.room.name", "sender": members.first(), "state_key": "", "content": { "name": name } }));
            }
            room
        })
    }

    /// Has `sender` give `user` this membership.
    pub fn set_membership(&self, room: &str, sender: &str, user: &str, membership: &str) {
        self.state.change(|state| state.set_membership(room, sender, user, membership));
    }

    /// Has `sender` send an event, and returns its id.
    pub fn send(&self, room: &str, sender: &str, kind: &str, content: Value) -> String {
        let mut event = json!({ "type": kind, "sender": sender });
        event["content"] = content;
        self.state.change(|state| state.add(room, event))
    }

    /// Has `sender` write `text`, and returns the event's id.
    pub fn say(&self, room: &str, sender: &str, text: &str) -> String {
        self.send(room, sender, "m.room.message", json!({ "msgtype": "m.text", "body": text }))
    }

    /// Has `sender` redact an event.
    pub fn redact(&self, room: &str, sender: &str, id: &str) {
        self.state.change(|state| state.redact(room, sender, id));
    }

    /// Puts an event that has been delivered into the next sync too.
    pub fn redeliver(&self, id: &str) {
        self.state.change(|state| {
            let event = state.events.iter().find(|event| event["event_id"] == id).cloned();
            state.events.extend(event);
        });
    }

    /// Stores `bytes`, and returns their `mxc://` URL.
    pub fn host(&self, bytes: &[u8]) -> String {
        self.state.change(|state| state.host(bytes))
    }

    /// Returns the bytes at an `mxc://` URL.
    pub fn file(&self, url: &str) -> Option<Vec<u8>> {
        let number: usize = url.rsplit('/').next()?.parse().ok()?;
        self.state.borrow().files.get(number).cloned()
    }

    /// Returns whether a sync has been asked for from a place past the event `id`.
    pub fn is_past(&self, id: &str) -> bool {
        self.state.borrow().is_past(id)
    }

    /// Waits until [`is_past`](Self::is_past) holds.
    pub async fn past(&self, id: &str) {
        self.state.until(|state| state.is_past(id)).await;
    }

    /// Fails the sync that is open, or else the next, and waits for the one after it.
    pub async fn break_sync(&self) {
        self.state.change(|state| state.breaks_sync = true);
        let syncs = self.state.find(|state| (!state.breaks_sync).then_some(state.syncs)).await;
        self.state.until(|state| state.syncs > syncs).await;
    }

    /// Fails the next send with this status and body.
    pub fn refuse_next(&self, status: u16, body: Value) {
        self.state.change(|state| state.next_refusal = Some((status, body)));
    }

    /// Returns the events of type `kind` that the bot has sent.
    pub fn sent(&self, kind: &str) -> Vec<Value> {
        let state = self.state.borrow();
        state
            .events
            .iter()
            .filter(|event| event["sender"] == BOT && event["type"] == kind)
            .cloned()
            .collect()
    }
}

impl State {
    fn new_room(&mut self) -> String {
        self.rooms += 1;
        format!("!room{}:example.com", self.rooms)
    }

    fn add(&mut self, room: &str, mut event: Value) -> String {
        let id = format!("$event/{}+", self.events.len());
        event["event_id"] = id.as_str().into();
        event["room_id"] = room.into();
        event["origin_server_ts"] = Timestamp::now().as_millisecond().into();
        self.events.push(event);
        id
    }

    /// Returns the content of the room's newest state event of this type and key.
    fn state(&self, room: &str, kind: &str, key: &str) -> Option<&Value> {
        let is_it = |event: &&Value| {
            event["room_id"] == room && event["type"] == kind && event["state_key"] == key
        };
        self.events.iter().rfind(is_it).map(|event| &event["content"])
    }

    fn bot_membership(&self, room: &str) -> &str {
        self.state(room, "m.room.member", BOT)
            .and_then(|content| content["membership"].as_str())
            .unwrap_or("leave")
    }

    fn set_membership(&mut self, room: &str, sender: &str, user: &str, membership: &str) {
        let unsigned = json!({ "prev_content": self.state(room, "m.room.member", user) });
        let content = json!({ "membership": membership, "displayname": "Mei" });
        self.add(room, json!({ "type": "m.room.member", "sender": sender, "state_key": user, "content": content, "unsigned": unsigned }));
    }

    fn redact(&mut self, room: &str, sender: &str, id: &str) -> String {
        for event in self.events.iter_mut().filter(|event| event["event_id"] == id) {
            event["content"] = json!({});
            event["unsigned"] = json!({ "redacted_because": { "sender": sender } });
        }
        self.add(
            room,
            json!({ "type": "m.room.redaction", "sender": sender, "content": { "redacts": id } }),
        )
    }

    fn host(&mut self, bytes: &[u8]) -> String {
        self.files.push(bytes.into());
        format!("mxc://example.com/{}", self.files.len() - 1)
    }

    fn is_past(&self, id: &str) -> bool {
        self.events.iter().take(self.since).any(|event| event["event_id"] == id)
    }
}
