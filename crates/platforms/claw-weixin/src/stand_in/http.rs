//! The stand-in's API and its media host.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_adapter::{
    hex,
    stand_in::{IntoResponse as _, Request, Response, Shared, StatusCode, json_response},
};
use claw_protocol::adapter::json::Lenient as _;
use md5::{Digest as _, Md5};
use serde_json::{Value, json};

use super::{BOT, DIGITS, OWNER, Post, State, TOKEN};
use crate::cipher;

const WINDOW_SHUT: i64 = -2;
const BAD_ARGUMENT: i64 = -3;
const TICKET: &str = "test-ticket";

pub(super) async fn respond(state: Shared<State>, request: Request) -> Response {
    let body = request.json().unwrap_or_default();
    let answer = match request.uri.path().trim_start_matches("/ilink/bot/") {
        "/c2c/download" | "/c2c/upload" => return state.change(|state| transfer(state, &request)),
        _ if !has_headers(&request) => Err(BAD_ARGUMENT),
        "get_bot_qrcode" if request.field("bot_type").as_deref() == Some("3") => {
            let code = state.change(State::next_id);
            Ok(
                json!({ "qrcode": code.to_string(), "qrcode_img_content": format!("https://example.com/q/{code}") }),
            )
        }
        "get_qrcode_status" => {
            state.until(|state| !state.login.is_empty()).await;
            Ok(state.change(|state| login_status(state, &request)))
        }
        _ if request.header("authorization") != format!("Bearer {TOKEN}")
            || state.borrow().is_token_stale =>
        {
            Ok(json!({ "errcode": -14, "errmsg": "session timeout" }))
        }
        _ if !body["base_info"]["channel_version"].is_string() => Err(BAD_ARGUMENT),
        "getupdates" => return poll(&state, &body).await,
        route => state.change(|state| call(state, route, &body)),
    };
    json_response(200, &answer.unwrap_or_else(|code| json!({ "ret": code })))
}

fn has_headers(request: &Request) -> bool {
    let nonce = BASE64_STANDARD.decode(request.header("x-wechat-uin")).unwrap_or_default();
    let is_whole_post = request.header("authorizationtype") == "ilink_bot_token"
        && String::from_utf8_lossy(&nonce).parse::<u32>().is_ok();
    request.header("ilink-app-id") == "bot"
        && request.header("ilink-app-clientversion").parse::<u32>().is_ok()
        && (request.method == "GET" || is_whole_post)
}

fn login_status(state: &mut State, request: &Request) -> Value {
    let has_digits = request.field("verify_code").as_deref() == Some(DIGITS);
    let mut answer = state.login.pop_front().unwrap_or_default();
    if answer["status"] == "need_verifycode" {
        match has_digits {
            true => answer["status"] = "scaned".into(),
            false => state.login.push_front(answer.clone()),
        }
    }
    if answer["status"] == "confirmed" {
        state.is_token_stale = false;
        let base = answer["baseurl"].as_str().unwrap_or(&state.url);
        return json!({ "status": "confirmed", "bot_token": TOKEN, "ilink_bot_id": BOT, "ilink_user_id": OWNER, "baseurl": base });
    }
    answer
}

