//! An imitation of QQ's bot platform on loopback, with one bot.
//!
//! It is for tests, and promises nothing. It counts replies and their time as QQ does, refuses a repeated `msg_seq`, keeps
//! an upload to the kind of chat that it was made for, and replays what a resumed session has missed.

mod http;
mod socket;

use std::{collections::HashMap, io, time::Duration};

use claw_adapter::stand_in::{Servers, Shared, tungstenite::Message};
use claw_protocol::Chat;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc;

/// The bot's AppID.
pub const APP_ID: &str = "10001";
/// The bot's AppSecret.
pub const APP_SECRET: &str = "test-key";

/// The servers. They stop when this is dropped.
pub struct StandIn {
    state: Shared<State>,
    _servers: Servers,
}

/// A message that the bot has posted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Post {
    /// Its chat.
    pub chat: Chat,
    /// Its text or Markdown, as it was sent.
    pub text: String,
    /// The body of the last call about it.
    pub body: Value,
    /// The index by which a quote names it.
    pub index: String,
    /// The `file_type` and the bytes of its attachment.
    pub attachment: Option<(i64, Vec<u8>)>,
}

/// What the stand-in has seen.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Seen {
    /// The bot's messages, in order.
    pub posts: Vec<Post>,
    /// How many sessions were begun.
    pub sessions: usize,
    /// The `seq` of each resume.
    pub resumes: Vec<usize>,
    /// How many heartbeats have come.
    pub heartbeats: usize,
    /// The presses that were answered.
    pub answered_presses: Vec<String>,
    /// How often the bot has shown that it is typing.
    pub typing: usize,
}

#[derive(Default)]
struct State {
    url: String,
    socket_url: String,
    seen: Seen,
    last_id: usize,
    token_number: usize,
    /// The frames of the current session. Each one's `s` is its place, from 1.
    session: Option<Vec<Value>>,
    connection: Option<mpsc::Sender<Message>>,
    windows: HashMap<String, Window>,
    refuses_unprompted: bool,
    next_refusal: Option<i64>,
    files: HashMap<String, File>,
}

/// The replies to one message or press.
struct Window {
    chat: Chat,
    until: Timestamp,
    sequences: Vec<i64>,
}

#[derive(Default)]
struct File {
    is_for_direct_chats: bool,
    file_type: i64,
    bytes: Vec<u8>,
    /// What `upload_prepare` was told, and the blocks that have been put but not confirmed.
    plan: Value,
    blocks: HashMap<i64, Vec<u8>>,
}

