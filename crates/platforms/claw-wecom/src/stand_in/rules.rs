//! The stand-in's state, and the rules by which it accepts requests. The limits are WeCom's own numbers. They do not
//! use the adapter's constants, so that a wrong constant fails a test.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    time::Duration,
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use claw_protocol::Chat;
use claw_transport::ws::Sender;
use serde_json::{Value, json};

use super::{Mishap, Post};
use crate::wire::{BAD_REQ_ID, RATE_LIMITED, STREAM_EXPIRED, UNKNOWN_CHAT};

/// The code for every refusal whose real code is not known.
const INVALID: i64 = 40058;

#[derive(Default)]
pub(super) struct State {
    pub now: Duration,
    pub bots: HashMap<String, Bot>,
    /// The pushes that were sent to bots, by `req_id`.
    pub callbacks: HashMap<String, Callback>,
    pub files: Vec<HostedFile>,
    pub faults: VecDeque<Mishap>,
    pub posts: Vec<Post>,
    pub is_pinged: bool,
    /// When each post was made.
    post_times: Vec<Duration>,
    /// The index of each stream in `posts`, by `req_id` and stream id.
    streams: HashMap<(String, String), usize>,
    /// The uploads by id, each with the body that started it and its chunks by index.
    uploads: HashMap<String, (Value, BTreeMap<u64, Vec<u8>>)>,
    /// The finished uploads by media id, each with its type and its bytes.
    media: HashMap<String, (Value, Vec<u8>)>,
}

#[derive(Default)]
pub(super) struct Bot {
    pub secret: String,
    pub connection: Option<Sender>,
    pub subscriptions: usize,
    /// The `task_id`s of the bot's cards, each of which may be used only once.
    tasks: HashSet<String>,
}

pub(super) struct HostedFile {
    pub hosted_at: Duration,
    pub name: String,
    /// The encrypted content.
    pub bytes: Vec<u8>,
}

/// A message or an event that was pushed to a bot.
pub(super) struct Callback {
    pub bot: String,
    pub frame: Value,
    chat: Chat,
    at: Duration,
}

impl State {
    /// Checks a bot's credentials and evicts its earlier connection. Returns the bot's id and the number of this
    /// subscription.
    pub(super) fn subscribe(&mut self, body: &Value, sender: Sender) -> Option<(String, usize)> {
        let id = body["bot_id"].as_str()?;
        let bot = self.bots.get_mut(id).filter(|bot| body["secret"] == bot.secret)?;
        if let Some(old) = bot.connection.replace(sender) {
            let event = json!({ "eventtype": "disconnected_event" });
            let body =
                json!({ "msgid": "evicted", "aibotid": id, "msgtype": "event", "event": event });
            let headers = json!({ "req_id": "evicted" });
            let frame = json!({ "cmd": "aibot_event_callback", "headers": headers, "body": body });
            _ = old.text(frame.to_string());
        }
        bot.subscriptions += 1;
        Some((id.into(), bot.subscriptions))
    }

    /// Records a push for `bot` without sending it, and returns its `msgid`.
    pub(super) fn callback(
        &mut self,
        bot: &str,
        chat: &Chat,
        user: &str,
        mut body: Value,
    ) -> String {
        let id = format!("m{}", self.callbacks.len());
        let cmd =
            if body["msgtype"] == "event" { "aibot_event_callback" } else { "aibot_msg_callback" };
        body["msgid"] = json!(id);
        body["aibotid"] = json!(bot);
        body["from"] = json!({ "userid": user });
        // The SDK's types make `chattype` optional in events.
        if cmd == "aibot_msg_callback" {
            body["chattype"] = if chat.is_private() { "single" } else { "group" }.into();
        }
        if !chat.is_private() {
            body["chatid"] = chat.id.as_str().into();
        }
        let req_id = format!("cb_{id}");
        let frame = json!({ "cmd": cmd, "headers": { "req_id": req_id }, "body": body });
        self.callbacks
            .insert(req_id, Callback { bot: bot.into(), frame, chat: chat.clone(), at: self.now });
        id
    }

    pub(super) fn write(&self, bot: &str, frame: String) {
        if let Some(connection) = &self.bots[bot].connection {
            _ = connection.text(frame);
        }
    }

    /// Handles a request from a subscribed bot. Returns the body of the response, or an error code.
    pub(super) fn handle(
        &mut self,
        bot: &str,
        cmd: &str,
        req_id: &str,
        body: &Value,
    ) -> Result<Value, i64> {
        match cmd {
            "ping" => self.is_pinged = true,
            "aibot_respond_msg" => {
                let callback = self.callbacks.get(req_id).filter(|callback| {
                    callback.bot == bot
                        && callback.frame["cmd"] == "aibot_msg_callback"
                        && (self.now - callback.at).as_secs() < 86_400
                });
                self.post(bot, callback.ok_or(BAD_REQ_ID)?.chat.clone(), Some(req_id), body)?;
            }
            "aibot_send_msg" => {
                let id = text(&body["chatid"])?;
                let chat = if body["chat_type"] == 1 { Chat::private(id) } else { Chat::group(id) };
                self.callbacks
                    .values()
                    .find(|callback| callback.bot == bot && callback.chat == chat)
                    .ok_or(UNKNOWN_CHAT)?;
                self.post(bot, chat, None, body)?;
            }
            _ => return self.upload(cmd, body),
        }
        Ok(Value::Null)
    }

