//! An imitation of NapCat, for tests of the adapter and of whole gateways.
//!
//! Like NapCat, it queues nothing for a closed socket but keeps history, answers an empty history with error 1200,
//! and completes a forward handshake before it refuses the token. Unlike NapCat, it refuses what is legal but unsafe:
//! a message in string form, a private send that names a group, a file given as a path, and a reaction in private.
//!
//! Its waits have no deadline of their own, and it panics where a test has misused it.
//!
//! This module is for tests, and promises nothing: it may change in any release.

mod actions;
mod notices;
mod socket;

use std::{
    collections::{HashMap, VecDeque},
    sync::Mutex,
};

use claw_adapter::stand_in::Shared;
use claw_transport::ws::{Listener, Sender};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::lock;

/// One QQ account, as its OneBot implementation presents it. Dropping it closes its connections.
pub struct StandIn {
    state: Shared<State>,
    dialers: Mutex<JoinSet<()>>,
    listener: Mutex<Option<Listener<socket::ForwardGate>>>,
}

/// A message or a file that reached a chat.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Sent {
    /// The id that it was given.
    pub id: i64,
    /// The group, or the other person.
    pub chat: i64,
    /// Whether the chat is a group.
    pub group: bool,
    /// Its text segments, joined. The messages of a merged forward have a line break between them.
    pub text: String,
    /// Its segments. An upload is one `file` segment, with `name` and `file`. A merged forward is its `node`s.
    pub segments: Vec<Value>,
}

/// A reaction that the bot put on a message.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Reacted {
    /// The message.
    pub message_id: i64,
    /// A QQ face's id, or a code point.
    pub emoji_id: u32,
}

/// The outcome of a send, as a test chooses it with [`StandIn::next_sends`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
#[doc(alias = "SendOutcome")]
pub enum Fate {
    /// It is posted, and the receipt is sent.
    Posted,
    /// It is not posted, and the answer is an error.
    Refused,
    /// It is posted, but the answer is NapCat's time-out.
    PostedButTimedOut,
    /// It is not posted, and the answer is that same time-out.
    BlockedAndTimedOut,
    /// It is posted, and no answer is ever sent.
    ReceiptWithheld,
}

#[derive(Default)]
struct State {
    self_id: i64,
    last_id: i64,
    peers: Vec<Peer>,
    /// How many sockets have ever opened.
    opened: u64,
    /// Sockets up to this number are told to close.
    close_up_to: u64,
    is_hung_up: bool,
    is_llbot: bool,
    /// Each chat's messages, oldest first. The key is whether the chat is a group, and its number.
    history: HashMap<(bool, i64), Vec<Value>>,
    /// The key in `history` of each message, by its id. Without it, a long trial would spend its time searching.
    chats: HashMap<i64, (bool, i64)>,
    /// The members of each group.
    members: HashMap<i64, Vec<Value>>,
    sent: Vec<Sent>,
    reacted: Vec<Reacted>,
    /// How the next sends end, in order.
    send_outcomes: VecDeque<Fate>,
    actions: Vec<String>,
    scripted: HashMap<String, Result<Value, i64>>,
    /// History requests that wait for their answers, while those are stalled.
    stalled: Option<Vec<(Sender, Value)>>,
}

struct Peer {
    number: u64,
    takes_events: bool,
    socket: Sender,
}

/// A `text` segment.
pub fn text(text: &str) -> Value {
    json!({ "type": "text", "data": { "text": text } })
}

/// An `at` segment.
pub fn at(user: i64) -> Value {
    json!({ "type": "at", "data": { "qq": user.to_string() } })
}

/// A `reply` segment.
pub fn reply(message_id: i64) -> Value {
    json!({ "type": "reply", "data": { "id": message_id.to_string() } })
}

impl StandIn {
    /// Creates the QQ account `self_id`, which is not yet connected.
    pub fn new(self_id: i64) -> Self {
        let state = Shared::new(State { self_id, last_id: 1000, ..State::default() });
        Self { state, dialers: Mutex::default(), listener: Mutex::default() }
    }

    /// Switches to imitating LLBot: ids are signed hashes, and history is paged by each chat's sequence numbers.
    pub fn imitate_llbot(&self) {
        self.state.change(|state| state.is_llbot = true);
    }

