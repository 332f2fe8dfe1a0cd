//! An imitation of DingTalk's servers on loopback, for tests. Its waits have no deadline.

mod http;
mod socket;

use std::{collections::HashMap, io, sync::Arc};

use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
    task::JoinSet,
};

use crate::intake::MESSAGES;

/// The staff id of the one person in the organisation.
pub const PERSON: &str = "200001";
/// The id of the one group.
pub const GROUP: &str = "cidTest/Ops+1==";
/// The robot's user id, as messages give it.
pub const ROBOT: &str = "$:LWCP_v1:$test-bot";
/// The secret of every app.
pub const SECRET: &str = "test-key";

/// The servers. They stop when this is dropped.
pub struct StandIn {
    state: Shared,
    _tasks: JoinSet<()>,
}

/// A message that a robot has posted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Post {
    /// The app's Client ID.
    pub app: String,
    /// The group's id, or the person's staff id.
    pub chat: String,
    /// The `processQueryKey`, or `None` if it came through a webhook.
    pub key: Option<String>,
    /// The text, as it was sent.
    pub text: String,
    /// Whether the text is Markdown.
    pub is_markdown: bool,
    /// Whether it notifies anyone.
    pub pings: bool,
    /// The bytes of its attachment.
    pub attachment: Option<Vec<u8>>,
}

/// A way in which sends fail.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// All are refused.
    Refusal,
    /// All are too fast.
    RateLimit,
    /// Markdown is refused.
    NoMarkdown,
    /// The app may not use the robot API.
    NoPermission,
    /// They are posted, and answered with HTTP 500.
    LostReceipt,
    /// Every call is answered with HTTP 503.
    Outage,
}

type Shared = Arc<watch::Sender<State>>;

#[derive(Default)]
struct State {
    url: String,
    endpoint: String,
    apps: Vec<String>,
    serial: usize,
    /// Tickets and tokens, each with its app.
    tickets: HashMap<String, String>,
    tokens: HashMap<String, String>,
    /// Webhook sessions, each with its app and chat.
    sessions: HashMap<String, (String, String)>,
    files: HashMap<String, Vec<u8>>,
    /// Every connection that was ever made, with its app. Dropping a sender hangs up.
    connections: Vec<(String, Option<mpsc::Sender<String>>)>,
    /// Frames by id, each with its `data`, and the `data` of its acknowledgement.
    frames: HashMap<String, (Value, Option<Value>)>,
    posts: Vec<Post>,
    fault: Option<Fault>,
}

