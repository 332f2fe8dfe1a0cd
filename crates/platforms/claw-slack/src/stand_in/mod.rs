//! An imitation of Slack's servers on loopback, for tests. Methods that wait never time out.
//!
//! An app is identified by its bot's user id, such as [`BOT`].
//!
//! This module is for tests, and promises nothing: it may change in any release.

mod http;

use std::{collections::HashMap, io};

use claw_adapter::stand_in::{Pick, Servers, Shared, TicketSockets};
use claw_protocol::{Segment, readable};
use serde_json::{Value, json};

/// A user id for an app's bot.
pub const BOT: &str = "U0000001";
/// The one person in the workspace.
pub const PERSON: &str = "U0000002";
/// The one channel.
pub const CHANNEL: &str = "C0000001";
/// The person's private chat.
pub const DIRECT: &str = "D0000001";

/// The servers. They stop when this is dropped.
///
/// This starts a bot that talks to the stand-in:
///
/// ```
/// use claw_slack::{Slack, stand_in::{BOT, StandIn}};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let server = StandIn::start(&[BOT]).await?;
/// let bot = claw_adapter::Bot::start(Slack::default(), server.settings(BOT)).await?;
/// # Ok(())
/// # }
/// ```
pub struct StandIn {
    state: Shared<State>,
    sockets: TicketSockets,
    _servers: Servers,
}

/// A message that a bot has posted, as it now stands.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Post {
    /// The app that posted it, by its bot's user id.
    pub app: String,
    /// The channel's id.
    pub channel: String,
    /// The message's id.
    pub ts: String,
    /// The root of its thread.
    pub thread: Option<String>,
    /// What it shows, with escapes resolved.
    pub text: String,
    /// Whether it notifies anyone.
    pub pings: bool,
    /// The message's buttons, as they were sent.
    pub buttons: Vec<Value>,
    /// The bytes of its file.
    pub attachment: Option<Vec<u8>>,
}

/// A way in which calls fail.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// The bot is not in the channel.
    Refusal,
    /// Posts are refused with HTTP 429.
    RateLimit,
    /// Blocks are refused.
    NoBlocks,
    /// Posts arrive, and are answered with `fatal_error`.
    LostReceipt,
    /// Downloads get the sign-in page.
    NoFileScope,
    /// The bot lacks the scopes for the names of people, channels and user groups.
    NoNameScopes,
}

#[derive(Default)]
struct State {
    url: String,
    endpoint: String,
    apps: Vec<String>,
    /// The last timestamp that was given out, in microseconds.
    clock: i64,
    sockets: TicketSockets,
    files: HashMap<String, File>,
    envelopes: HashMap<String, Envelope>,
    history: Vec<Value>,
    posts: Vec<Post>,
    /// The reactions that bots have added, each as a message's `ts` and an emoji's name.
    reactions: Vec<(String, String)>,
    fault: Option<Fault>,
}

struct File {
    /// The length that was announced before the upload.
    declared_length: usize,
    bytes: Vec<u8>,
}

struct Envelope {
    /// The `ts` of the event in it.
    ts: Value,
    is_acknowledged: bool,
}

