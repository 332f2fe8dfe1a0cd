//! An imitation of WeCom's server on loopback, for tests. Methods that wait never time out, and misuse panics.
//!
//! This module is for tests, and promises nothing: it may change in any release.

mod front;
mod rules;
mod server;

use std::{io, net::SocketAddr, time::Duration};

use aws_lc_rs::cipher::{AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey};
use base64::{Engine as _, engine::general_purpose::STANDARD_NO_PAD};
use claw_adapter::stand_in::{Servers, Shared};
use claw_protocol::Chat;
use claw_transport::ws::Listener;
use serde_json::{Value, json};

use self::{
    rules::{HostedFile, State},
    server::Acceptor,
};

/// The server, which can host several bots.
///
/// This starts a bot that talks to the stand-in:
///
/// ```
/// use claw_wecom::{WeCom, stand_in::StandIn};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let server = StandIn::start().await?;
/// let bot = claw_adapter::Bot::start(WeCom::default(), server.add_bot("test-bot", "test-key", "Claw")).await?;
/// # Ok(())
/// # }
/// ```
pub struct StandIn {
    state: Shared<State>,
    url: String,
    files_url: String,
    _listener: Listener<Acceptor>,
    _servers: Servers,
}

/// A message from a bot, in its latest form.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Post {
    /// The bot's id.
    pub bot: String,
    /// The chat that it was posted in.
    pub chat: Chat,
    /// Its Markdown, if it has any.
    pub text: String,
    /// The body of its last frame.
    pub body: Value,
    /// The bytes of its attachment.
    pub attachment: Option<Vec<u8>>,
    /// Whether it was sent as a reply, with a received message's `req_id`.
    pub is_reply: bool,
}

/// A way in which sending one message fails. The other platforms' stand-ins call this `Fault`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
#[doc(alias = "Fault")]
pub enum Mishap {
    /// The message is refused with this `errcode`.
    Code(i64),
    /// The message is posted, but the connection drops before the response.
    LostReceipt,
}

impl StandIn {
    /// Starts the server on free ports.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn start() -> io::Result<Self> {
        let state = Shared::default();
        let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
        let listener =
            Listener::bind(any_port, Acceptor(state.clone())).map_err(io::Error::other)?;
        listener.serve();
        let mut servers = Servers::default();
        let files_url = servers.http(0, state.responder(server::file)).await?;
        let front = servers.listen(|front| front::serve(front, listener.address())).await?;
        Ok(Self {
            state,
            url: format!("ws://{front}"),
            files_url,
            _listener: listener,
            _servers: servers,
        })
    }

    /// Returns the URL to dial.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Creates a bot, and returns the settings of an account for it.
    pub fn add_bot(&self, id: &str, secret: &str, name: &str) -> Value {
        self.state.change(|state| state.bots.entry(id.into()).or_default().secret = secret.into());
        json!({ "bot_id": id, "secret": secret, "bot_name": name, "url": self.url() })
    }

    /// Waits until `bot` has subscribed `times` times in all, and is connected.
    pub async fn subscribed(&self, bot: &str, times: usize) {
        self.state
            .until(|state| {
                state.bots[bot].subscriptions >= times && state.bots[bot].connection.is_some()
            })
            .await;
    }

    /// Returns how often `bot` has subscribed.
    pub fn subscriptions(&self, bot: &str) -> usize {
        self.state.borrow().bots[bot].subscriptions
    }

    /// Waits until a heartbeat has come.
    pub async fn pinged(&self) {
        self.state.until(|state| state.is_pinged).await;
    }

    /// Has `user` write `text` to `bot`, and returns the message's id.
    pub async fn say(&self, bot: &str, chat: &Chat, user: &str, text: &str) -> String {
        self.send(bot, chat, user, json!({ "msgtype": "text", "text": { "content": text } })).await
    }

    /// Has `user` send `content`, which is a `msgtype` and its object, once `bot` is connected. Returns the `msgid`.
    pub async fn send(&self, bot: &str, chat: &Chat, user: &str, content: Value) -> String {
        self.subscribed(bot, 1).await;
        let id = self.state.change(|state| state.callback(bot, chat, user, content));
        self.redeliver(&id);
        id
    }

    /// Has `user` press the button at `index` of `card`.
    pub async fn press(&self, card: &Post, user: &str, index: usize) {
        let template = &card.body["template_card"];
        let press = json!({
            "card_type": template["card_type"],
            "task_id": template["task_id"],
            "event_key": template["button_list"][index]["key"],
        });
        let event = json!({ "eventtype": "template_card_event", "template_card_event": press });
        self.send(&card.bot, &card.chat, user, json!({ "msgtype": "event", "event": event })).await;
    }

    /// Encrypts and hosts `bytes` for five minutes, and returns the object of an `image`, a `file` or a `video`.
    pub fn host(&self, bytes: &[u8]) -> Value {
        self.host_named("", bytes)
    }

    /// Like [`Self::host`]. As on WeCom, `name` is only in the download's `Content-Disposition`.
    pub fn host_named(&self, name: &str, bytes: &[u8]) -> Value {
        let iv = fastrand::u128(..).to_be_bytes();
        let rest = fastrand::u128(..).to_be_bytes();
        let key = [iv, rest].concat();
        let pad = 32 - bytes.len() % 32;
        let mut bytes = [bytes, &vec![pad as u8; pad]].concat();
        UnboundCipherKey::new(&AES_256, &key)
            .and_then(EncryptingKey::cbc)
            .and_then(|key| key.less_safe_encrypt(&mut bytes, EncryptionContext::Iv128(iv.into())))
            .expect("the key and the blocks have the right size");
        let number = self.state.change(|state| {
            state.files.push(HostedFile { hosted_at: state.now, name: name.into(), bytes });
            state.files.len() - 1
        });
        json!({ "url": format!("{}/{number}", self.files_url), "aeskey": STANDARD_NO_PAD.encode(key) })
    }

    /// Delivers a message again.
    pub fn redeliver(&self, id: &str) {
        let state = self.state.borrow();
        let callback = &state.callbacks[&format!("cb_{id}")];
        state.write(&callback.bot, callback.frame.to_string());
    }

    /// Sends `bot` a frame as it is.
    pub fn send_raw(&self, bot: &str, frame: &str) {
        self.state.borrow().write(bot, frame.into());
    }

    /// Closes the connection of `bot`, and waits for its next.
    pub async fn hang_up(&self, bot: &str) {
        let times = self.subscriptions(bot);
        self.state.change(|state| state.bots.get_mut(bot).map(|bot| bot.connection = None));
        self.subscribed(bot, times + 1).await;
    }

    /// Makes the next message fail with `mishap`. Several calls queue up, and each applies to one message.
    pub fn fail_next(&self, mishap: Mishap) {
        self.state.change(|state| state.faults.push_back(mishap));
    }

    /// Advances the server's clock, which otherwise stands still. Streams, links, `req_id`s and quotas expire by this
    /// clock.
    pub fn advance(&self, time: Duration) {
        self.state.change(|state| state.now += time);
    }

    /// Returns all that bots have posted, in order.
    pub fn posts(&self) -> Vec<Post> {
        self.state.borrow().posts.clone()
    }

    /// Waits for a post that passes `test`.
    pub async fn post(&self, test: impl Fn(&Post) -> bool) {
        self.state.until(|state| state.posts.iter().any(&test)).await;
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.state.change(|state| state.bots.values_mut().for_each(|bot| bot.connection = None));
    }
}
