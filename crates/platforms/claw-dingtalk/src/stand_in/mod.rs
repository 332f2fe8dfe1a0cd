//! An imitation of DingTalk's servers on loopback, for tests. Methods that wait never time out.
//!
//! This module is for tests, and promises nothing: it may change in any release.

mod http;

use std::{collections::HashMap, io};

use claw_adapter::stand_in::{Pick, Servers, Shared, TicketSockets};
use serde_json::{Value, json};

use crate::stream::MESSAGES_TOPIC;

/// The staff id of the one person in the organisation.
pub const PERSON: &str = "200001";
/// The id of the one group.
pub const GROUP: &str = "cidTest/Ops+1==";
/// The robot's user id, as messages give it.
pub const ROBOT: &str = "$:LWCP_v1:$test-bot";
/// The secret of every app.
pub const SECRET: &str = "test-key";

/// The servers. They stop when this is dropped.
///
/// This starts a bot that talks to the stand-in:
///
/// ```
/// use claw_dingtalk::{DingTalk, stand_in::StandIn};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let server = StandIn::start(&["ding-test"]).await?;
/// let bot = claw_adapter::Bot::start(DingTalk::default(), server.settings("ding-test")).await?;
/// # Ok(())
/// # }
/// ```
pub struct StandIn {
    state: Shared<State>,
    sockets: TicketSockets,
    _servers: Servers,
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
    /// How many milliseconds it is said to last, if it is a voice message.
    pub voice_ms: Option<u64>,
}

/// A way in which sends fail.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// Every send is refused.
    Refusal,
    /// Every send is rate limited.
    RateLimit,
    /// Markdown is refused.
    NoMarkdown,
    /// The app may not use the robot API.
    NoPermission,
    /// Messages are posted, but the call is answered with HTTP 500.
    LostReceipt,
    /// Every call is answered with HTTP 503.
    Outage,
}

#[derive(Default)]
struct State {
    url: String,
    endpoint: String,
    apps: Vec<String>,
    serial: usize,
    sockets: TicketSockets,
    /// The app that each access token belongs to.
    tokens: HashMap<String, String>,
    /// Webhook sessions, each with its app and chat.
    sessions: HashMap<String, (String, String)>,
    files: HashMap<String, Vec<u8>>,
    /// The ids of the files that were uploaded as `voice`.
    voices: Vec<String>,
    /// The frames that were pushed, by id.
    frames: HashMap<String, Frame>,
    posts: Vec<Post>,
    fault: Option<Fault>,
}

struct Frame {
    data: Value,
    /// The `data` of its acknowledgement, once that has come.
    receipt: Option<Value>,
}

