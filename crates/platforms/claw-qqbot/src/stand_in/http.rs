//! The stand-in's HTTP API.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_adapter::{
    hex,
    stand_in::{IntoResponse as _, Request, Response, json_response},
};
use claw_protocol::{Chat, adapter::json::Lenient as _};
use jiff::Timestamp;
use md5::{Digest as _, Md5};
use serde_json::{Value, json};

use super::{APP_ID, APP_SECRET, File, Post, State};

const BLOCK_BYTES: usize = 2 << 20;
const BAD_REQUEST: i64 = 11_255;

/// An answer, or QQ's code for a refusal and its message.
type Answer = Result<Value, (i64, &'static str)>;

pub(super) fn respond(state: &mut State, request: &Request) -> Response {
    let path: Vec<_> = request.uri.path().split('/').skip(1).collect();
    let body = request.json().unwrap_or_default();
    let answer = match (request.method.as_str(), path.as_slice()) {
        ("POST", ["app", "getAppAccessToken"]) => return json_response(200, &token(state, &body)),
        ("GET", ["download", id]) if state.files.contains_key(*id) => {
            return state.files[*id].bytes.clone().into_response();
        }
        ("PUT", ["blocks", id, index]) => put_block(state, id, index, request),
        _ if request.header("authorization") != state.authorization() => {
            return json_response(
                401,
                &json!({ "code": 11244, "message": "token not exist or expire" }),
            );
        }
        ("GET", ["gateway"]) => Ok(json!({ "url": state.socket_url })),
        ("PUT", ["interactions", id]) if body["code"].is_number() => {
            state.seen.answered_presses.push((*id).to_owned());
            Ok(json!({}))
        }
        (method, ["v2", "users", id, route @ ..]) => {
            in_chat(state, method, &Chat::private(*id), route, &body)
        }
        (method, ["v2", "groups", id, route @ ..]) => {
            in_chat(state, method, &Chat::group(*id), route, &body)
        }
        _ => return json_response(404, &json!({})),
    };
    match answer {
        Ok(answer) => json_response(200, &answer),
        Err((code, message)) => {
            json_response(400, &json!({ "code": code, "err_code": code, "message": message }))
        }
    }
}

fn token(state: &State, body: &Value) -> Value {
    match body["appId"] == APP_ID && body["clientSecret"] == APP_SECRET {
        true => {
            json!({ "access_token": state.authorization().trim_start_matches("QQBot "), "expires_in": "7200" })
        }
        false => json!({ "code": 100_016, "message": "invalid appid or secret" }),
    }
}

fn in_chat(state: &mut State, method: &str, chat: &Chat, route: &[&str], body: &Value) -> Answer {
    match (method, route) {
        ("POST", ["messages"]) if body["msg_type"] == 6 && chat.is_private() => {
            state.seen.typing += 1;
            Ok(json!({}))
        }
        ("POST", ["messages"]) => post(state, chat, body),
        ("DELETE", ["messages", id]) => {
            state.seen.posts.retain(|post| post.index != format!("REFIDX_{id}"));
            Ok(json!({}))
        }
        ("POST", ["stream_messages"]) if chat.is_private() => stream(state, chat, body),
        ("POST", ["files"]) => finish_upload(state, chat, body),
        ("POST", ["upload_prepare"]) => Ok(prepare_upload(state, body)),
        ("POST", ["upload_part_finish"]) => confirm_block(state, body),
        _ => Err((BAD_REQUEST, "no such call in this chat")),
    }
}

fn post(state: &mut State, chat: &Chat, body: &Value) -> Answer {
    if let Some(code) = state.next_refusal.take() {
        return Err((code, "refused"));
    }
    let file = state.files.get(&*body["media"]["file_info"].text());
    let file = file.filter(|file| file.is_for_direct_chats == chat.is_private());
    let attachment = file.map(|file| (file.file_type, file.bytes.clone()));
    let text = match body["msg_type"].as_i64() {
        Some(0) if body["keyboard"].is_null() => body["content"].text(),
        Some(2) if body["content"].text().is_empty() => body["markdown"]["content"].text(),
        Some(7) if attachment.is_some() => " ".into(),
        _ => return Err((BAD_REQUEST, "the body does not fit its msg_type")),
    };
    let rows = body["keyboard"]["content"]["rows"].items();
    if text.is_empty() || rows.len() > 5 || rows.iter().any(|row| row["buttons"].items().len() > 5)
    {
        return Err((BAD_REQUEST, "the message is empty, or has too many buttons"));
    }
    if body["message_reference"]["message_id"]
        .as_str()
        .is_some_and(|index| !index.starts_with("REFIDX_"))
    {
        return Err((BAD_REQUEST, "a quote takes an index"));
    }
    count_reply(state, chat, body)?;
    Ok(add_post(state, chat, &text, body, attachment))
}

fn count_reply(state: &mut State, chat: &Chat, body: &Value) -> Result<(), (i64, &'static str)> {
    let handle = body.first_text(&["msg_id", "event_id"]);
    if handle.is_empty() {
        return if state.refuses_unprompted {
            Err((40_034_105, "unprompted messages are off"))
        } else {
            Ok(())
        };
    }
    let is_event = handle.starts_with("INTERACTION_CREATE:");
    let window = state
        .windows
        .get_mut(&*handle)
        .filter(|it| it.chat == *chat && is_event != body["msg_id"].is_string());
    let window = window.ok_or((BAD_REQUEST, "no such message or event in this chat"))?;
    let sequence = body["msg_seq"].as_i64().unwrap_or(1);
    if Timestamp::now() > window.until {
        return Err((40_034_005, "the message is too old to reply to"));
    }
    if window.sequences.contains(&sequence) {
        return Err((40_054_005, "this msg_seq has been used"));
    }
    if window.sequences.len() >= if chat.is_private() { 4 } else { 5 } {
        return Err((40_034_128, "too many replies"));
    }
    window.sequences.push(sequence);
    Ok(())
}

fn add_post(
    state: &mut State,
    chat: &Chat,
    text: &str,
    body: &Value,
    attachment: Option<(i64, Vec<u8>)>,
) -> Value {
    let id = state.next_id("ROBOT1.0_out");
    let index = format!("REFIDX_{id}");
    state.seen.posts.push(Post {
        chat: chat.clone(),
        text: text.into(),
        body: body.clone(),
        index: index.clone(),
        attachment,
    });
    json!({ "id": id, "timestamp": Timestamp::now().as_second(), "ext_info": { "ref_idx": index } })
}

fn stream(state: &mut State, chat: &Chat, body: &Value) -> Answer {
    let text = body["content_raw"].text();
    let Some(id) = body["stream_msg_id"].as_str() else {
        count_reply(state, chat, body)?;
        return Ok(add_post(state, chat, &text, body, None));
    };
    let is_next = |post: &&mut Post| {
        post.body["input_state"] == 1
            && post.body["index"].as_i64().map(|index| index + 1) == body["index"].as_i64()
    };
    let post = state
        .seen
        .posts
        .iter_mut()
        .find(|post| post.index == format!("REFIDX_{id}"))
        .filter(is_next);
    let post = post.ok_or((BAD_REQUEST, "the stream has ended, or the index is not the next"))?;
    post.text = text.into_owned();
    post.body = body.clone();
    Ok(json!({ "id": id }))
}

fn prepare_upload(state: &mut State, body: &Value) -> Value {
    let id = state.next_id("upload");
    let count = (body["file_size"].as_u64().unwrap_or(0) as usize).div_ceil(BLOCK_BYTES);
    let part = |index| json!({ "index": index, "presigned_url": format!("{}/blocks/{id}/{index}", state.url) });
    let parts: Value = (1..=count).map(part).collect();
    let file_type = body["file_type"].as_i64().unwrap_or(0);
    state.files.insert(id.clone(), File { file_type, plan: body.clone(), ..File::default() });
    json!({ "upload_id": id, "block_size": BLOCK_BYTES.to_string(), "parts": parts })
}

fn put_block(state: &mut State, id: &str, index: &str, request: &Request) -> Answer {
    let file = state.files.get_mut(id).filter(|_| request.header("authorization").is_empty());
    let file = file.ok_or((BAD_REQUEST, "no such upload, or a token was sent to the storage"))?;
    file.blocks.insert(index.parse().unwrap_or(0), request.body.to_vec());
    Ok(json!({}))
}

fn confirm_block(state: &mut State, body: &Value) -> Answer {
    let file =
        state.files.get_mut(&*body["upload_id"].text()).ok_or((BAD_REQUEST, "no such upload"))?;
    let block = file.blocks.remove(&body["part_index"].as_i64().unwrap_or(0));
    let block = block.filter(|block| {
        body["md5"] == *hex(&Md5::digest(block)) && body["block_size"] == block.len()
    });
    file.bytes.extend(block.ok_or((40_093_001, "the part has not arrived"))?);
    Ok(json!({}))
}

fn finish_upload(state: &mut State, chat: &Chat, body: &Value) -> Answer {
    let mut file = match state.files.remove(&*body["upload_id"].text()) {
        Some(file) if file.plan["md5"] == *hex(&Md5::digest(&file.bytes)) => file,
        Some(_) => return Err((BAD_REQUEST, "the parts are not the file")),
        None => {
            let data = body["file_data"]
                .as_str()
                .filter(|data| data.len() <= 5_000_000 && body["srv_send_msg"] != true);
            let bytes = data
                .and_then(|data| BASE64_STANDARD.decode(data).ok())
                .ok_or((BAD_REQUEST, "file_data is wrong"))?;
            File { file_type: body["file_type"].as_i64().unwrap_or(0), bytes, ..File::default() }
        }
    };
    if file.file_type == 1
        && !file.bytes.starts_with(b"\x89PNG")
        && !file.bytes.starts_with(b"\xff\xd8")
    {
        return Err((850_019, "a picture must be PNG or JPEG"));
    }
    file.is_for_direct_chats = chat.is_private();
    let id = state.next_id("info");
    state.files.insert(id.clone(), file);
    Ok(json!({ "file_uuid": id, "file_info": id, "ttl": 3600 }))
}
