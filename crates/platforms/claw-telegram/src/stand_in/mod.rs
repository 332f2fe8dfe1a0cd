//! An imitation of the Bot API on loopback, for tests. Its waits have no deadline.
//!
//! This module is for tests, and promises nothing: it may change in any release.

mod http;
mod methods;
mod text;

use std::{
    collections::{HashMap, VecDeque},
    io,
};

use claw_adapter::stand_in::{Servers, Shared};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::limits::MAX_UPLOAD_BYTES;

/// The id of the only person, which is also the id of their private chat.
pub const PERSON: i64 = 200001;
/// A basic group.
pub const GROUP: i64 = -300001;
/// A supergroup with topics.
pub const FORUM: i64 = -1000000300002;
/// The part of every bot's token that follows its id.
pub const SECRET: &str = "test-key";

/// The server. It stops when this is dropped.
pub struct StandIn {
    url: String,
    state: Shared<State>,
    _servers: Servers,
}

/// A message that a bot has posted, as it reads now.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Post {
    /// Its bot.
    pub bot: i64,
    /// Its id.
    pub id: i64,
    /// Its chat.
    pub chat: i64,
    /// What people read, with the markup resolved.
    pub text: String,
    /// Whether it notifies anyone by name.
    pub pings: bool,
    /// The bytes of its attachment.
    pub attachment: Option<Vec<u8>>,
    /// The arguments of the call that last wrote it.
    pub arguments: Value,
}

/// A way in which a call fails.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// It is refused with this status and description.
    Refusal(u16, &'static str),
    /// It is refused by the rate limit, and may be repeated in 7 s.
    RateLimit,
    /// It is carried out, and answered with HTTP 500.
    LostReceipt,
    /// It is carried out, and its connection breaks.
    Dropped,
    /// It is never answered.
    Hang,
}

#[derive(Default)]
struct State {
    serial: i64,
    bots: HashMap<i64, Bot>,
    files: HashMap<String, Vec<u8>>,
    migrations: HashMap<i64, i64>,
    posts: Vec<Post>,
    calls: Vec<(String, Value)>,
    faults: HashMap<String, VecDeque<Fault>>,
}

#[derive(Default)]
struct Bot {
    updates: Vec<Value>,
    /// The number of the latest poll, which ends any earlier one.
    poll: usize,
    /// The number of the latest poll whose connection is to break.
    hung_up: usize,
    is_polling: bool,
    allowed_updates: Vec<String>,
}

