//! An imitation of WeChat's bot servers on loopback, with one bot.
//!
//! It is for tests, and promises nothing. It fails with HTTP 200, has ids above 2^63, allows ten sends for each of a
//! person's messages, and checks the headers of every call and the sizes and hashes of every upload.

mod http;

use std::{
    collections::{HashMap, VecDeque},
    io,
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_adapter::{
    hex,
    stand_in::{Servers, Shared},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cipher;

/// The bot's id.
pub const BOT: &str = "bot0001@im.bot";
/// The token that a login gives.
pub const TOKEN: &str = "test-key";
/// The person who scans the code.
pub const OWNER: &str = "mei0001@im.wechat";
/// What their phone shows when it is asked for digits.
pub const DIGITS: &str = "4821";

/// The servers. They stop when this is dropped.
pub struct StandIn {
    state: Shared<State>,
    _servers: Servers,
}

/// A message that the bot has posted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Post {
    /// Who it went to.
    pub to: String,
    /// Its one item.
    pub item: Value,
    /// Its text, or an empty string.
    pub text: String,
    /// Its attachment, decrypted.
    pub attachment: Option<Vec<u8>>,
}

/// What the stand-in has seen.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Seen {
    /// The bot's messages, in order.
    pub posts: Vec<Post>,
    /// How many messages the last poll's cursor had passed.
    pub acknowledged: usize,
    /// How many polls have begun.
    pub polls: usize,
    /// How often the bot has shown that it is typing.
    pub typing: usize,
}

#[derive(Default)]
struct State {
    url: String,
    seen: Seen,
    last_id: u64,
    messages: Vec<Value>,
    /// Each person's newest `context_token`, and how many sends it has left.
    windows: HashMap<String, (String, u32)>,
    is_token_stale: bool,
    /// Whether the poll that is open, or else the next, fails.
    breaks_poll: bool,
    next_refusal: Option<i64>,
    /// The next answers about a QR code.
    login: VecDeque<Value>,
    /// What each upload was announced as, and the encrypted files.
    uploads: HashMap<String, Value>,
    files: HashMap<String, Vec<u8>>,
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
        let shared = state.clone();
        let url =
            servers.http(16 << 20, move |request| http::respond(shared.clone(), request)).await?;
        state.change(|state| state.url = url);
        Ok(Self { state, _servers: servers })
    }

    /// Returns the settings of an account that is this bot.
    pub fn settings(&self) -> Value {
        let url = &self.state.borrow().url;
        json!({ "token": TOKEN, "api_base": url, "media_base": format!("{url}/c2c") })
    }

    /// Has `user` send one item, and returns the message's id.
    pub fn send(&self, user: &str, item: Value) -> String {
        self.state.change(|state| {
            let id = state.next_id();
            let context_token = format!("context-{}", state.last_id);
            state.windows.insert(user.into(), (context_token.clone(), 10));
            let mut message = json!({
                "message_id": id,
                "seq": state.last_id,
                "from_user_id": user,
                "to_user_id": BOT,
                "create_time_ms": Timestamp::now().as_millisecond(),
                "message_type": 1,
                "message_state": 2,
                "context_token": context_token,
            });
            message["item_list"] = vec![item].into();
            state.messages.push(message);
            id.to_string()
        })
    }

    /// Has `user` write `text`, and returns the message's id.
    pub fn say(&self, user: &str, text: &str) -> String {
        self.send(user, json!({ "type": 1, "text_item": { "text": text } }))
    }

    /// Puts `message` into the next poll as it is.
    pub fn send_raw(&self, message: Value) {
        self.state.change(|state| state.messages.push(message));
    }

    /// Stores `bytes` encrypted, and returns the `media` of an item. Its key is in either of the two forms.
    pub fn host(&self, bytes: &[u8]) -> Value {
        self.state.change(|state| {
            let id = state.next_id();
            let key = u128::from(id).to_be_bytes();
            let written = if id % 2 == 0 { key.to_vec() } else { hex(&key).into_bytes() };
            let query = format!("a+b/{id}==");
            state.files.insert(query.clone(), cipher::encrypt(bytes.into(), &key).unwrap_or_default());
            json!({ "encrypt_query_param": query, "aes_key": BASE64_STANDARD.encode(written), "encrypt_type": 1 })
        })
    }

    /// Returns the place of the message `id` among all that were sent to the bot.
    pub fn place_of(&self, id: &str) -> Option<usize> {
        self.state
            .borrow()
            .messages
            .iter()
            .position(|message| message["message_id"].as_u64() == id.parse().ok())
    }

    /// Delivers the message `id` once more.
    pub fn redeliver(&self, id: &str) {
        let message = self.place_of(id).map(|place| self.state.borrow().messages[place].clone());
        self.send_raw(message.unwrap_or_default());
    }

    /// Fails the poll that is open, or else the next, and waits until it has.
    pub async fn break_poll(&self) {
        self.state.change(|state| state.breaks_poll = true);
        self.state.until(|state| !state.breaks_poll).await;
    }

    /// Makes the token stale, until the next login.
    pub fn revoke_token(&self) {
        self.state.change(|state| state.is_token_stale = true);
    }

    /// Shuts every window, as a day's silence does.
    pub fn shut_windows(&self) {
        self.state.change(|state| state.windows.clear());
    }

    /// Refuses the next message with `code`.
    pub fn refuse_next(&self, code: i64) {
        self.state.change(|state| state.next_refusal = Some(code));
    }

    /// Sets the next answers about a QR code. `need_verifycode` stays until [`DIGITS`] are given, and `confirmed` gets
    /// the credentials that it lacks.
    pub fn script_login(&self, answers: impl IntoIterator<Item = Value>) {
        self.state.change(|state| state.login.extend(answers));
    }

    /// Returns what has been seen so far.
    pub fn seen(&self) -> Seen {
        self.state.borrow().seen.clone()
    }

    /// Waits until `condition` holds for what has been seen.
    pub async fn until(&self, condition: impl Fn(&Seen) -> bool) {
        self.state.until(|state| condition(&state.seen)).await;
    }
}

impl State {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        (1 << 63) + self.last_id
    }
}
