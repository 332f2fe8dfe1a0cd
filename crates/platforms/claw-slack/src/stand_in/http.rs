//! The Web API and the file host.

use claw_adapter::stand_in::{
    IntoResponse as _, Pick, Request, Response, StatusCode, json_response,
};
use futures::FutureExt as _;
use serde_json::{Value, json};

use super::{CHANNEL, DIRECT, Fault, File, PERSON, Post, State};
use crate::{message::time, mrkdwn::unescape};

type Answer = Result<Value, &'static str>;

/// How many messages a page of history has. This is what Slack gives the apps that it limits most.
const PAGE_SIZE: usize = 15;

impl State {
    pub(super) fn respond(&mut self, request: &Request) -> Response {
        let (service, name) =
            request.uri.path().trim_start_matches('/').split_once('/').unwrap_or_default();
        let prefix =
            if name == "apps.connections.open" { "Bearer xapp-test-" } else { "Bearer xoxb-test-" };
        let app = request
            .header("authorization")
            .strip_prefix(prefix)
            .filter(|app| self.apps.iter().any(|known| known == app));
        match (service, self.files.get_mut(name)) {
            ("files", Some(file)) if app.is_some() && self.fault != Some(Fault::NoFileScope) => {
                return file.bytes.clone().into_response();
            }
            ("files", _) => {
                return ([("content-type", "text/html")], "<html>Sign in</html>").into_response();
            }
            ("upload", Some(file)) if file.declared_length == request.body.len() => {
                file.bytes = request.body.to_vec();
                return "OK".into_response();
            }
            ("api", _) if name == "chat.postMessage" && self.fault == Some(Fault::RateLimit) => {
                return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "30")], "slow down")
                    .into_response();
            }
            ("api", _) => {}
            _ => return StatusCode::NOT_FOUND.into_response(),
        }
        let takes_json = !matches!(
            name,
            "conversations.info"
                | "conversations.replies"
                | "users.info"
                | "files.getUploadURLExternal"
        );
        let mut arguments =
            request.json().filter(|body| takes_json && body.is_object()).unwrap_or_default();
        for (key, value) in request.fields() {
            let is_text = matches!(
                &*key,
                "text" | "ts" | "thread_ts" | "timestamp" | "oldest" | "name" | "filename"
            );
            arguments[&*key] = serde_json::from_str(&value)
                .ok()
                .filter(|_| !is_text)
                .unwrap_or_else(|| value.into());
        }
        let answer = app.ok_or("invalid_auth").and_then(|app| self.call(app, name, &arguments));
        let mut answer = answer.unwrap_or_else(|error| json!({ "error": error }));
        if answer["error"] == "missing_scope" {
            answer["needed"] = name_scope(name).into();
        }
        answer["ok"] = answer.get("error").is_none().into();
        json_response(200, &answer)
    }

    /// Runs one method of the Web API for `app`.
    fn call(&mut self, app: &str, method: &str, arguments: &Value) -> Answer {
        let text = |key: &str| arguments[key].as_str().ok_or("invalid_arguments");
        let channel = text("channel")
            .or(text("channel_id"))
            .ok()
            .filter(|id| [CHANNEL, DIRECT].contains(id))
            .ok_or("channel_not_found");
        let own_post = self
            .posts
            .iter()
            .position(|post| post.app == app && arguments["ts"] == post.ts)
            .ok_or("message_not_found");
        match method {
            _ if self.fault == Some(Fault::NoNameScopes) && name_scope(method).is_some() => {
                Err("missing_scope")
            }
            "conversations.info" => match text("channel")? {
                CHANNEL => Ok(json!({ "channel": { "name": "tea-club", "is_private": false } })),
                "G0000001" => Ok(json!({ "channel": { "name": "layoffs", "is_private": true } })),
                _ => Err("channel_not_found"),
            },
            "usergroups.list" => {
                Ok(json!({ "usergroups": [{ "id": "S0000001", "handle": "oncall" }] }))
            }
            "auth.test" => Ok(
                json!({ "user_id": app, "bot_id": app.replacen('U', "B", 1), "team_id": "T0000001" }),
            ),
            "apps.connections.open" => {
                let ticket = self.ts();
                self.sockets.issue(&ticket, app);
                Ok(json!({ "url": format!("{}?ticket={ticket}", self.endpoint) }))
            }
            "users.info" if text("user")? == PERSON => {
                Ok(json!({ "user": { "profile": { "display_name": "", "real_name": "Tester" } } }))
            }
            "users.info" => Err("user_not_found"),
            "chat.postMessage" => {
                self.publish(app, channel?, self.read(arguments, 40_000)?, arguments)
            }
            "chat.update" => {
                let edit = self.read(arguments, 4000)?;
                let now = self.ts();
                let post = &mut self.posts[own_post?];
                if post.channel != channel? {
                    return Err("message_not_found");
                }
                post.text = edit.text;
                post.buttons = edit.buttons;
                post.pings |=
                    edit.pings || (arguments["parse"] != "none" && post.text.contains('@'));
                for message in self.history.iter_mut().filter(|message| message["ts"] == post.ts) {
                    let previous = message.clone();
                    message["metadata"] = arguments["metadata"].clone();
                    message["text"] = arguments["text"].clone();
                    message["edited"] = json!({ "user": app, "ts": now });
                    // Slack tells an app of its own edits too, if it is connected.
                    let event = json!({
                        "type": "message", "subtype": "message_changed", "hidden": true, "channel": post.channel,
                        "ts": now, "event_ts": now, "message": message, "previous_message": previous,
                    });
                    let payload = json!({ "type": "event_callback", "event": event });
                    let frame =
                        json!({ "type": "events_api", "envelope_id": now, "payload": payload });
                    self.sockets.push(app, Pick::Oldest, frame.to_string()).now_or_never();
                }
                Ok(json!({ "channel": channel?, "ts": post.ts }))
            }
            "chat.delete" => {
                let post = self.posts.remove(own_post?);
                self.history.retain(|message| message["ts"] != post.ts);
                Ok(json!({}))
            }
            "reactions.add" => {
                let reaction = (text("timestamp")?.to_owned(), text("name")?.to_owned());
                channel?;
                match reaction {
                    (_, name) if !name.is_ascii() || name.starts_with(':') => Err("invalid_name"),
                    reaction if self.reactions.contains(&reaction) => Err("already_reacted"),
                    reaction => {
                        self.reactions.push(reaction);
                        Ok(json!({}))
                    }
                }
            }
            "conversations.history" => Ok(self.page(channel?, None, arguments)),
            "conversations.replies" => Ok(self.page(channel?, Some(text("ts")?), arguments)),
            "files.getUploadURLExternal" => {
                let length = text("filename")
                    .ok()
                    .and(arguments["length"].as_u64())
                    .ok_or("invalid_arguments")?;
                let id = self.ts();
                self.files.insert(
                    id.clone(),
                    File { declared_length: length as usize, bytes: Vec::new() },
                );
                Ok(json!({ "file_id": id, "upload_url": format!("{}/upload/{id}", self.url) }))
            }
            "files.completeUploadExternal" => {
                let file =
                    arguments["files"][0]["id"].as_str().and_then(|id| self.files.remove(id));
                let file = file
                    .filter(|file| file.declared_length == file.bytes.len())
                    .ok_or("file_not_found")?;
                self.publish(
                    app,
                    channel?,
                    Post { attachment: Some(file.bytes), ..Post::default() },
                    arguments,
                )?;
                Ok(json!({ "files": arguments["files"] }))
            }
            _ => Err("unknown_method"),
        }
    }

    /// Checks a message's arguments as Slack does, and returns what it would show. `limit` is the most characters in
    /// `text`.
    fn read(&self, arguments: &Value, limit: usize) -> Result<Post, &'static str> {
        let text = arguments["text"].as_str().filter(|text| !text.is_empty()).ok_or("no_text")?;
        let pings = |text: &str, links_names| {
            text.contains("<!") || text.contains("<@") || (links_names && text.contains('@'))
        };
        let mut post = Post {
            pings: pings(text, arguments["link_names"] == true || arguments["parse"] == "full"),
            ..Post::default()
        };
        let blocks = list(&arguments["blocks"]);
        if text.chars().count() > limit {
            return Err("msg_too_long");
        } else if blocks.is_empty() {
            post.text = unescape(text);
        } else if blocks.len() > 50 || self.fault == Some(Fault::NoBlocks) {
            return Err("invalid_blocks");
        }
        let fits = |text: &Value, limit| {
            text.as_str().is_some_and(|text| (1..=limit).contains(&text.chars().count()))
        };
        for block in blocks {
            let elements = list(&block["elements"]);
            match block["type"].as_str() {
                Some("section") if fits(&block["text"]["text"], 3000) => {
                    let text = block["text"]["text"].as_str().unwrap_or_default();
                    post.pings |= pings(text, block["text"]["verbatim"] != true);
                    post.text += &(unescape(text) + "\n");
                }
                Some("rich_text") => {
                    for element in elements.iter().flat_map(|section| list(&section["elements"])) {
                        post.pings |= element["type"] != "text";
                        post.text += element["text"].as_str().unwrap_or_default();
                    }
                }
                Some("context") if (1..=10).contains(&elements.len()) => {
                    for element in elements {
                        if !fits(&element["text"], 3000) {
                            return Err("invalid_blocks");
                        }
                        let text = element["text"].as_str().unwrap_or_default();
                        post.pings |= element["type"] != "plain_text"
                            && pings(text, element["verbatim"] != true);
                        if !post.text.ends_with('\n') {
                            post.text.push('\n');
                        }
                        post.text += &unescape(text);
                    }
                }
                Some("actions")
                    if elements.len() <= 25
                        && elements.iter().all(|button| fits(&button["text"]["text"], 75)) =>
                {
                    post.buttons = elements.into()
                }
                _ => return Err("invalid_blocks"),
            }
        }
        Ok(post)
    }

    /// Adds `post` to the channel and to its history.
    fn publish(&mut self, app: &str, channel: &str, post: Post, arguments: &Value) -> Answer {
        if self.fault == Some(Fault::Refusal) {
            return Err("not_in_channel");
        }
        let ts = self.ts();
        let thread = arguments["thread_ts"].as_str();
        let files = Vec::from_iter(post.attachment.as_ref().map(|_| json!({})));
        self.history.push(json!({
            "channel": channel, "ts": ts, "thread_ts": thread, "user": app, "bot_id": app.replacen('U', "B", 1),
            "text": arguments["text"], "metadata": arguments["metadata"], "files": files,
        }));
        self.posts.push(Post {
            app: app.into(),
            channel: channel.into(),
            ts: ts.clone(),
            thread: thread.map(Into::into),
            ..post
        });
        if self.fault == Some(Fault::LostReceipt) {
            Err("fatal_error")
        } else {
            Ok(json!({ "channel": channel, "ts": ts }))
        }
    }

    /// Returns one page of history. A channel is listed newest first. A thread is listed oldest first, and always
    /// includes its root.
    fn page(&self, channel: &str, root: Option<&str>, arguments: &Value) -> Value {
        let at = |ts: &Value| ts.as_str().and_then(time);
        let is_wanted = |message: &&Value| {
            let is_in_range = message["thread_ts"].as_str() == root
                && at(&message["ts"]) >= at(&arguments["oldest"]);
            message["channel"] == channel && (is_in_range || message["ts"].as_str() == root)
        };
        let mut all: Vec<_> = self.history.iter().filter(is_wanted).cloned().collect();
        if root.is_none() {
            all.reverse();
        }
        for message in all.iter_mut().filter_map(Value::as_object_mut) {
            message.retain(|key, _| {
                key != "channel" && (key != "metadata" || arguments["include_all_metadata"] == true)
            });
        }
        let start = arguments["cursor"].as_u64().unwrap_or_default() as usize;
        let next = if start + PAGE_SIZE < all.len() {
            (start + PAGE_SIZE).to_string()
        } else {
            String::new()
        };
        let page: Vec<_> = all.into_iter().skip(start).take(PAGE_SIZE).collect();
        json!({ "messages": page, "has_more": !next.is_empty(), "response_metadata": { "next_cursor": next } })
    }
}

/// Returns the scope that `method` needs, if it is one that looks up a name.
fn name_scope(method: &str) -> Option<&'static str> {
    match method {
        "conversations.info" => Some("channels:read"),
        "users.info" => Some("users:read"),
        "usergroups.list" => Some("usergroups:read"),
        _ => None,
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(any(test, fuzzing))]
impl Post {
    /// Returns what `chat.postMessage` would show for `arguments`.
    pub(crate) fn read(arguments: &Value) -> Result<Self, &'static str> {
        State::default().read(arguments, 40_000)
    }
}