impl StandIn {
    /// Starts a server for the bots with these ids. The bot 10001 is called `test10001_bot`.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn start(bots: &[i64]) -> io::Result<Self> {
        let bots = bots.iter().map(|&id| (id, Bot::default())).collect();
        let state = Shared::new(State { bots, ..State::default() });
        let mut servers = Servers::default();
        let shared = state.clone();
        let url = servers
            .http(MAX_UPLOAD_BYTES + 4096, move |request| http::serve(shared.clone(), request))
            .await?;
        Ok(Self { url, state, _servers: servers })
    }

    /// Returns the `api_base`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Returns the keys of an account for `bot`.
    pub fn settings(&self, bot: i64) -> Value {
        json!({ "token": format!("{bot}:{SECRET}"), "api_base": self.url })
    }

    /// Returns a new message from the person, with an entity for each word that is a mention or a command.
    pub fn message(&self, chat: i64, text: &str) -> Value {
        let mut message = message(self.state.change(State::next_id), chat, person(), text);
        message["entities"] = text::entities(text);
        message
    }

    /// Returns a new message from the person that has the fields of `content`, such as `dice`. Like Telegram, it
    /// has no `text` unless that is one of them.
    pub fn message_with(&self, chat: i64, content: &Value) -> Value {
        let mut message = message(self.state.change(State::next_id), chat, person(), "");
        if let (Some(fields), Some(content)) = (message.as_object_mut(), content.as_object()) {
            fields.remove("text");
            fields.extend(content.clone());
        }
        message
    }

    /// Queues an update of this kind, such as `message`, and returns its id.
    pub fn deliver(&self, bot: i64, kind: &str, content: &Value) -> i64 {
        self.state.change(|state| {
            let id = state.next_id();
            let bot = state.bot(bot);
            // Reactions are delivered only if the bot asked for them. A list of allowed updates excludes all other
            // kinds.
            let allowed = &bot.allowed_updates;
            if allowed.iter().any(|allowed| allowed == kind)
                || (allowed.is_empty() && kind != "message_reaction")
            {
                bot.updates.push(json!({ "update_id": id, kind: content }));
            }
            id
        })
    }

    /// Has the person change the text of `message`, and returns the update's id.
    pub fn edit(&self, bot: i64, message: &Value, text: &str) -> i64 {
        let mut edited = message.clone();
        edited["text"] = text.into();
        edited["entities"] = text::entities(text);
        edited["edit_date"] = Timestamp::now().as_second().into();
        self.deliver(bot, "edited_message", &edited)
    }

    /// Has the person press the button at `index` of `post`, and returns the update's id.
    pub fn press(&self, post: &Post, index: usize) -> Option<i64> {
        let button = post.buttons().into_iter().nth(index)?;
        let press = json!({
            "id": self.state.change(State::next_id).to_string(),
            "from": person(),
            "chat_instance": "1",
            "message": post.message(),
            "data": button["callback_data"],
        });
        Some(self.deliver(post.bot, "callback_query", &press))
    }

    /// Stores a file, and returns its `file_id`.
    pub fn add_file(&self, bytes: Vec<u8>) -> String {
        self.state.change(|state| {
            let id = format!("file{}", state.next_id());
            state.files.insert(id.clone(), bytes);
            id
        })
    }

    /// Upgrades `group` to `supergroup`, so that sends to the old id fail. No update announces it.
    pub fn migrate(&self, group: i64, supergroup: i64) {
        self.state.change(|state| state.migrations.insert(group, supergroup));
    }

    /// Makes the next call of `method` fail. Several faults for one method apply in order.
    pub fn fail_next(&self, method: &str, fault: Fault) {
        self.state.change(|state| state.faults.entry(method.into()).or_default().push_back(fault));
    }

    /// Waits until a poll of `bot` is being held.
    pub async fn polling(&self, bot: i64) {
        self.state.find(|state| state.bots.get(&bot)?.is_polling.then_some(())).await;
    }

    /// Breaks the connection of a poll, and waits for the next poll that is held.
    pub async fn hang_up(&self, bot: i64) {
        self.polling(bot).await;
        self.state.change(|state| {
            let bot = state.bot(bot);
            bot.hung_up = bot.poll;
            bot.is_polling = false;
        });
        self.polling(bot).await;
    }

    /// Returns whether `bot` has moved its offset past `update`.
    pub fn is_confirmed(&self, bot: i64, update: i64) -> bool {
        !self.state.borrow().is_queued(bot, update)
    }

    /// Waits until `bot` has moved its offset past `update`.
    pub async fn confirmed(&self, bot: i64, update: i64) {
        self.state.find(|state| (!state.is_queued(bot, update)).then_some(())).await;
    }

    /// Returns all posts that were not deleted, in order.
    pub fn posts(&self) -> Vec<Post> {
        self.state.borrow().posts.clone()
    }

    /// Waits for a post that passes `test`, and returns the first.
    pub async fn post(&self, test: impl Fn(&Post) -> bool) -> Post {
        self.state.find(|state| state.posts.iter().find(|post| test(post)).cloned()).await
    }

    /// Waits for the `number`th of [`Self::posts`], counting from one, and returns it.
    pub async fn nth_post(&self, number: usize) -> Post {
        self.state.find(|state| state.posts.get(number.saturating_sub(1)).cloned()).await
    }

    /// Waits until `method` has been called `count` times, and returns the arguments of that call.
    pub async fn call(&self, method: &str, count: usize) -> Value {
        self.state
            .find(|state| {
                let mut calls = state.calls.iter().filter(|(name, _)| name == method);
                calls.nth(count.saturating_sub(1)).map(|(_, arguments)| arguments.clone())
            })
            .await
    }
}

impl Post {
    /// Returns its buttons, row after row.
    pub fn buttons(&self) -> Vec<&Value> {
        let rows = self.arguments["reply_markup"]["inline_keyboard"].as_array();
        rows.into_iter().flatten().filter_map(Value::as_array).flatten().collect()
    }

    fn message(&self) -> Value {
        let mut message = message(self.id, self.chat, me(self.bot), &self.text);
        if let Some(topic) = self.arguments.get("message_thread_id") {
            message["message_thread_id"] = topic.clone();
            message["is_topic_message"] = true.into();
        }
        message
    }
}

impl State {
    fn next_id(&mut self) -> i64 {
        self.serial += 1;
        self.serial
    }

    fn bot(&mut self, id: i64) -> &mut Bot {
        self.bots.entry(id).or_default()
    }

    fn is_queued(&self, bot: i64, update: i64) -> bool {
        self.bots
            .get(&bot)
            .is_some_and(|bot| bot.updates.iter().any(|queued| queued["update_id"] == update))
    }
}

fn person() -> Value {
    json!({ "id": PERSON, "is_bot": false, "first_name": "Tester" })
}

fn me(bot: i64) -> Value {
    json!({
        "id": bot,
        "is_bot": true,
        "first_name": "Test",
        "username": format!("test{bot}_bot"),
        "can_read_all_group_messages": true,
    })
}

fn message(id: i64, chat: i64, from: Value, text: &str) -> Value {
    let kind = match chat {
        0.. => "private",
        ..-1_000_000_000_000 => "supergroup",
        _ => "group",
    };
    json!({
        "message_id": id,
        "date": Timestamp::now().as_second(),
        "chat": { "id": chat, "type": kind },
        "from": from,
        "text": text,
    })
}