impl StandIn {
    /// Starts the servers.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn start() -> io::Result<Self> {
        let state = Shared::<State>::default();
        let mut servers = Servers::default();
        let url = servers.http(8 << 20, state.responder(http::respond)).await?;
        let shared = state.clone();
        let socket_url = servers.websocket(move |_| Some(shared.clone()), socket::serve).await?;
        state.change(|state| {
            state.url = url;
            state.socket_url = socket_url;
        });
        Ok(Self { state, _servers: servers })
    }

    /// Returns the settings of an account that is this bot.
    pub fn settings(&self) -> Value {
        json!({ "app_id": APP_ID, "app_secret": APP_SECRET, "api_base": self.state.borrow().url })
    }

    /// Has `user` write in `chat`, where in a group they mention the bot. `fields` are added to the event. Returns its id.
    pub fn say(&self, chat: &Chat, user: &str, fields: Value) -> String {
        self.say_as(
            if chat.is_private() { "C2C_MESSAGE_CREATE" } else { "GROUP_AT_MESSAGE_CREATE" },
            chat,
            user,
            fields,
        )
    }

    /// Like [`say`](Self::say), as the event `name`.
    pub fn say_as(&self, name: &str, chat: &Chat, user: &str, fields: Value) -> String {
        self.state.change(|state| {
            let id = state.next_id("ROBOT1.0_in");
            let mut data = json!({
                "id": id,
                "content": "",
                "timestamp": Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string(),
                "message_scene": { "ext": [format!("msg_idx=REFIDX_{id}==")] },
                "author": { "user_openid": user },
            });
            if !chat.is_private() {
                data["group_openid"] = chat.id.as_str().into();
                data["author"] = json!({ "member_openid": user, "username": "Mei", "bot": false });
            }
            for (key, value) in fields.as_object().into_iter().flatten() {
                data[key] = value.clone();
            }
            state.open_window(&id, chat);
            state.dispatch(name, &id, data);
            id
        })
    }

    /// Has `user` press the button at `index` under `post`.
    pub fn press(&self, post: &Post, user: &str, index: usize) {
        self.state.change(|state| {
            let id = state.next_id("press");
            let button_data = post.buttons().get(index).map(|button| button["action"]["data"].clone());
            let mut data = json!({ "id": id, "type": 11, "data": { "resolved": { "button_data": button_data } } });
            if post.chat.is_private() {
                data["user_openid"] = user.into();
            } else {
                data["group_openid"] = post.chat.id.as_str().into();
                data["group_member_openid"] = user.into();
            }
            let event_id = format!("INTERACTION_CREATE:{id}");
            state.open_window(&event_id, &post.chat);
            state.dispatch("INTERACTION_CREATE", &event_id, data);
        });
    }

    /// Returns the link to a received attachment that has these bytes.
    pub fn host(&self, bytes: &[u8]) -> String {
        self.state.change(|state| {
            let id = state.next_id("hosted");
            state.files.insert(id.clone(), File { bytes: bytes.into(), ..File::default() });
            format!("{}/download/{id}", state.url)
        })
    }

    /// Delivers the message `id` once more.
    pub fn redeliver(&self, id: &str) {
        self.state.change(|state| {
            let frame = state
                .session
                .iter()
                .flatten()
                .find(|frame| frame["id"] == id)
                .cloned()
                .unwrap_or_default();
            state.dispatch(frame["t"].as_str().unwrap_or_default(), id, frame["d"].clone());
        });
    }

    /// Writes `text` to the socket as it is.
    pub fn send_raw(&self, text: &str) {
        self.state.borrow().write(Message::text(text));
    }

    /// Closes the socket with `code`, or drops it without one. QQ then forgets the session if the code says so.
    pub fn close(&self, code: Option<u16>) {
        self.state.change(|state| {
            if let Some(code) = code {
                state.write(socket::close_frame(code));
            }
            state.session.take_if(|_| matches!(code, Some(4006 | 4007 | 4900..=4913)));
            state.connection = None;
        });
    }

    /// Makes the current access token stale.
    pub fn revoke_token(&self) {
        self.state.change(|state| state.token_number += 1);
    }

    /// Lets `time` pass for every window.
    pub fn age_windows(&self, time: Duration) {
        self.state
            .change(|state| state.windows.values_mut().for_each(|window| window.until -= time));
    }

    /// Sets whether chats take unprompted messages, as they do at first.
    pub fn allow_unprompted(&self, is_allowed: bool) {
        self.state.change(|state| state.refuses_unprompted = !is_allowed);
    }

    /// Refuses the next message with `code`.
    pub fn refuse_next(&self, code: i64) {
        self.state.change(|state| state.next_refusal = Some(code));
    }

    /// Returns what has been seen so far.
    pub fn seen(&self) -> Seen {
        self.state.borrow().seen.clone()
    }

    /// Waits until `condition` holds for what has been seen.
    pub async fn until(&self, condition: impl Fn(&Seen) -> bool) {
        self.state.until(|state| condition(&state.seen)).await;
    }

    /// Waits until the bot has begun or resumed a session on an open socket.
    pub async fn connected(&self) {
        self.state.until(|state| state.connection.is_some()).await;
    }
}

impl Post {
    /// Returns its buttons, row by row.
    pub fn buttons(&self) -> Vec<Value> {
        let rows = self.body["keyboard"]["content"]["rows"].as_array().into_iter().flatten();
        rows.filter_map(|row| row["buttons"].as_array()).flatten().cloned().collect()
    }
}

impl State {
    fn next_id(&mut self, prefix: &str) -> String {
        self.last_id += 1;
        format!("{prefix}{:04}", self.last_id)
    }

    fn authorization(&self) -> String {
        format!("QQBot test-token-{}", self.token_number)
    }

    fn open_window(&mut self, id: &str, chat: &Chat) {
        let until = Timestamp::now() + Duration::from_mins(if chat.is_private() { 60 } else { 5 });
        self.windows
            .insert(id.to_owned(), Window { chat: chat.clone(), until, sequences: Vec::new() });
    }

    /// Adds an event to the session. Without a session it is lost, as it is on QQ.
    fn dispatch(&mut self, name: &str, id: &str, data: Value) {
        let Some(frames) = &mut self.session else { return };
        let mut frame = json!({ "op": 0, "s": frames.len() + 1, "t": name, "id": id });
        frame["d"] = data;
        frames.push(frame.clone());
        self.write(Message::text(frame.to_string()));
    }

    fn write(&self, message: Message) {
        if let Some(connection) = &self.connection {
            _ = connection.try_send(message);
        }
    }
}