impl StandIn {
    /// Starts the servers, with an app for each of `apps`.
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
        let url = servers.http(64 << 20, state.responder(State::respond)).await?;
        let shared = state.clone();
        let receive = move |text: &str| _ = shared.change(|state| state.acknowledge(text));
        let endpoint = sockets
            .serve(&mut servers, Some(r#"{"type":"hello","num_connections":1}"#), receive)
            .await?;
        state.change(|state| {
            state.url = url;
            state.endpoint = endpoint + "/link/";
        });
        Ok(Self { state, sockets, _servers: servers })
    }

    /// Returns the keys of an account for `app`.
    pub fn settings(&self, app: &str) -> Value {
        let base = format!("{}/api/", self.state.borrow().url);
        json!({ "app_token": format!("xapp-test-{app}"), "bot_token": format!("xoxb-test-{app}"), "api_base": base })
    }

    /// Has [`PERSON`] write `text`, in Slack's markup, and returns the event to [`deliver`](Self::deliver).
    pub fn write(&self, channel: &str, thread: Option<&str>, text: &str) -> Value {
        self.state.change(|state| {
            let kind = if channel == DIRECT { "im" } else { "channel" };
            let mut event = json!({
                "type": "message", "channel": channel, "channel_type": kind,
                "user": PERSON, "text": text, "ts": state.ts(),
            });
            // Slack sends what a person types twice: as `text`, and as rich text.
            let section = json!({ "type": "rich_text_section", "elements": rich_text(text) });
            if !text.is_empty() {
                event["blocks"] = json!([{ "type": "rich_text", "elements": [section] }]);
            }
            if let Some(root) = thread {
                event["thread_ts"] = root.into();
            }
            state.history.push(event.clone());
            event
        })
    }

    /// Has [`PERSON`] change the text of `message`, and returns the event to [`deliver`](Self::deliver).
    pub fn edit(&self, message: &Value, text: &str) -> Value {
        let mut edited = message.clone();
        edited["text"] = text.into();
        edited["blocks"][0]["elements"][0]["elements"] = rich_text(text).into();
        let seconds = jiff::Timestamp::now().as_second();
        edited["edited"] = json!({ "user": PERSON, "ts": format!("{seconds}.000000") });
        self.change(message, Some(edited))
    }

    /// Puts `new` in place of the message `old`, or deletes it, and returns the event to [`deliver`](Self::deliver).
    pub fn change(&self, old: &Value, mut new: Option<Value>) -> Value {
        self.state.change(|state| {
            state.history.retain(|message| message["ts"] != old["ts"]);
            state.history.extend(new.clone());
            let ts = state.ts();
            let mut event = json!({
                "type": "message", "subtype": "message_deleted", "hidden": true, "channel": old["channel"],
                "ts": ts, "event_ts": ts, "previous_message": old,
            });
            match new.as_mut().and_then(Value::as_object_mut) {
                Some(message) => {
                    // Only the outer event names the channel.
                    message.remove("channel");
                    event["subtype"] = "message_changed".into();
                    event["message"] = message.clone().into();
                }
                None => event["deleted_ts"] = old["ts"].clone(),
            }
            event
        })
    }

    /// Hosts a file, and returns its entry for a message's `files`.
    pub fn add_file(&self, name: &str, mimetype: &str, bytes: Vec<u8>) -> Value {
        self.state.change(|state| {
            let id = state.ts();
            let size = bytes.len();
            state.files.insert(id.clone(), File { declared_length: size, bytes });
            let url = format!("{}/files/{id}", state.url);
            json!({ "id": id, "name": name, "mimetype": mimetype, "size": size, "url_private": url })
        })
    }

    /// Pushes an event once `app` is connected, and returns its `ts`, or else its `event_ts`.
    pub async fn deliver(&self, app: &str, event: &Value) -> String {
        let ts = event.get("ts").unwrap_or(&event["event_ts"]);
        self.push(app, "events_api", ts, json!({ "type": "event_callback", "event": event })).await;
        ts.as_str().unwrap_or_default().into()
    }

    /// Has [`PERSON`] press the button at `index` of `post`. Returns `false` if there is no such button.
    pub async fn press(&self, post: &Post, index: usize) -> bool {
        let Some(mut action) = post.buttons.get(index).cloned() else { return false };
        action["action_ts"] = self.state.change(State::ts).into();
        let payload = json!({
            "user": { "id": PERSON, "username": "tester.handle", "name": "tester.handle" },
            "type": "block_actions", "channel": { "id": post.channel }, "actions": [action],
            "container": { "message_ts": post.ts }, "message": { "ts": post.ts, "thread_ts": post.thread },
        });
        self.push(&post.app, "interactive", &action["action_ts"], payload).await;
        true
    }

    /// Pushes any text on the app's oldest open connection, once there is one.
    pub async fn push_raw(&self, app: &str, frame: String) {
        self.sockets.push(app, Pick::Oldest, frame).await;
    }

    /// Returns whether any delivery of the event `ts` has been acknowledged.
    pub fn is_acknowledged(&self, ts: &str) -> bool {
        self.state.borrow().is_acknowledged(ts)
    }

    /// Waits until a delivery of the event `ts` has been acknowledged.
    pub async fn acknowledged(&self, ts: &str) {
        self.state.find(|state| state.is_acknowledged(ts).then_some(())).await;
    }

    /// Waits until `count` connections have been made in all, and returns how many are open.
    pub async fn connections(&self, count: usize) -> usize {
        self.sockets.connections(count).await
    }

    /// Drops the app's connections without a close frame, and waits for a new connection.
    pub async fn hang_up(&self, app: &str) {
        self.sockets.hang_up(app).await;
    }

    /// Makes calls fail with `fault` from here on. `None` ends the fault.
    pub fn fail(&self, fault: Option<Fault>) {
        self.state.change(|state| state.fault = fault);
    }

    /// Returns all that was posted and not deleted, in order.
    pub fn posts(&self) -> Vec<Post> {
        self.state.borrow().posts.clone()
    }

    /// Waits for a post that passes `test`, and returns the first.
    pub async fn post(&self, test: impl Fn(&Post) -> bool) -> Post {
        self.state.find(|state| state.posts.iter().find(|post| test(post)).cloned()).await
    }

    /// Waits until a bot has put the reaction `name` on the message `ts`.
    pub async fn reacted(&self, ts: &str, name: &str) {
        self.state
            .find(|state| state.reactions.contains(&(ts.into(), name.into())).then_some(()))
            .await;
    }

    async fn push(&self, app: &str, kind: &str, ts: &Value, payload: Value) {
        let id = self.state.change(|state| {
            let id = format!("test-envelope-{}", state.envelopes.len());
            state.envelopes.insert(id.clone(), Envelope { ts: ts.clone(), is_acknowledged: false });
            id
        });
        let frame = json!({
            "type": kind, "envelope_id": id, "payload": payload,
            "accepts_response_payload": false, "retry_attempt": 0,
        });
        self.push_raw(app, frame.to_string()).await;
    }
}

impl State {
    /// Returns a time that is later than all before it.
    fn ts(&mut self) -> String {
        self.clock = jiff::Timestamp::now().as_microsecond().max(self.clock + 1);
        format!("{}.{:06}", self.clock / 1_000_000, self.clock % 1_000_000)
    }

    /// Records the acknowledgement in `text`. Returns `None` if it is not a valid one.
    fn acknowledge(&mut self, text: &str) -> Option<()> {
        let ack = serde_json::from_str::<Value>(text).ok()?;
        self.envelopes.get_mut(ack["envelope_id"].as_str()?)?.is_acknowledged = true;
        Some(())
    }

    fn is_acknowledged(&self, ts: &str) -> bool {
        self.envelopes.values().any(|envelope| envelope.ts == ts && envelope.is_acknowledged)
    }
}

/// Returns the elements of the rich text that Slack derives `text` from.
fn rich_text(text: &str) -> Vec<Value> {
    let element = |segment: &Segment| match segment {
        Segment::Mention { user, .. } => json!({ "type": "user", "user_id": user }),
        Segment::MentionAll => json!({ "type": "broadcast", "range": "channel" }),
        _ => json!({ "type": "text", "text": readable([segment]) }),
    };
    crate::mrkdwn::parse(text).iter().map(element).collect()
}
