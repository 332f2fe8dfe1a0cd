//! The stand-in's REST API. Handlers fail with one of Feishu's error codes.

use std::collections::HashMap;

use claw_adapter::stand_in::{IntoResponse as _, Request, Response, json_response};
use serde_json::{Value, json};

use super::{
    Posted, Say, StandIn,
    state::{SERVICE, StoredMessage, TenantState},
    view,
};
use crate::text;

const REACTIONS: &str = "THUMBSUP OK DONE Yes CheckMark LGTM JIAYI ThumbsDown No CrossMark MinusOne Get OnIt Typing OneSecond THINKING GLANCE";

struct Call<'a> {
    request: &'a Request,
    path: &'a str,
    query: HashMap<String, String>,
    body: Value,
}

pub(super) fn answer(state: &mut TenantState, request: &Request) -> Response {
    // The official Python SDK asks for its token with no content type.
    let untyped = serde_json::from_slice(&request.body)
        .ok()
        .filter(|_| request.header("content-type").is_empty());
    let call = Call {
        request,
        path: request.uri.path().trim_start_matches("/open-apis/"),
        query: request.fields().into_iter().collect(),
        body: request.json().or(untyped).unwrap_or_default(),
    };
    state.calls.push(format!("{} {}", request.method, call.path));
    call.route(state).unwrap_or_else(|code| {
        let status = match code {
            99991400 => 429,
            500 => 500,
            _ => 400,
        };
        let refusal = json_response(status, &json!({ "code": code, "msg": "refused" }));
        ([("x-ogw-ratelimit-reset", "2")], refusal).into_response()
    })
}

fn reply(body: Value) -> Response {
    json_response(200, &body)
}