impl StandIn {
    /// Starts the servers, with an app for each Client ID in `apps`.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn start(apps: &[&str]) -> io::Result<Self> {
        let state = Shared::new(State {
            apps: apps.iter().map(|&app| app.into()).collect(),
            ..State::default()
        });
        let sockets = state.borrow().sockets.clone();
        let mut servers = Servers::default();
        let url = servers.http(21 << 20, state.responder(State::respond)).await?;
        let shared = state.clone();
        let receive = move |text: &str| _ = shared.change(|state| state.acknowledge(text));
        let endpoint = sockets.serve(&mut servers, None, receive).await?;
        state.change(|state| {
            state.url = url;
            state.endpoint = endpoint + "/connect";
        });
        Ok(Self { state, sockets, _servers: servers })
    }

    /// Returns the base of both APIs.
    pub fn url(&self) -> String {
        self.state.borrow().url.clone()
    }

    /// Returns the keys of an account for `app`.
    pub fn settings(&self, app: &str) -> Value {
        json!({ "client_id": app, "client_secret": SECRET, "api_base": self.url(), "oapi_base": self.url() })
    }

    /// Returns a text message from [`PERSON`], which a test can change and then [`deliver`](Self::deliver). In
    /// [`GROUP`] it mentions the robot.
    pub fn message(&self, app: &str, in_group: bool, text: &str) -> Value {
        self.state.change(|state| {
            let session = state.new_id("test-session");
            let now = jiff::Timestamp::now().as_millisecond();
            let chat = if in_group { GROUP } else { PERSON };
            state.sessions.insert(session.clone(), (app.into(), chat.into()));
            let mut message = json!({
                "msgId": state.new_id("msgTest"), "msgtype": "text", "text": { "content": text }, "createAt": now,
                "conversationId": "cidTestDirect==", "conversationType": "1", "chatbotUserId": ROBOT, "robotCode": app,
                "senderId": "$:LWCP_v1:$test-person", "senderStaffId": PERSON, "senderNick": "Tester",
                "sessionWebhook": format!("{}/robot/sendBySession?session={session}", state.url),
                "sessionWebhookExpiredTime": now + 90 * 60_000,
            });
            if in_group {
                message["conversationId"] = GROUP.into();
                message["conversationType"] = "2".into();
                message["conversationTitle"] = "Tea Club".into();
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

    /// Pushes a robot message once `app` is connected, and returns its `msgId`. Passing the same message again
    /// redelivers it.
    pub async fn deliver(&self, app: &str, message: &Value) -> String {
        self.push(app, "CALLBACK", MESSAGES_TOPIC, message).await;
        message["msgId"].as_str().unwrap_or_default().into()
    }

    /// Pushes a frame on the app's newest connection, once there is one, and returns the frame's id.
    pub async fn push(&self, app: &str, kind: &str, topic: &str, data: &Value) -> String {
        let id = self.state.change(|state| {
            let id = state.new_id("push");
            state.frames.insert(id.clone(), Frame { data: data.clone(), receipt: None });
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
        self.sockets.push(app, Pick::Newest, frame).await;
    }

    /// Waits for the frame's acknowledgement, and returns its `data`.
    pub async fn receipt(&self, frame: &str) -> Value {
        self.state.find(|state| state.frames.get(frame)?.receipt.clone()).await
    }

    /// Returns whether any delivery of the message has been acknowledged.
    pub fn is_acknowledged(&self, message: &str) -> bool {
        self.state.borrow().is_acknowledged(message)
    }

    /// Waits until a delivery of the message has been acknowledged.
    pub async fn acknowledged(&self, message: &str) {
        self.state.find(|state| state.is_acknowledged(message).then_some(())).await;
    }

    /// Waits until `count` connections have been made in all, and returns how many are open.
    pub async fn connections(&self, count: usize) -> usize {
        self.sockets.connections(count).await
    }

    /// Drops the app's connections without a close frame, and waits for a new connection.
    pub async fn hang_up(&self, app: &str) {
        self.sockets.hang_up(app).await;
    }

    /// Hosts a file, and returns its `downloadCode`.
    pub fn add_file(&self, bytes: Vec<u8>) -> String {
        self.state.change(|state| state.add_file(bytes))
    }

    /// Makes sends fail with `fault` from here on. `None` ends the fault.
    pub fn fail_sends(&self, fault: Option<Fault>) {
        self.state.change(|state| state.fault = fault);
    }

    /// Ends all session webhooks early.
    pub fn expire_webhooks(&self) {
        self.state.change(|state| state.sessions.clear());
    }

    /// Ends all access tokens early, and returns how many there were.
    pub fn expire_tokens(&self) -> usize {
        self.state.change(|state| state.tokens.drain().count())
    }

    /// Returns all that was posted, in order.
    pub fn posts(&self) -> Vec<Post> {
        self.state.borrow().posts.clone()
    }

    /// Waits for a post that passes `test`, and returns the first.
    pub async fn post(&self, test: impl Fn(&Post) -> bool) -> Post {
        self.state.find(|state| state.posts.iter().find(|post| test(post)).cloned()).await
    }
}

impl State {
    fn new_id(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{}", self.serial)
    }

    fn add_file(&mut self, bytes: Vec<u8>) -> String {
        let code = self.new_id("file");
        self.files.insert(code.clone(), bytes);
        code
    }

    /// Records the acknowledgement in `text`. Returns `None` if it is not a valid one.
    fn acknowledge(&mut self, text: &str) -> Option<()> {
        let ack = serde_json::from_str::<Value>(text).ok().filter(|ack| ack["code"] == 200)?;
        let data = serde_json::from_str(ack["data"].as_str()?).ok()?;
        self.frames.get_mut(ack["headers"]["messageId"].as_str()?)?.receipt = Some(data);
        Some(())
    }

    fn is_acknowledged(&self, message: &str) -> bool {
        self.frames.values().any(|frame| frame.data["msgId"] == message && frame.receipt.is_some())
    }
}
