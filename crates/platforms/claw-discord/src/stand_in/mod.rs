//! An imitation of Discord's servers on loopback, for tests. Methods that wait never time out.
//!
//! A bot is identified by its user id, from which [`token`] derives its token.
//!
//! This module is for tests, and promises nothing: it may change in any release.

mod changes;
pub(crate) mod http;
mod socket;

use std::{collections::HashMap, io};

use claw_adapter::stand_in::{
    Servers, Shared,
    tungstenite::{Message, protocol::CloseFrame},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::wire::Id;

/// The user id of the one person.
pub const PERSON: &str = "100000000000200001";
/// The one server.
pub const GUILD: &str = "100000000000300000";
/// Its text channel.
pub const CHANNEL: &str = "100000000000300001";
/// A thread in that channel.
pub const THREAD: &str = "100000000000300002";
/// The person's private channel.
pub const PRIVATE: &str = "100000000000300003";

/// Returns the id of the role that Discord has made for `bot` in [`GUILD`].
pub fn role(bot: &str) -> String {
    Id::parse(bot).map_or(0, |id| id.0.saturating_add(400_000)).to_string()
}

/// The servers. They stop when this is dropped.
///
/// This starts a bot that talks to the stand-in:
///
/// ```
/// use claw_discord::{Discord, stand_in::StandIn};
///
/// const BOT: &str = "100000000000010001";
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let server = StandIn::start(&[BOT]).await?;
/// let bot = claw_adapter::Bot::start(Discord::default(), server.settings(BOT)).await?;
/// # Ok(())
/// # }
/// ```
pub struct StandIn {
    state: Shared<State>,
    _servers: Servers,
}

/// A message that a bot has posted, as it now is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Post {
    /// Its id.
    pub id: String,
    /// Its author.
    pub bot: String,
    /// Its channel.
    pub channel: String,
    /// Its content, or else the text and the footer of its embed, as it was sent.
    pub text: String,
    /// Whether it notifies anyone.
    pub pings: bool,
    /// Whether Discord shows previews of its links.
    pub has_previews: bool,
    /// The request's body.
    pub body: Value,
    /// The bytes of its attachments.
    pub files: Vec<Vec<u8>>,
}

/// A way in which the servers misbehave.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// Sends are refused because a permission is missing.
    Refusal,
    /// Sends are refused with HTTP 429.
    RateLimit,
    /// Each send empties its bucket for a minute.
    LastOfBucket,
    /// Sends are posted, and answered with HTTP 502.
    LostReceipt,
    /// Bots lack Read Message History.
    NoHistory,
    /// The Message Content intent is not switched on.
    NoContentIntent,
    /// Heartbeats are due each second, and are not acknowledged.
    #[doc(alias = "NoHeartbeatAck")]
    Deaf,
    /// Few of the day's sessions are left.
    FewSessions,
    /// Bots lack Send Voice Messages.
    NoVoice,
    /// The links in messages have expired, and only renewed ones work.
    ExpiredLinks,
}

#[derive(Default)]
struct State {
    url: String,
    gateway: String,
    bots: HashMap<String, Bot>,
    last_id: u64,
    messages: Vec<Value>,
    posts: Vec<Post>,
    files: Vec<Vec<u8>>,
    /// Other calls that succeeded, as `METHOD path`.
    calls: Vec<String>,
    fault: Option<Fault>,
}

#[derive(Default)]
struct Bot {
    /// The session's id and all its events, whose sequence numbers count from 1.
    session: Option<(String, Vec<Value>)>,
    /// Queues frames for the client. Dropping it closes the connection.
    connection: Option<mpsc::Sender<Message>>,
    /// Each Identify and Resume that was accepted.
    greetings: Vec<Value>,
}

/// Returns the token of `bot`.
pub fn token(bot: &str) -> String {
    format!("test-key-{bot}")
}