    /// Dials `url` as a `Universal` reverse WebSocket, and again after every loss.
    pub fn dial(&self, url: &str, token: Option<&str>) {
        self.dial_as("Universal", url, token);
    }

    /// Like [`Self::dial`], with another `X-Client-Role`. Each call adds a connection.
    pub fn dial_as(&self, role: &'static str, url: &str, token: Option<&str>) {
        let bearer = format!("Bearer {}", token.unwrap_or_default());
        lock(&self.dialers).spawn(socket::dial(self.state.clone(), role, url.into(), bearer));
    }

    /// Serves forward WebSockets at `/`, `/api` and `/event` on a free loopback port, and returns `ws://HOST:PORT`.
    pub fn listen(&self, token: Option<&str>) -> String {
        let gate = socket::ForwardGate { state: self.state.clone(), token: token.map(Into::into) };
        let listener =
            Listener::bind(([127, 0, 0, 1], 0).into(), gate).expect("a free loopback port");
        listener.serve();
        format!("ws://{}", lock(&self.listener).insert(listener).address())
    }

    /// Waits until exactly `count` sockets are open.
    pub async fn connections(&self, count: usize) {
        self.state.find(|state| (state.peers.len() == count).then_some(())).await;
    }

    /// Closes every socket, and neither dials nor accepts until [`Self::come_back`].
    pub async fn hang_up(&self) {
        self.state.change(State::hang_up);
        self.connections(0).await;
    }

    /// Starts dialling and accepting again after [`Self::hang_up`].
    #[doc(alias = "reconnect")]
    pub fn come_back(&self) {
        self.state.change(|state| state.is_hung_up = false);
    }

    /// Delivers a private message from `user`, and returns its id. `message` is a string in the CQ form, or an array of
    /// segments.
    pub fn private(&self, user: i64, message: impl Into<Value>) -> i64 {
        self.message(json!({ "user_id": user, "message": message.into() }))
    }

    /// Delivers a message from `user` in a group, and returns its id.
    pub fn group(&self, group: i64, user: i64, message: impl Into<Value>) -> i64 {
        self.message(json!({ "group_id": group, "user_id": user, "message": message.into() }))
    }

    /// Delivers a message in which `fields`, such as `time` or `message_id`, replace the defaults. Returns its id.
    pub fn message(&self, fields: Value) -> i64 {
        self.state.change(|state| {
            let (id, event) = state.record_message(fields);
            state.broadcast(&event.to_string());
            id
        })
    }

    /// Like [`Self::message`], but the message reaches only the history, as if its event had been lost.
    #[doc(alias = "missed_message")]
    pub fn unheard(&self, fields: Value) -> i64 {
        self.state.change(|state| state.record_message(fields).0)
    }

    /// Has `user` add or remove a reaction. `emoji` is a QQ face's id, such as `76u32`, or a `char`.
    pub fn react(&self, group: i64, user: i64, message_id: i64, emoji: impl Into<u32>, add: bool) {
        self.event(json!({
            "post_type": "notice",
            "notice_type": "group_msg_emoji_like",
            "group_id": group,
            "user_id": user,
            "message_id": message_id,
            "is_add": add,
            "likes": [{ "emoji_id": emoji.into().to_string(), "count": u8::from(add) }],
        }));
    }

    /// Waits until the bot has reacted at least `count` times, and returns all its reactions.
    pub async fn reacted(&self, count: usize) -> Vec<Reacted> {
        self.state.find(|state| (state.reacted.len() >= count).then(|| state.reacted.clone())).await
    }

    /// Sends the event of the message `id` once more.
    pub fn redeliver(&self, id: i64) {
        let state = self.state.borrow();
        state.broadcast(&state.find(id).expect("a message with that id").to_string());
    }

    /// Sends an event, with `time` and `self_id` added if it lacks them.
    pub fn event(&self, fields: Value) {
        let state = self.state.borrow();
        state.broadcast(&state.with_common_fields(fields).to_string());
    }

    /// Sends a heartbeat that says whether the QQ account is online.
    pub fn heartbeat(&self, online: bool) {
        let status = json!({ "online": online, "good": true });
        self.event(json!({
            "post_type": "meta_event",
            "meta_event_type": "heartbeat",
            "interval": 30_000,
            "status": status,
        }));
    }

    /// Sends `frame` as it is.
    pub fn raw(&self, frame: &str) {
        self.state.borrow().broadcast(frame);
    }