    fn post(
        &mut self,
        bot: &str,
        chat: Chat,
        req_id: Option<&str>,
        body: &Value,
    ) -> Result<(), i64> {
        let kind = text(&body["msgtype"])?;
        let inner = &body[kind];
        let mut post = Post {
            bot: bot.into(),
            chat,
            text: String::new(),
            body: body.clone(),
            attachment: None,
            is_reply: req_id.is_some(),
        };
        match kind {
            "markdown" | "stream" => post.text = text(&inner["content"])?.into(),
            "template_card" => self.card(bot, inner)?,
            _ => {
                let media = self
                    .media
                    .get(text(&inner["media_id"])?)
                    .filter(|(uploaded_as, _)| uploaded_as == kind);
                post.attachment = Some(media.ok_or(INVALID)?.1.clone());
            }
        }
        ensure(post.text.len() <= 20_480)?;
        let stream = match kind {
            "stream" => Some((req_id.ok_or(INVALID)?.to_owned(), text(&inner["id"])?.to_owned())),
            _ => None,
        };
        if let Some(&index) = stream.as_ref().and_then(|stream| self.streams.get(stream)) {
            if (self.now - self.post_times[index]).as_secs() >= 360 {
                return Err(STREAM_EXPIRED);
            }
            ensure(self.posts[index].body["stream"]["finish"] != true)?;
            self.posts[index] = post;
            return Ok(());
        }
        for (seconds, limit) in [(60, 30), (3600, 1000)] {
            let recent = self.posts.iter().zip(&self.post_times).filter(|(earlier, at)| {
                earlier.bot == bot
                    && earlier.chat == post.chat
                    && (self.now - **at).as_secs() < seconds
            });
            if recent.count() >= limit {
                return Err(RATE_LIMITED);
            }
        }
        self.streams.extend(stream.map(|stream| (stream, self.posts.len())));
        self.posts.push(post);
        self.post_times.push(self.now);
        Ok(())
    }

    /// Checks a card with buttons.
    fn card(&mut self, bot: &str, card: &Value) -> Result<(), i64> {
        let task = text(&card["task_id"])?;
        let buttons = card["button_list"].as_array().ok_or(INVALID)?;
        let keys: HashSet<_> =
            buttons.iter().map(|button| text(&button["key"])).collect::<Result<_, _>>()?;
        ensure(
            task.len() <= 128
                && task.chars().all(|character| {
                    character.is_ascii_alphanumeric() || "_-@".contains(character)
                }),
        )?;
        ensure(
            (1..=6).contains(&buttons.len())
                && keys.len() == buttons.len()
                && keys.iter().all(|key| key.len() <= 1024),
        )?;
        ensure(self.bots.entry(bot.into()).or_default().tasks.insert(task.into()))
    }

    fn upload(&mut self, cmd: &str, body: &Value) -> Result<Value, i64> {
        if cmd == "aibot_upload_media_init" {
            let limit: u64 = match text(&body["type"])? {
                "file" => 20,
                "image" | "video" => 10,
                "voice" => 2,
                _ => return Err(INVALID),
            };
            text(&body["filename"])?;
            ensure(
                body["total_size"].as_u64().is_some_and(|size| (5..=limit << 20).contains(&size)),
            )?;
            ensure(body["total_chunks"].as_u64().is_some_and(|count| count <= 100))?;
            let id = format!("up{}", self.uploads.len());
            self.uploads.insert(id.clone(), (body.clone(), BTreeMap::new()));
            return Ok(json!({ "upload_id": id }));
        }
        let id = text(&body["upload_id"])?;
        let (start, chunks) = self.uploads.get_mut(id).ok_or(INVALID)?;
        match cmd {
            "aibot_upload_media_chunk" => {
                let index = body["chunk_index"].as_u64().ok_or(INVALID)?;
                let bytes = STANDARD.decode(text(&body["base64_data"])?).map_err(|_| INVALID)?;
                ensure(Some(index) < start["total_chunks"].as_u64() && bytes.len() <= 512 << 10)?;
                chunks.insert(index, bytes);
                Ok(Value::Null)
            }
            "aibot_upload_media_finish" => {
                let bytes: Vec<_> = chunks.values().flatten().copied().collect();
                ensure(
                    start["total_size"] == bytes.len() && start["total_chunks"] == chunks.len(),
                )?;
                self.media.insert(format!("md_{id}"), (start["type"].clone(), bytes));
                Ok(
                    json!({ "type": start["type"], "media_id": format!("md_{id}"), "created_at": "1" }),
                )
            }
            _ => Err(INVALID),
        }
    }
}

fn text(value: &Value) -> Result<&str, i64> {
    value.as_str().filter(|text| !text.is_empty()).ok_or(INVALID)
}

fn ensure(is_valid: bool) -> Result<(), i64> {
    if is_valid { Ok(()) } else { Err(INVALID) }
}