impl StandIn {
    /// Starts the servers, with a bot for each user id in `bots`.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn start(bots: &[&str]) -> io::Result<Self> {
        let bots = bots.iter().map(|&bot| (bot.into(), Bot::default())).collect();
        let state = Shared::new(State { bots, ..State::default() });
        let mut servers = Servers::default();
        let url = servers.http(25 << 20, state.responder(http::respond)).await?;
        let shared = state.clone();
        let serve = move |query, socket| socket::serve(shared.clone(), query, socket);
        let gateway = servers.websocket(Some, serve).await?;
        state.change(|state| {
            state.url = url;
            state.gateway = gateway;
        });
        Ok(Self { state, _servers: servers })
    }

    /// Returns the base of the API.
    pub fn url(&self) -> String {
        format!("{}/api/v10", self.state.borrow().url)
    }

    /// Returns the Gateway's address.
    pub fn gateway_url(&self) -> String {
        self.state.borrow().gateway.clone()
    }

    /// Returns the keys of an account for `bot`.
    pub fn settings(&self, bot: &str) -> Value {
        json!({ "token": token(bot), "api_base": self.url() })
    }

    /// Returns a message from [`PERSON`], which a test can change and then [`deliver`](Self::deliver). Each bot or
    /// bot's role that `text` names is listed as mentioned.
    pub fn message(&self, channel: &str, text: &str) -> Value {
        self.state.change(|state| state.message(channel, PERSON, text))
    }

    /// Puts a message in its channel, sends it to every session, and returns its id. Passing the same message again
    /// redelivers it.
    pub fn deliver(&self, message: &Value) -> String {
        self.state.change(|state| state.deliver(message.clone()));
        message["id"].as_str().unwrap_or_default().into()
    }

    /// Adds any event to every session.
    pub fn dispatch(&self, name: &str, data: &Value) {
        self.state.change(|state| state.bots.values_mut().for_each(|bot| bot.dispatch(name, data)));
    }

    /// Has the person press the button at `index` of `post`, and returns the interaction's id.
    pub fn press(&self, post: &Post, index: usize) -> String {
        self.state.change(|state| {
            let id = state.id();
            let button = &post.body["components"][index / 5]["components"][index % 5];
            let mut press = json!({
                "id": id, "type": 3, "token": "test-token", "channel_id": post.channel, "message": { "id": post.id },
                "data": { "component_type": 2, "custom_id": button["custom_id"] },
            });
            if post.channel == PRIVATE {
                press["user"] = user(PERSON);
            } else {
                press["guild_id"] = GUILD.into();
                press["member"] = json!({ "user": user(PERSON) });
            }
            state.bots.entry(post.bot.clone()).or_default().dispatch("INTERACTION_CREATE", &press);
            id
        })
    }

    /// Sends any text on the bot's connection, if it has one.
    pub fn push_raw(&self, bot: &str, frame: &str) {
        self.update_bot(bot, |bot| bot.push(Message::text(frame)));
    }

    /// Closes the bot's connection with `code`. With `None`, the connection is dropped without a close frame.
    pub fn close(&self, bot: &str, code: Option<u16>) {
        self.update_bot(bot, |bot| {
            if let Some(code) = code {
                bot.push(close(code));
            }
            bot.connection = None;
        });
    }

    /// Forgets the bot's session, as Discord does after a few minutes, and drops its connection.
    pub fn end_session(&self, bot: &str) {
        self.update_bot(bot, |bot| {
            bot.session = None;
            bot.connection = None;
        });
    }

    /// Waits until the bot has identified or resumed `count` times in all, and returns all those frames.
    #[doc(alias = "handshakes")]
    pub async fn greetings(&self, bot: &str, count: usize) -> Vec<Value> {
        self.state
            .find(|state| {
                Some(state.bots.get(bot)?.greetings.clone()).filter(|all| all.len() >= count)
            })
            .await
    }

    /// Hosts a file, and returns it as an attachment.
    pub fn add_file(&self, content_type: &str, bytes: Vec<u8>) -> Value {
        self.state.change(|state| state.add_file(content_type, bytes))
    }

    /// Makes the servers misbehave with `fault` from here on. `None` ends the fault.
    pub fn fail(&self, fault: Option<Fault>) {
        self.state.change(|state| state.fault = fault);
    }

    /// Returns all that is posted, in order.
    pub fn posts(&self) -> Vec<Post> {
        self.state.borrow().posts.clone()
    }

    /// Waits for a post that passes `test`, and returns the first.
    pub async fn post(&self, test: impl Fn(&Post) -> bool) -> Post {
        self.state.find(|state| state.posts.iter().find(|post| test(post)).cloned()).await
    }

    /// Waits for a reaction, a typing notice or the answer to a press whose `METHOD path` contains `part`.
    pub async fn called(&self, part: &str) {
        self.state
            .find(|state| state.calls.iter().any(|call| call.contains(part)).then_some(()))
            .await;
    }

    fn update_bot(&self, bot: &str, action: impl FnOnce(&mut Bot)) {
        self.state.change(|state| state.bots.get_mut(bot).map(action));
    }
}

