//! An imitation of WeCom's server on loopback, for tests. Its waits have no deadline, and misuse panics.

mod front;
mod rules;
mod server;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use aws_lc_rs::cipher::{AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey};
use base64::{Engine as _, engine::general_purpose::STANDARD_NO_PAD};
use claw_protocol::Chat;
use claw_transport::ws::Listener;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::AbortHandle};

use self::{rules::State, server::Door};

/// The server, which can host several bots.
pub struct StandIn {
    state: Shared,
    _listener: Listener<Door>,
    front: (SocketAddr, AbortHandle),
    files: (SocketAddr, AbortHandle),
}

/// A message from a bot, in its latest form.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Post {
    /// The bot's id.
    pub bot: String,
    /// Where it is.
    pub chat: Chat,
    /// Its Markdown, if it has any.
    pub text: String,
    /// The body of its last frame.
    pub body: Value,
    /// The bytes of its attachment.
    pub attachment: Option<Vec<u8>>,
    /// Whether it came through a message's `req_id`.
    pub is_reply: bool,
}

/// What happens to a message in place of the usual.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Mishap {
    /// It is refused with this `errcode`.
    Code(i64),
    /// It is posted, and the connection drops before the response.
    LostReceipt,
}

type Shared = Arc<watch::Sender<State>>;

impl StandIn {
    /// Starts it on free ports.
    pub async fn start() -> io::Result<Self> {
        let (state, any) = (Shared::default(), SocketAddr::from(([127, 0, 0, 1], 0)));
        let listener = Listener::bind(any, Door(Arc::clone(&state))).map_err(io::Error::other)?;
        listener.serve();
        let port = TcpListener::bind(any).await?;
        let files = (
            port.local_addr()?,
            tokio::spawn(server::files(port, Arc::clone(&state))).abort_handle(),
        );
        let port = TcpListener::bind(any).await?;
        let front = (
            port.local_addr()?,
            tokio::spawn(front::serve(port, listener.address())).abort_handle(),
        );
        Ok(Self { state, _listener: listener, front, files })
    }

    /// Returns the URL to dial.
    pub fn url(&self) -> String {
        format!("ws://{}", self.front.0)
    }

    /// Creates a bot, and returns the settings of an account for it.
    pub fn add_bot(&self, id: &str, secret: &str, name: &str) -> Value {
        self.change(|state| state.bots.entry(id.into()).or_default().secret = secret.into());
        json!({ "bot_id": id, "secret": secret, "bot_name": name, "url": self.url() })
    }

    /// Waits until `bot` has subscribed `times` times in all, and is connected.
    pub async fn subscribed(&self, bot: &str, times: usize) {
        self.until(|state| {
            state.bots[bot].subscriptions >= times && state.bots[bot].line.is_some()
        })
        .await;
    }

    /// Returns how often `bot` has subscribed.
    pub fn subscriptions(&self, bot: &str) -> usize {
        self.state.borrow().bots[bot].subscriptions
    }

    /// Waits until a heartbeat has come.
    pub async fn pinged(&self) {
        self.until(|state| state.is_pinged).await;
    }

    /// Has `user` write `text` to `bot`, and returns the message's id.
    pub async fn say(&self, bot: &str, chat: &Chat, user: &str, text: &str) -> String {
        self.send(bot, chat, user, json!({ "msgtype": "text", "text": { "content": text } })).await
    }

    /// Has `user` send `content`, which is a `msgtype` and its object, once `bot` is connected. Returns the `msgid`.
    pub async fn send(&self, bot: &str, chat: &Chat, user: &str, content: Value) -> String {
        self.subscribed(bot, 1).await;
        let id = self.change(|state| state.callback(bot, chat, user, content));
        self.redeliver(&id);
        id
    }

    /// Has `user` press the button at `index` of `card`.
    pub async fn press(&self, card: &Post, user: &str, index: usize) {
        let it = &card.body["template_card"];
        let press = json!({ "card_type": it["card_type"], "task_id": it["task_id"], "event_key": it["button_list"][index]["key"] });
        let event = json!({ "eventtype": "template_card_event", "template_card_event": press });
        self.send(&card.bot, &card.chat, user, json!({ "msgtype": "event", "event": event })).await;
    }

    /// Encrypts and hosts `bytes` for five minutes, and returns the object of an `image`, a `file` or a `video`.
    pub fn host(&self, bytes: &[u8]) -> Value {
        self.host_named("", bytes)
    }

    /// Like [`Self::host`]. As on WeCom, `name` is only in the download's `Content-Disposition`.
    pub fn host_named(&self, name: &str, bytes: &[u8]) -> Value {
        let (iv, rest) = (fastrand::u128(..).to_be_bytes(), fastrand::u128(..).to_be_bytes());
        let (key, pad) = ([iv, rest].concat(), 32 - bytes.len() % 32);
        let mut bytes = [bytes, &vec![pad as u8; pad]].concat();
        UnboundCipherKey::new(&AES_256, &key)
            .and_then(EncryptingKey::cbc)
            .and_then(|key| key.less_safe_encrypt(&mut bytes, EncryptionContext::Iv128(iv.into())))
            .expect("the key and the blocks have the right size");
        let number = self.change(|state| {
            state.files.push((state.now, name.into(), bytes));
            state.files.len() - 1
        });
        json!({ "url": format!("http://{}/{number}", self.files.0), "aeskey": STANDARD_NO_PAD.encode(key) })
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
        self.change(|state| state.bots.get_mut(bot).map(|bot| bot.line = None));
        self.subscribed(bot, times + 1).await;
    }

    /// Queues a mishap for the next message that has none.
    pub fn fail_next(&self, mishap: Mishap) {
        self.change(|state| state.mishaps.push_back(mishap));
    }

    /// Moves the server's clock, which otherwise stands still. Streams, links, `req_id`s and quotas go by it.
    pub fn advance(&self, time: Duration) {
        self.change(|state| state.now += time);
    }

    /// Returns all that bots have posted, in order.
    pub fn posts(&self) -> Vec<Post> {
        self.state.borrow().posts.clone()
    }

    /// Waits for a post that passes `test`.
    pub async fn post(&self, test: impl Fn(&Post) -> bool) {
        self.until(|state| state.posts.iter().any(&test)).await;
    }

    async fn until(&self, test: impl FnMut(&State) -> bool) {
        _ = self.state.subscribe().wait_for(test).await;
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        server::change(&self.state, change)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.front.1.abort();
        self.files.1.abort();
        self.change(|state| state.bots.values_mut().for_each(|bot| bot.line = None));
    }
}
