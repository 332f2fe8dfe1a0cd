//! The stand-in's answers to actions.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_transport::ws::Sender;
use serde_json::{Value, json};

use super::{Fate, Reacted, Sent, State};

/// The `data` of the response, or `None` if no response is to be sent.
type Outcome = Result<Option<Value>, Fault>;
/// The `retcode` and the reason of a failed action.
type Fault = (i64, &'static str);

const TIMED_OUT: Fault = (1200, "Timeout: NTEvent serviceAndMethod:NodeIKernelMsgService/sendMsg");
const NO_MESSAGE: Fault = (1200, "消息不存在");
/// The most messages that QQ lets a person forward at once.
const MAX_NODES: usize = 100;

impl State {
    /// Runs the action in `request`, and answers on `socket`.
    pub(super) fn handle_action(&mut self, request: &[u8], socket: &Sender) {
        let request: Value = serde_json::from_slice(request).unwrap_or_default();
        let action = request["action"].as_str().unwrap_or_default();
        let echo = &request["echo"];
        self.actions.push(action.into());
        let response = match self.run(action, &request["params"]) {
            Ok(None) => return,
            Ok(data) => {
                json!({ "status": "ok", "retcode": 0, "data": data, "message": "", "echo": echo })
            }
            Err((retcode, reason)) => {
                json!({
                    "status": "failed",
                    "retcode": retcode,
                    "data": null,
                    "message": reason,
                    "echo": echo,
                })
            }
        };
        match &mut self.stalled {
            Some(stalled) if action.ends_with("_history") => {
                stalled.push((socket.clone(), response))
            }
            _ => _ = socket.text(response.to_string()),
        }
    }

    fn run(&mut self, action: &str, params: &Value) -> Outcome {
        if let Some(answer) = self.scripted.get(action) {
            return answer.clone().map(Some).map_err(|retcode| (retcode, "scripted failure"));
        }
        let is_group = action.contains("_group_");
        match action {
            "" => Err((1400, "no action")),
            "get_login_info" => {
                Ok(Some(json!({ "user_id": self.self_id, "nickname": "stand-in" })))
            }
            "get_group_info" => {
                let group = chat(true, params)?;
                Ok(Some(json!({ "group_id": group, "group_name": "Tea Club" })))
            }
            "get_group_member_info" if !params["group_id"].is_i64() => Err((1400, "no group_id")),
            "get_group_member_info" | "get_stranger_info" => {
                let user = params["user_id"].as_i64().ok_or((1400, "no user_id"))?;
                Ok(Some(json!({ "user_id": user, "nickname": format!("user{user}"), "card": "" })))
            }
            "fetch_ptt_text" if !self.is_llbot => self.transcript(params),
            "voice_msg_to_text" if self.is_llbot => self.transcript(params),
            "get_msg" => {
                let message = params["message_id"].as_i64().and_then(|id| self.find(id));
                Ok(Some(message.ok_or(NO_MESSAGE)?.clone()))
            }
            "get_group_msg_history" | "get_friend_msg_history" => self.page(is_group, params),
            "send_group_msg" | "send_private_msg" => {
                let segments = params["message"].as_array().filter(|segments| {
                    !segments.is_empty() && segments.iter().all(is_valid_segment)
                });
                let segments =
                    segments.ok_or((1400, "message must be an array of sound segments"))?;
                if segments.len() > 1 && segments.iter().any(|segment| segment["type"] == "record")
                {
                    return Err((1400, "a record must be alone in its message"));
                }
                self.post(is_group, params, segments.clone(), |id| json!({ "message_id": id }))
            }
            "upload_group_file" | "upload_private_file" => {
                if !(params["name"].is_string() && params["file"].as_str().is_some_and(is_portable))
                {
                    return Err((1400, "an upload needs a name, and a file that is no path"));
                }
                let file = json!({
                    "type": "file",
                    "data": { "name": params["name"], "file": params["file"] },
                });
                self.post(
                    is_group,
                    params,
                    vec![file],
                    |id| json!({ "file_id": format!("file-{id}") }),
                )
            }
            "send_group_forward_msg" | "send_private_forward_msg" => {
                let nodes = params["messages"].as_array().filter(|nodes| {
                    (1..=MAX_NODES).contains(&nodes.len()) && nodes.iter().all(is_valid_node)
                });
                let nodes = nodes.ok_or((1400, "messages must be an array of sound nodes"))?;
                self.post(
                    is_group,
                    params,
                    nodes.clone(),
                    |id| json!({ "message_id": id, "res_id": "r" }),
                )
            }
            "get_forward_msg" => {
                let id = params["id"].as_str().and_then(|id| id.parse().ok());
                let sent = self.sent.iter().find(|sent| Some(sent.id) == id).ok_or(NO_MESSAGE)?;
                Ok(Some(json!({ "messages": sent.segments })))
            }
            "get_group_member_list" => {
                Ok(Some(self.members.get(&chat(true, params)?).cloned().unwrap_or_default().into()))
            }
            "set_input_status" if !params["event_type"].is_u64() => Err((1400, "no event_type")),
            "set_input_status" => chat(false, params).map(|_| Some(json!({ "result": 0 }))),
            "set_msg_emoji_like" => self.like(params),
            _ => Err((1404, "unknown action")),
        }
    }

    /// Posts `segments` as the bot, or fails as the test has asked. `receipt` builds the response from the new id.
    fn post(
        &mut self,
        is_group: bool,
        params: &Value,
        segments: Vec<Value>,
        receipt: fn(i64) -> Value,
    ) -> Outcome {
        let chat = chat(is_group, params)?;
        let fate = self.send_outcomes.pop_front().unwrap_or(Fate::Posted);
        match fate {
            Fate::Refused => return Err((1200, "发送失败")),
            Fate::BlockedAndTimedOut => return Err(TIMED_OUT),
            _ => {}
        }
        let chat_key = if is_group { "group_id" } else { "target_id" };
        let mut fields = json!({
            "post_type": "message_sent",
            "user_id": self.self_id,
            chat_key: chat,
            "message": segments,
        });
        let mut text = text_of(&segments);
        if segments.iter().all(is_valid_node) {
            // History has only a handle, for `get_forward_msg`.
            let handle = self.message_id(self.last_id + 1).to_string();
            fields["message"] = json!([{ "type": "forward", "data": { "id": handle } }]);
            let contents = segments.iter().filter_map(|node| node["data"]["content"].as_array());
            text = contents.map(|content| text_of(content)).collect::<Vec<_>>().join("\n");
        }
        let (id, _) = self.record_message(fields);
        self.sent.push(Sent { id, chat, group: is_group, text, segments });
        match fate {
            Fate::PostedButTimedOut => Err(TIMED_OUT),
            Fate::ReceiptWithheld => Ok(None),
            _ => Ok(Some(receipt(id))),
        }
    }

    /// Returns what is said in a message's recording, which a test writes in the segment's `spoken`.
    fn transcript(&self, params: &Value) -> Outcome {
        let message =
            params["message_id"].as_i64().and_then(|id| self.find(id)).ok_or(NO_MESSAGE)?;
        let words = message["message"]
            .as_array()
            .into_iter()
            .flatten()
            .find_map(|segment| segment["spoken"].as_str());
        Ok(Some(json!({ "text": words.ok_or((1200, "获取语音转文字结果失败"))? })))
    }

    fn like(&mut self, params: &Value) -> Outcome {
        let emoji_id = params["emoji_id"].as_str().and_then(|id| id.parse().ok());
        let (message_id, emoji_id) = params["message_id"]
            .as_i64()
            .zip(emoji_id)
            .ok_or((1400, "a reaction needs message_id and emoji_id"))?;
        if self.find(message_id).ok_or(NO_MESSAGE)?["message_type"] != "group" {
            return Err((1400, "only group messages take reactions"));
        }
        self.reacted.push(Reacted { message_id, emoji_id });
        Ok(Some(json!({ "result": 0, "errMsg": "" })))
    }

    /// Returns a page of a chat's history.
    fn page(&self, is_group: bool, params: &Value) -> Outcome {
        let all = self.history.get(&(is_group, chat(is_group, params)?)).ok_or(NO_MESSAGE)?;
        let count = params["count"].as_u64().unwrap_or(20) as usize;
        if self.is_llbot {
            return Ok(Some(llbot_page(all, count, params)));
        }
        let anchor = params
            .get("message_seq")
            .map(|id| all.iter().rposition(|event| event["message_id"] == *id).ok_or(NO_MESSAGE));
        let range = match anchor.transpose()? {
            None => all.len().saturating_sub(count)..all.len(),
            Some(at) if params["reverse_order"] == true => (at + 1).saturating_sub(count)..at + 1,
            Some(at) => at..all.len().min(at + count),
        };
        if range.is_empty() { Err(NO_MESSAGE) } else { Ok(Some(json!({ "messages": all[range] }))) }
    }
}

/// Returns a page as LLBot does. It reads a `message_seq` that is not positive as the newest message, and
/// `reverseOrder` as the order of the page.
fn llbot_page(all: &[Value], count: usize, params: &Value) -> Value {
    let seq = params["message_seq"].as_u64().filter(|&seq| seq > 0);
    let end = seq.map_or(all.len(), |seq| seq as usize);
    let mut messages = all.get(end.saturating_sub(count)..end).unwrap_or_default().to_vec();
    if params["reverseOrder"] == true {
        messages.reverse();
    }
    json!({ "messages": messages })
}

fn chat(is_group: bool, params: &Value) -> Result<i64, Fault> {
    let (key, other) = if is_group { ("group_id", "user_id") } else { ("user_id", "group_id") };
    params[key]
        .as_i64()
        .filter(|_| params[other].is_null())
        .ok_or((1400, "name the chat by one number"))
}

fn text_of(segments: &[Value]) -> String {
    segments.iter().filter_map(|segment| segment["data"]["text"].as_str()).collect()
}

fn is_valid_node(node: &Value) -> bool {
    let data = &node["data"];
    let content = data["content"].as_array().filter(|content| !content.is_empty());
    node["type"] == "node"
        && data["user_id"].is_string()
        && data["nickname"].is_string()
        && content.is_some_and(|content| content.iter().all(is_valid_segment))
}

fn is_valid_segment(segment: &Value) -> bool {
    let param = |key: &str| segment["data"][key].as_str().filter(|value| !value.is_empty());
    match segment["type"].as_str() {
        Some("text") => param("text").is_some(),
        Some("at") => param("qq").is_some(),
        Some("face" | "reply") => param("id").is_some_and(|id| id.parse::<i64>().is_ok()),
        Some("image" | "record") => param("file").is_some_and(is_portable),
        _ => false,
    }
}

/// Returns whether `file` is Base64 or a web URL, and so does not depend on the implementation's own disk.
fn is_portable(file: &str) -> bool {
    match file.split_once("://") {
        Some(("base64", encoded)) => BASE64_STANDARD.decode(encoded).is_ok(),
        Some(("http" | "https", _)) => true,
        _ => false,
    }
}