    /// Waits until at least `count` messages were posted, and returns them all.
    pub async fn sent(&self, count: usize) -> Vec<Sent> {
        self.state.find(|state| (state.sent.len() >= count).then(|| state.sent.clone())).await
    }

    /// Waits for the `number`th message that was posted, counting from one, and returns it.
    pub async fn nth_sent(&self, number: usize) -> Sent {
        self.state.find(|state| state.sent.get(number.saturating_sub(1)).cloned()).await
    }

    /// Sets the outcomes of the next sends, in order. Later sends are [`Fate::Posted`].
    pub fn next_sends(&self, fates: impl IntoIterator<Item = Fate>) {
        self.state.change(|state| state.send_outcomes.extend(fates));
    }

    /// Makes every later call of `action` succeed with this `data`, or fail with this `retcode`. An action that the
    /// stand-in does not know, and that has no answer set, fails with 1404.
    pub fn answer(&self, action: &str, answer: Result<Value, i64>) {
        self.state.change(|state| state.scripted.insert(action.into(), answer));
    }

    /// With `true`, holds back the responses to history requests. With `false`, sends those that were held back.
    pub fn stall_history(&self, stall: bool) {
        self.state.change(|state| {
            let stalled = state.stalled.take().unwrap_or_default();
            if stall {
                state.stalled = Some(stalled);
                return;
            }
            for (socket, response) in stalled {
                _ = socket.text(response.to_string());
            }
        });
    }

    /// Waits until at least `count` actions were asked for, and returns the names of them all.
    pub async fn actions(&self, count: usize) -> Vec<String> {
        self.state.find(|state| (state.actions.len() >= count).then(|| state.actions.clone())).await
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.state.change(State::hang_up);
    }
}

impl Sent {
    /// Returns the parameter `key` of each segment of the type `kind`.
    pub fn values(&self, kind: &str, key: &str) -> Vec<&str> {
        let segments = self.segments.iter().filter(|segment| segment["type"] == kind);
        segments.filter_map(|segment| segment["data"][key].as_str()).collect()
    }
}

impl State {
    fn hang_up(&mut self) {
        self.is_hung_up = true;
        self.close_up_to = self.opened;
    }

    fn with_common_fields(&self, fields: Value) -> Value {
        merged(json!({ "time": Timestamp::now().as_second(), "self_id": self.self_id }), fields)
    }

    /// Completes a message event from `fields`, adds it to history, and returns its id and the event.
    fn record_message(&mut self, fields: Value) -> (i64, Value) {
        self.last_id += 1;
        let id = self.message_id(self.last_id);
        let user = &fields["user_id"];
        let (kind, sub_type) =
            if fields["group_id"].is_null() { ("private", "friend") } else { ("group", "normal") };
        let defaults = json!({
            "post_type": "message",
            "message_type": kind,
            "sub_type": sub_type,
            "message_id": id,
            "font": 14,
            "sender": { "user_id": user, "nickname": format!("user{user}"), "card": "" },
        });
        let mut event = self.with_common_fields(merged(defaults, fields));
        let chat_number =
            ["group_id", "target_id", "user_id"].iter().find_map(|key| event[key].as_i64());
        let chat = (event["message_type"] == "group", chat_number.unwrap_or_default());
        let history = self.history.entry(chat).or_default();
        event["message_seq"] =
            if self.is_llbot { (history.len() + 1).into() } else { event["message_id"].clone() };
        history.push(event.clone());
        let id = event["message_id"].as_i64().expect("a numeric message_id");
        self.chats.insert(id, chat);
        (id, event)
    }

    /// Returns the id of the message with this serial number.
    fn message_id(&self, serial: i64) -> i64 {
        let hash = (serial as i32).wrapping_mul(-1_640_531_535);
        if self.is_llbot { hash.into() } else { serial }
    }

    fn find(&self, id: i64) -> Option<&Value> {
        self.history.get(self.chats.get(&id)?)?.iter().rfind(|event| event["message_id"] == id)
    }

    fn broadcast(&self, frame: &str) {
        for peer in self.peers.iter().filter(|peer| peer.takes_events) {
            _ = peer.socket.text(frame.into());
        }
    }
}

fn merged(mut base: Value, fields: Value) -> Value {
    if let (Some(base), Value::Object(fields)) = (base.as_object_mut(), fields) {
        base.extend(fields);
    }
    base
}