impl Post {
    /// Returns its buttons, row after row.
    pub fn buttons(&self) -> Vec<&Value> {
        let rows = self.body["components"].as_array().into_iter().flatten();
        rows.filter_map(|row| row["components"].as_array()).flatten().collect()
    }
}

impl State {
    /// Returns an id that is greater than all before it.
    fn id(&mut self) -> String {
        self.last_id = Id::at(Timestamp::now()).0.max(self.last_id + 1);
        self.last_id.to_string()
    }

    fn bot_for_token(&self, given: &str) -> Option<String> {
        self.bots.keys().find(|bot| token(bot) == given).cloned()
    }

    fn message(&mut self, channel: &str, author: &str, text: &str) -> Value {
        let mentions: Vec<_> = self
            .bots
            .keys()
            .filter(|bot| text.contains(&format!("<@{bot}>")))
            .map(|bot| user(bot))
            .collect();
        // A mention of a bot's role is no mention of the bot.
        let roles = self.bots.keys().map(|bot| role(bot));
        let roles: Vec<_> = roles.filter(|role| text.contains(&format!("<@&{role}>"))).collect();
        json!({
            "id": self.id(), "type": 0, "channel_id": channel, "author": user(author), "content": text,
            "mentions": mentions, "mention_roles": roles, "mention_everyone": false, "attachments": [], "embeds": [],
            "timestamp": Timestamp::now(), "edited_timestamp": null, "pinned": false, "tts": false,
        })
    }

    /// Adds `message` to history and dispatches it. As on Discord, only the event names the guild and the member, and a
    /// fetched message does not.
    fn deliver(&mut self, mut message: Value) {
        if !self.messages.contains(&message) {
            self.messages.push(message.clone());
        }
        if message["channel_id"] != PRIVATE {
            message["guild_id"] = GUILD.into();
            if message["member"].is_null() && message["webhook_id"].is_null() {
                message["member"] = json!({ "nick": null, "roles": [], "flags": 0 });
            }
        }
        self.bots.values_mut().for_each(|bot| bot.dispatch("MESSAGE_CREATE", &message));
    }

    fn add_file(&mut self, content_type: &str, bytes: Vec<u8>) -> Value {
        let url = format!("{}/attachments/{}", self.url, self.files.len());
        let size = bytes.len();
        self.files.push(bytes);
        json!({
            "id": self.id(), "filename": "file", "size": size, "content_type": content_type,
            "url": url, "proxy_url": url,
        })
    }
}

impl Bot {
    fn dispatch(&mut self, name: &str, data: &Value) {
        if let Some((_, events)) = &mut self.session {
            let frame = json!({ "op": 0, "s": events.len() + 1, "t": name, "d": data });
            events.push(frame.clone());
            self.push(Message::text(frame.to_string()));
        }
    }

    /// Queues a frame for the client, and drops a client that has fallen too far behind.
    fn push(&mut self, message: Message) {
        self.connection.take_if(|connection| connection.try_send(message).is_err());
    }
}

fn user(id: &str) -> Value {
    let name = if id == PERSON { "tester" } else { "claw" };
    json!({ "id": id, "username": name, "discriminator": "0", "avatar": null, "bot": id != PERSON })
}

fn close(code: u16) -> Message {
    Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() }))
}