impl StandIn {
    /// Starts the servers, with an app for each Client ID in `apps`.
    pub async fn start(apps: &[&str]) -> io::Result<Self> {
        let (api, stream) =
            (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
        let state = Arc::new(watch::Sender::new(State {
            url: format!("http://{}", api.local_addr()?),
            endpoint: format!("ws://{}/connect", stream.local_addr()?),
            apps: apps.iter().map(|&app| app.into()).collect(),
            ..State::default()
        }));
        let mut tasks = JoinSet::new();
        tasks.spawn(http::serve(api, Arc::clone(&state)));
        tasks.spawn(socket::serve(stream, Arc::clone(&state)));
        Ok(Self { state, _tasks: tasks })
    }

    /// Returns the base of both APIs.
    pub fn url(&self) -> String {
        self.state.borrow().url.clone()
    }

    /// Returns the keys of an account for `app`.
    pub fn settings(&self, app: &str) -> Value {
        json!({ "client_id": app, "client_secret": SECRET, "api_base": self.url(), "oapi_base": self.url() })
    }

    /// Returns a text message from [`PERSON`] to change or [`deliver`](Self::deliver). In [`GROUP`] it mentions the robot.
    pub fn message(&self, app: &str, in_group: bool, text: &str) -> Value {
        change(&self.state, |state| {
            let (session, now) =
                (state.name("test-session"), jiff::Timestamp::now().as_millisecond());
            state.sessions.insert(
                session.clone(),
                (app.into(), if in_group { GROUP } else { PERSON }.into()),
            );
            let mut message = json!({
                "msgId": state.name("msgTest"), "msgtype": "text", "text": { "content": text }, "createAt": now,
                "conversationId": "cidTestDirect==", "conversationType": "1", "chatbotUserId": ROBOT, "robotCode": app,
                "senderId": "$:LWCP_v1:$test-person", "senderStaffId": PERSON, "senderNick": "Tester",
                "sessionWebhook": format!("{}/robot/sendBySession?session={session}", state.url),
                "sessionWebhookExpiredTime": now + 90 * 60_000,
            });
            if in_group {
                message["conversationId"] = GROUP.into();
                message["conversationType"] = "2".into();
                message["isInAtList"] = true.into();
                message["atUsers"] = json!([{ "dingtalkId": ROBOT }]);
                message["text"]["content"] = format!(" {text}").into();
            }
            message
        })
    }

    /// Returns a message of the type `kind`. Like DingTalk, it has its `content` in place of `text`, and gives the
    /// messages of a chat record as a string of JSON.
    pub fn message_of(&self, app: &str, in_group: bool, kind: &str, content: &Value) -> Value {
        let mut message = self.message(app, in_group, "");
        let mut content = content.clone();
        if let Some(record) = content.get_mut("chatRecord").filter(|record| record.is_array()) {
            *record = record.to_string().into();
        }
        if let Some(fields) = message.as_object_mut() {
            fields.remove("text");
        }
        message["msgtype"] = kind.into();
        message[if kind == "text" { "text" } else { "content" }] = content;
        message
    }

    /// Pushes a robot message once `app` is connected, and returns its `msgId`. It may be an earlier one again.
    pub async fn deliver(&self, app: &str, message: &Value) -> String {
        self.push(app, "CALLBACK", MESSAGES, message).await;
        message["msgId"].as_str().unwrap_or_default().into()
    }

    /// Pushes a frame on the app's newest connection, once there is one, and returns the frame's id.
    pub async fn push(&self, app: &str, kind: &str, topic: &str, data: &Value) -> String {
        let id = change(&self.state, |state| {
            let id = state.name("push");
            state.frames.insert(id.clone(), (data.clone(), None));
            id
        });
        let time = jiff::Timestamp::now().as_millisecond().to_string();
        let headers = json!({ "topic": topic, "messageId": id, "contentType": "application/json", "time": time });
        let frame = json!({ "specVersion": "1.0", "type": kind, "headers": headers, "data": data.to_string() });
        self.push_raw(app, frame.to_string()).await;
        id
    }

    /// Pushes any text on the app's newest connection, once there is one.
    pub async fn push_raw(&self, app: &str, frame: String) {
        let newest = |state: &State| {
            let own = state.connections.iter().rev().filter(|(owner, _)| owner == app);
            own.filter_map(|(_, sender)| sender.clone()).next()
        };
        _ = self.until(newest).await.send(frame).await;
    }

    /// Waits for the frame's acknowledgement, and returns its `data`.
    pub async fn receipt(&self, frame: &str) -> Value {
        self.until(|state| state.frames.get(frame)?.1.clone()).await
    }

    /// Returns whether any delivery of the message has been acknowledged.
    pub fn is_acknowledged(&self, message: &str) -> bool {
        self.state.borrow().is_acknowledged(message)
    }

    /// Waits until one has.
    pub async fn acknowledged(&self, message: &str) {
        self.until(|state| state.is_acknowledged(message).then_some(())).await;
    }

    /// Waits until `count` connections have been made in all, and returns how many are open.
    pub async fn connections(&self, count: usize) -> usize {
        let open =
            |state: &State| state.connections.iter().filter(|(_, sender)| sender.is_some()).count();
        self.until(|state| (state.connections.len() >= count).then(|| open(state))).await
    }

    /// Drops the app's connections without a word, and waits for a new connection.
    pub async fn hang_up(&self, app: &str) {
        let made = change(&self.state, |state| {
            state
                .connections
                .iter_mut()
                .filter(|(owner, _)| owner == app)
                .for_each(|(_, sender)| *sender = None);
            state.connections.len()
        });
        self.connections(made + 1).await;
    }

    /// Keeps a file, and returns its `downloadCode`.
    pub fn add_file(&self, bytes: Vec<u8>) -> String {
        change(&self.state, |state| state.add_file(bytes))
    }

    /// Makes sends fail, until it is called again.
    pub fn fail_sends(&self, fault: Option<Fault>) {
        change(&self.state, |state| state.fault = fault);
    }

    /// Ends all session webhooks early.
    pub fn expire_webhooks(&self) {
        change(&self.state, |state| state.sessions.clear());
    }

    /// Ends all access tokens early, and returns how many there were.
    pub fn expire_tokens(&self) -> usize {
        change(&self.state, |state| state.tokens.drain().count())
    }

    /// Returns all that was posted, in order.
    pub fn posts(&self) -> Vec<Post> {
        self.state.borrow().posts.clone()
    }

    /// Waits for a post that passes `test`, and returns the first.
    pub async fn post(&self, test: impl Fn(&Post) -> bool) -> Post {
        self.until(|state| state.posts.iter().find(|post| test(post)).cloned()).await
    }

    async fn until<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        let mut state = self.state.subscribe();
        loop {
            if let Some(found) = find(&state.borrow_and_update()) {
                return found;
            }
            // `self` holds the sender, so this cannot fail.
            _ = state.changed().await;
        }
    }
}

impl State {
    fn name(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{}", self.serial)
    }

    fn add_file(&mut self, bytes: Vec<u8>) -> String {
        let code = self.name("file");
        self.files.insert(code.clone(), bytes);
        code
    }

    fn is_acknowledged(&self, message: &str) -> bool {
        self.frames.values().any(|(data, receipt)| data["msgId"] == message && receipt.is_some())
    }
}

fn change<T>(state: &Shared, change: impl FnOnce(&mut State) -> T) -> T {
    let mut result = None;
    state.send_modify(|state| result = Some(change(state)));
    result.expect("send_modify runs its closure")
}