impl Call<'_> {
    fn route(&self, state: &mut TenantState) -> Result<Response, i64> {
        let token = |app: &str| format!("t-test-{app}-{}", state.token_epoch);
        let login = |id: &str, secret: &str| {
            let mut apps = state.apps.keys().filter(|_| self.body[secret] == StandIn::SECRET);
            apps.find(|app| self.body[id] == StandIn::app_id(app))
        };
        match (self.request.method.as_str(), self.path) {
            ("POST", "auth/v3/tenant_access_token/internal") => {
                let token = token(login("app_id", "app_secret").ok_or(10014)?);
                return Ok(reply(
                    json!({ "code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200 }),
                ));
            }
            ("POST", "/callback/ws/endpoint") => {
                let app = login("AppID", "AppSecret").ok_or(514)?;
                let url = format!("{}?device_id={app}&service_id={SERVICE}", state.socket_url);
                let config = json!({
                    "ReconnectCount": -1,
                    "ReconnectInterval": 120,
                    "ReconnectNonce": 30,
                    "PingInterval": 120,
                });
                return Ok(reply(
                    json!({ "code": 0, "msg": "ok", "data": { "URL": url, "ClientConfig": config } }),
                ));
            }
            _ => {}
        }
        let app = state
            .apps
            .keys()
            .find(|app| self.request.header("authorization") == format!("Bearer {}", token(app)));
        let app = &app.ok_or(99991663)?.clone();
        if state.withheld_paths.iter().any(|path| self.path.starts_with(path)) {
            return Err(99991672);
        }
        let data = match (
            self.request.method.as_str(),
            self.path.split('/').collect::<Vec<_>>().as_slice(),
        ) {
            ("GET", ["bot", "v3", "info"]) => {
                let bot = json!({
                    "open_id": StandIn::open_id(app, app),
                    "app_name": app,
                    "activate_status": 2,
                });
                return Ok(reply(json!({ "code": 0, "msg": "ok", "bot": bot })));
            }
            ("GET", ["im", "v1", "messages", id, "resources", key]) => {
                let content = &find_unrecalled(state, id)?.say.content;
                let is_direct = content[format!("{}_key", self.query("type"))] == *key;
                let is_in_post = find_unrecalled(state, id)?.say.kind == "post"
                    && content.to_string().contains(key);
                if !is_direct && !is_in_post {
                    return Err(234003);
                }
                return Ok(state.files.get(*key).ok_or(234003)?.clone().into_response());
            }
            ("POST", ["im", "v1", "messages"]) => {
                let to = text(&self.body["receive_id"]).ok_or(230034)?;
                let private = |prefix: String| {
                    to.strip_prefix(&prefix).map(|who| StandIn::private_chat(app, who))
                };
                let chat = match self.query("receive_id_type") {
                    "chat_id" => Some(to.into()),
                    "open_id" => private(StandIn::open_id(app, "")),
                    "union_id" => private(StandIn::union_id("")),
                    "user_id" => private("test_".into()),
                    _ => None,
                };
                self.post(state, app, Say::new("", chat.ok_or(230034)?, ""))?
            }
            ("POST", ["im", "v1", "messages", id, "reply"]) => {
                let parent = &find_unrecalled(state, id)?.say;
                let mut say = Say::new("", &parent.chat, "").quoting(*id);
                let opened = (self.body["reply_in_thread"] == true).then(|| format!("omt_{id}"));
                say.thread = parent.thread.clone().or(opened);
                self.post(state, app, say)?
            }
            ("PATCH" | "PUT", ["im", "v1", "messages", id]) => self.edit(state, app, id)?,
            ("DELETE", ["im", "v1", "messages", id]) => {
                if find_unrecalled(state, id)?.from != *app {
                    return Err(230026);
                }
                state.recall(id);
                json!({})
            }
            ("POST", ["im", "v1", "messages", id, "reactions"]) => {
                find_unrecalled(state, id)?;
                let name = &self.body["reaction_type"]["emoji_type"];
                let name = REACTIONS.split(' ').find(|known| name == known).ok_or(231001)?;
                state.reactions.push((app.clone(), (*id).into(), name.into()));
                let event = json!({
                    "message_id": id,
                    "reaction_type": { "emoji_type": name },
                    "operator_type": "app",
                    "app_id": StandIn::app_id(app),
                });
                state.deliver(app, "", "im.message.reaction.created_v1", event);
                json!({ "reaction_id": "test" })
            }
            ("GET", ["im", "v1", "messages", id]) => {
                let message = find_unrecalled(state, id)?;
                let mut items = vec![self.item(state, app, message)];
                for inner in crate::list(&message.say.content["forwarded"]) {
                    let mut inner =
                        self.item(state, app, find_unrecalled(state, text(inner).ok_or(230001)?)?);
                    inner["upper_message_id"] = (*id).into();
                    items.push(inner);
                }
                json!({ "items": items })
            }
            ("GET", ["im", "v1", "messages"]) if self.query("container_id_type") == "thread" => {
                let inside = state.messages.iter().rev().filter(|message| {
                    message.say.thread.as_deref() == Some(self.query("container_id"))
                });
                json!({
                    "items": inside.map(|message| self.item(state, app, message)).collect::<Vec<_>>(),
                })
            }
            ("GET", ["im", "v1", "chats", StandIn::GROUP]) => {
                json!({ "chat_mode": "group", "name": "Tea Club" })
            }
            ("GET", ["im", "v1", "chats", _]) => json!({ "chat_mode": "p2p" }),
            ("GET", ["im", "v1", "chats", StandIn::GROUP, "members"]) => self.members(state, app),
            ("POST", ["im", "v1", "images"]) => {
                self.part("image_type").filter(|kind| *kind == b"message").ok_or(234001)?;
                json!({ "image_key": state.add_file("img", self.part("image").ok_or(234001)?) })
            }
            ("POST", ["im", "v1", "files"]) => {
                self.part("file_type").and(self.part("file_name")).ok_or(234001)?;
                let bytes = self.part("file").ok_or(234001)?;
                let key = state.add_file("file", bytes);
                if self.part("file_type") == Some(b"opus") {
                    let length =
                        claw_adapter::opus_duration(bytes).ok_or(234001)?.as_millis().to_string();
                    self.part("duration")
                        .filter(|given| *given == length.as_bytes())
                        .ok_or(234001)?;
                    state.opus_files.push(key.clone());
                }
                json!({ "file_key": key })
            }
            ("GET", ["contact", "v3", "users", id]) => {
                json!({ "user": { "name": id.strip_prefix(&StandIn::open_id(app, "")).ok_or(41050)? } })
            }
            ("GET", path) => self.wiki(state, path)?,
            _ => return Err(404),
        };
        Ok(reply(json!({ "code": 0, "msg": "success", "data": data })))
    }

    /// Returns a message as the API shows it to the app `viewer`.
    fn item(
        &self,
        state: &TenantState,
        viewer: &str,
        StoredMessage { id, from, say, is_recalled }: &StoredMessage,
    ) -> Value {
        let sender = if state.apps.contains_key(from) {
            json!({ "id": StandIn::app_id(from), "sender_type": "app" })
        } else {
            json!({ "id": StandIn::open_id(viewer, from), "sender_type": "user" })
        };
        let mut mentions = state.mentions(viewer, say);
        for mention in &mut mentions {
            mention["id"] = mention["id"]["open_id"].take();
        }
        let wants_original = self.query("card_msg_content_type") == "user_card_content";
        json!({
            "message_id": id,
            "chat_id": say.chat,
            "thread_id": say.thread,
            "msg_type": say.kind,
            "deleted": is_recalled,
            "body": { "content": say.wire_content(wants_original) },
            "sender": sender,
            "mentions": mentions,
        })
    }

    /// Returns a page of the group's members, who are all that have written. A page has only one, as Feishu allows.
    fn members(&self, state: &TenantState, viewer: &str) -> Value {
        let index: usize = self.query("page_token").parse().unwrap_or(0);
        let member = state.messages.get(index).map(|StoredMessage { from, .. }| {
            json!({ "member_id": state.ids(viewer, from)[self.query("member_id_type")], "name": from })
        });
        let has_more = index + 1 < state.messages.len();
        json!({ "items": Vec::from_iter(member), "has_more": has_more, "page_token": (index + 1).to_string() })
    }

    fn query(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    fn post(&self, state: &mut TenantState, app: &str, mut say: Say) -> Result<Value, i64> {
        let fault = state.faults.pop_front();
        if let Some(code) = fault.filter(|&code| code != 500) {
            return Err(code);
        }
        if !TenantState::is_member(app, &say.chat) {
            return Err(230002);
        }
        let uuid = text(&self.body["uuid"]).map(|uuid| (app.to_owned(), uuid.to_owned()));
        if uuid.as_ref().is_some_and(|(_, uuid)| uuid.len() > 50) {
            return Err(230001);
        }
        if let Some(id) = uuid.as_ref().and_then(|uuid| state.uuids.get(uuid)) {
            return Ok(json!({ "message_id": id }));
        }
        say.kind = text(&self.body["msg_type"]).ok_or(230001)?.into();
        let max_bytes = if say.kind == "text" { 150_000 } else { 30_000 };
        if self.request.body.len() > max_bytes {
            return Err(230025);
        }
        let content = text(&self.body["content"]).ok_or(230001)?;
        let mut posted = Posted {
            app: app.into(),
            chat: say.chat.clone(),
            thread: say.thread.clone(),
            parent: say.parent.clone(),
            kind: say.kind.clone(),
            ..Posted::default()
        };
        view::show(state, &mut posted, content)?;
        say.content = serde_json::from_str(content).unwrap_or_default();
        let id = state.store(app, say);
        posted.id = id.clone();
        state.uuids.extend(uuid.map(|uuid| (uuid, id.clone())));
        state.posted.push(posted);
        state.announce(&id);
        fault.map_or(Ok(json!({ "message_id": id })), Err)
    }

    /// Rewrites a message. `PATCH` takes only a card that is shared before and after, and `PUT` only a text or a post.
    fn edit(&self, state: &mut TenantState, app: &str, id: &str) -> Result<Value, i64> {
        let old = &find_unrecalled(state, id)?.say.content;
        let is_own = |posted: &Posted| posted.id == id && posted.app == app;
        let index = state.posted.iter().position(is_own).ok_or(230001)?;
        let mut posted = state.posted[index].clone();
        let content = text(&self.body["content"]).ok_or(230001)?;
        let new: Value = serde_json::from_str(content).map_err(|_| 230001)?;
        if self.request.method == "PATCH" {
            let is_shared = |card: &Value| card["config"]["update_multi"] == true;
            if posted.kind != "interactive" || !is_shared(old) || !is_shared(&new) {
                return Err(230001);
            }
        } else if !matches!(&*posted.kind, "text" | "post") || self.body["msg_type"] != posted.kind
        {
            return Err(230054);
        } else if posted.edits >= 20 {
            return Err(230072);
        }
        if self.request.body.len() > 30_000 {
            return Err(230025);
        }
        view::show(state, &mut posted, content)?;
        posted.edits += 1;
        state.posted[index] = posted;
        if let Some(message) = state.messages.iter_mut().find(|message| message.id == id) {
            message.say.content = new;
        }
        Ok(json!({}))
    }

    /// Returns a part of a form, unless it is empty.
    fn part(&self, name: &str) -> Option<&[u8]> {
        self.request.part(name).map(|part| &*part.bytes).filter(|bytes| !bytes.is_empty())
    }

    fn wiki(&self, state: &TenantState, path: &[&str]) -> Result<Value, i64> {
        let node = |page: &super::Page| {
            let has_child = state.pages.iter().any(|child| child.parent == page.token);
            json!({
                "node_token": page.token,
                "obj_token": format!("doc{}", page.token),
                "obj_type": "docx",
                "title": page.title,
                "has_child": has_child,
            })
        };
        let page = |token: &str| state.pages.iter().find(|page| page.token == token);
        Ok(match path {
            ["wiki", "v2", "spaces"] => {
                json!({ "items": [{ "space_id": "1", "name": "Handbook" }], "has_more": false })
            }
            ["wiki", "v2", "spaces", "get_node"] => {
                json!({ "node": node(page(self.query("token")).ok_or(131005)?) })
            }
            ["wiki", "v2", "spaces", "1", "nodes"] => {
                let size = self
                    .query("page_size")
                    .parse()
                    .ok()
                    .filter(|size| *size <= 50)
                    .ok_or(131002)?;
                let from: usize = self.query("page_token").parse().unwrap_or(0);
                let mut level = state
                    .pages
                    .iter()
                    .filter(|page| page.parent == self.query("parent_node_token"))
                    .skip(from);
                let items: Vec<_> = level.by_ref().take(size).map(node).collect();
                json!({
                    "items": items,
                    "has_more": level.next().is_some(),
                    "page_token": (from + size).to_string(),
                })
            }
            ["docx", "v1", "documents", id, "raw_content"] => {
                json!({ "content": id.strip_prefix("doc").and_then(page).ok_or(1770032)?.text })
            }
            _ => return Err(404),
        })
    }
}

impl TenantState {
    pub(super) fn add_file(&mut self, prefix: &str, bytes: &[u8]) -> String {
        let key = format!("{prefix}_test_{}", self.files.len());
        self.files.insert(key.clone(), bytes.into());
        key
    }

    pub(super) fn recall(&mut self, id: &str) {
        for message in self.messages.iter_mut().filter(|message| message.id == id) {
            message.is_recalled = true;
        }
        self.posted.retain(|posted| posted.id != id);
    }
}

fn find_unrecalled<'a>(state: &'a TenantState, id: &str) -> Result<&'a StoredMessage, i64> {
    let message = state.find(id).ok_or(230001)?;
    if message.is_recalled { Err(230011) } else { Ok(message) }
}