/// Holds the call open until there is something past its cursor.
async fn poll(state: &Shared<State>, body: &Value) -> Response {
    let cursor = BASE64_STANDARD.decode(&*body["get_updates_buf"].text()).unwrap_or_default();
    let place = String::from_utf8_lossy(&cursor).parse().unwrap_or(0);
    state.change(|state| {
        state.seen.polls += 1;
        state.seen.acknowledged = place;
    });
    state
        .until(|state| state.messages.len() > place || state.breaks_poll || state.is_token_stale)
        .await;
    state.change(|state| {
        if std::mem::take(&mut state.breaks_poll) {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        if state.is_token_stale {
            return json_response(200, &json!({ "ret": -14 }));
        }
        let cursor = BASE64_STANDARD.encode(state.messages.len().to_string());
        json_response(200, &json!({ "msgs": state.messages.get(place..), "get_updates_buf": cursor, "longpolling_timeout_ms": 35_000 }))
    })
}

fn call(state: &mut State, route: &str, body: &Value) -> Result<Value, i64> {
    match route {
        "msg/notifystart" | "msg/notifystop" => Ok(json!({})),
        "sendmessage" => post(state, &body["msg"]),
        "getconfig" if state.windows.contains_key(&*body["ilink_user_id"].text()) => {
            Ok(json!({ "ret": 0, "typing_ticket": TICKET }))
        }
        "sendtyping" if body["typing_ticket"] == TICKET => {
            state.seen.typing += 1;
            Ok(json!({}))
        }
        "getuploadurl" => {
            let id = format!("up+{}=", state.next_id());
            state.uploads.insert(id.clone(), body.clone());
            Ok(json!({ "upload_param": id }))
        }
        _ => Err(BAD_ARGUMENT),
    }
}

fn post(state: &mut State, message: &Value) -> Result<Value, i64> {
    if let Some(code) = state.next_refusal.take() {
        return Err(code);
    }
    let [item] = message["item_list"].items() else { return Err(BAD_ARGUMENT) };
    let text = item["text_item"]["text"].text();
    let attachment = attachment(state, item);
    let is_shown = attachment.is_some() || (1..=4000).contains(&text.encode_utf16().count());
    if !is_shown || message["message_type"] != 2 || message["client_id"].text().is_empty() {
        return Err(BAD_ARGUMENT);
    }
    let to = message["to_user_id"].text().into_owned();
    let window =
        state.windows.get_mut(&to).filter(|(token, _)| message["context_token"] == **token);
    let (_, left) = window.ok_or(WINDOW_SHUT)?;
    *left = left.checked_sub(1).ok_or(WINDOW_SHUT)?;
    state.seen.posts.push(Post { to, item: item.clone(), text: text.into_owned(), attachment });
    Ok(json!({ "message_id": state.next_id() }))
}

/// Returns the bytes that `item` shows, if its key and its size are right.
fn attachment(state: &State, item: &Value) -> Option<Vec<u8>> {
    let (object, size_key) = match item["type"].as_i64()? {
        2 => (&item["image_item"], "mid_size"),
        4 => (&item["file_item"], "len"),
        5 => (&item["video_item"], "video_size"),
        _ => return None,
    };
    let encrypted = state.files.get(object["media"]["encrypt_query_param"].as_str()?)?;
    // Only the Base64 of the key's hexadecimal text is known to work for a send.
    let key = BASE64_STANDARD.decode(object["media"]["aes_key"].as_str()?).ok()?;
    let bytes =
        cipher::decrypt(encrypted.clone(), &cipher::key_from_hex(str::from_utf8(&key).ok()?)?)?;
    let size =
        if size_key == "len" { json!(bytes.len().to_string()) } else { json!(encrypted.len()) };
    (object[size_key] == size).then_some(bytes)
}

fn transfer(state: &mut State, request: &Request) -> Response {
    let refuse =
        |why: &'static str| (StatusCode::BAD_REQUEST, [("x-error-message", why)]).into_response();
    let query = request.field("encrypted_query_param").unwrap_or_default();
    if !request.header("authorization").is_empty() {
        return refuse("the media host was sent a token");
    }
    if request.method == "GET" {
        return state
            .files
            .get(&query)
            .map_or_else(|| refuse("no such file"), |bytes| bytes.clone().into_response());
    }
    let Some(announced) = state.uploads.remove(&query) else { return refuse("no such upload") };
    let key = cipher::key_from_hex(&announced["aeskey"].text());
    let is_as_announced =
        key.and_then(|key| cipher::decrypt(request.body.to_vec(), &key)).is_some_and(|bytes| {
            announced["rawfilemd5"] == *hex(&Md5::digest(&bytes))
                && announced["rawsize"] == bytes.len()
                && announced["filesize"] == request.body.len()
                && announced["filekey"].as_str() == request.field("filekey").as_deref()
        });
    if !is_as_announced {
        return refuse("the file is not as it was announced");
    }
    let id = format!("down+{}=", state.next_id());
    state.files.insert(id.clone(), request.body.to_vec());
    [("x-encrypted-param", id)].into_response()
}
