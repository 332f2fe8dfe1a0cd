//! The stand-in's HTTP API.

use claw_adapter::stand_in::{IntoResponse as _, Request, Response, StatusCode, json_response};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    CHANNEL, Fault, GUILD, PERSON, PRIVATE, Post, State, THREAD, changes::with_guild, role, user,
};

/// A status and Discord's error code.
type Refusal = (u16, u32);
const BAD_BODY: Refusal = (400, 50035);
const SUPPRESS_EMBEDS: u64 = 1 << 2;
const IS_VOICE_MESSAGE: u64 = 1 << 13;
const NO_MESSAGE: Refusal = (404, 10008);

pub(super) fn respond(state: &mut State, request: &Request) -> Response {
    let Request { method, uri, .. } = request;
    if let Some(index) = uri.path().strip_prefix("/attachments/") {
        let file = index.parse().ok().and_then(|index: usize| state.files.get(index));
        return file
            .filter(|_| request.header("authorization").is_empty())
            .filter(|_| state.fault != Some(Fault::ExpiredLinks) || uri.query() == Some("ex=later"))
            .cloned()
            .ok_or(StatusCode::NOT_FOUND)
            .into_response();
    }
    let bot = request
        .header("authorization")
        .strip_prefix("Bot ")
        .and_then(|token| state.bot_for_token(token));
    let result = match bot {
        _ if !request.header("user-agent").starts_with("DiscordBot (") => Err((403, 40333)),
        None => Err((401, 0)),
        Some(bot) => parse(request)
            .ok_or(BAD_BODY)
            .and_then(|(body, files)| route(state, &bot, request, body, files)),
    };
    let (status, body) = match result {
        Ok(Value::Null) => return StatusCode::NO_CONTENT.into_response(),
        Ok(body) => (200, body),
        Err((429, _)) => (
            429,
            json!({ "message": "You are being rate limited.", "retry_after": 1.25, "global": false }),
        ),
        Err((status, code)) => (status, json!({ "message": "Refused", "code": code })),
    };
    let remaining = if state.fault == Some(Fault::LastOfBucket) { "0" } else { "4" };
    let headers = [
        ("via", "1.1 stand-in"),
        ("x-ratelimit-bucket", method.as_str()),
        ("x-ratelimit-limit", "5"),
        ("x-ratelimit-remaining", remaining),
        ("x-ratelimit-reset-after", "60.0"),
    ];
    (headers, json_response(status, &body)).into_response()
}

/// Returns a request's JSON and its files.
fn parse(request: &Request) -> Option<(Value, Vec<Vec<u8>>)> {
    if request.header("content-type") == "application/json" {
        return Some((request.json()?, Vec::new()));
    }
    let mut json = Value::Null;
    let mut files = Vec::new();
    for part in request.parts.iter().flatten() {
        if part.name == "payload_json" {
            json = serde_json::from_slice(&part.bytes).ok()?;
        } else if part.name == format!("files[{}]", files.len()) && part.file_name.is_some() {
            if !part.content_type.starts_with("audio/")
                && let Some(length) = json.pointer_mut("/attachments/0/duration_secs")
            {
                // Discord ignores the length of a file that is not said to be audio.
                length.take();
            }
            files.push(part.bytes.clone());
        } else {
            return None;
        }
    }
    Some((json, files))
}

/// Runs the call that `method` and `uri` name. `Value::Null` stands for an answer without a body.
fn route(
    state: &mut State,
    bot: &str,
    Request { method, uri, .. }: &Request,
    body: Value,
    files: Vec<Vec<u8>>,
) -> Result<Value, Refusal> {
    let path: Vec<_> = uri.path().strip_prefix("/api/v10/").ok_or((404, 0))?.split('/').collect();
    let find = |state: &State, channel: &str, id: &str| {
        state
            .messages
            .iter()
            .position(|message| message["id"] == id && message["channel_id"] == channel)
            .ok_or(NO_MESSAGE)
    };
    Ok(match (method.as_str(), path.as_slice()) {
        ("GET", ["users", "@me"]) => user(bot),
        ("GET", ["users", PERSON]) => user(PERSON),
        ("GET", ["users", _]) => return Err((404, 10013)),
        ("GET", ["guilds", GUILD, "members", PERSON]) => {
            json!({ "user": user(PERSON), "nick": null })
        }
        ("GET", ["guilds", GUILD, "members", id]) if state.bots.contains_key(*id) => {
            json!({ "user": user(id), "nick": "Butler" })
        }
        ("GET", ["guilds", GUILD, "members", _]) => return Err((404, 10007)),
        ("POST", ["attachments", "refresh-urls"]) => {
            let url = body["attachment_urls"][0].as_str().ok_or(BAD_BODY)?;
            json!({ "refreshed_urls": [{ "original": url, "refreshed": format!("{url}?ex=later") }] })
        }
        ("GET", ["oauth2", "applications", "@me"]) => json!({
            "id": bot, "name": "claw", "description": "", "icon": null, "bot_public": false,
            "bot_require_code_grant": false, "owner": user(PERSON), "verify_key": "test-key", "flags": 0,
        }),
        ("GET", ["gateway", "bot"]) => {
            let remaining = if state.fault == Some(Fault::FewSessions) { 3 } else { 999 };
            let limit = json!({
                "total": 1000, "remaining": remaining, "reset_after": 3_600_000, "max_concurrency": 1,
            });
            json!({ "url": state.gateway, "shards": 1, "session_start_limit": limit })
        }
        ("POST", ["users", "@me", "channels"]) if body["recipient_id"] == PERSON => {
            json!({ "id": PRIVATE, "type": 1 })
        }
        (_, ["channels", channel, ..]) if ![CHANNEL, THREAD, PRIVATE].contains(channel) => {
            return Err((404, 10003));
        }
        ("GET", ["channels", PRIVATE]) => {
            json!({ "id": PRIVATE, "type": 1, "recipients": [{ "id": PERSON }] })
        }
        ("GET", ["channels", THREAD]) => {
            json!({ "id": THREAD, "type": 11, "name": "oolong", "parent_id": CHANNEL, "guild_id": GUILD })
        }
        ("GET", ["channels", CHANNEL]) => {
            json!({ "id": CHANNEL, "type": 0, "name": "tea-club", "parent_id": GUILD, "guild_id": GUILD })
        }
        ("GET", ["guilds", GUILD, "roles"]) => {
            let managed = |bot: &String| json!({ "id": role(bot), "name": "claw", "managed": true, "tags": { "bot_id": bot } });
            let everyone = json!({ "id": GUILD, "name": "@everyone", "managed": false });
            state.bots.keys().map(managed).chain([everyone]).collect()
        }
        ("GET", ["channels", channel, "messages"]) => {
            list(state, channel, uri.query().unwrap_or_default())?
        }
        ("GET", ["channels", channel, "messages", id]) => {
            state.messages[find(state, channel, id)?].clone()
        }
        ("POST", ["channels", channel, "messages"]) => send(state, bot, channel, body, files)?,
        ("PATCH", ["channels", channel, "messages", id]) => {
            let index = find(state, channel, id)?;
            // An edit keeps the flags that it leaves out.
            let mut body = body;
            if body.is_object() && body["flags"].is_null() {
                body["flags"] = state.messages[index]["flags"].clone();
            }
            let post = state
                .posts
                .iter_mut()
                .find(|post| post.id == *id && post.bot == bot)
                .ok_or((403, 50005))?;
            // It keeps the text and the buttons that it leaves out too.
            for field in ["content", "embeds", "components"] {
                if body.is_object() && body.get(field).is_none() {
                    body[field] = post.body[field].clone();
                }
            }
            let (text, pings) = check(&body, false)?;
            for field in ["content", "embeds", "flags"] {
                state.messages[index][field] = body[field].clone();
            }
            post.has_previews = has_previews(&body);
            post.text = text;
            post.pings = pings;
            post.body = body;
            // Discord tells a bot of its own edits too.
            state.messages[index]["edited_timestamp"] = json!(Timestamp::now());
            let update = with_guild(state.messages[index].clone());
            state.bots.values_mut().for_each(|bot| bot.dispatch("MESSAGE_UPDATE", &update));
            state.messages[index].clone()
        }
        ("DELETE", ["channels", channel, "messages", id]) => {
            state.messages.remove(find(state, channel, id)?);
            state.posts.retain(|post| post.id != *id);
            Value::Null
        }
        ("PUT", ["channels", _, "messages", _, "reactions", emoji, "@me"])
            if !emoji.contains('%') =>
        {
            return Err((400, 10014));
        }
        ("POST", ["interactions", _, "test-token", "callback"]) if !body["type"].is_u64() => {
            return Err(BAD_BODY);
        }
        ("PUT", ["channels", _, "messages", _, "reactions", _, "@me"])
        | ("POST", ["channels", _, "typing"] | ["interactions", _, "test-token", "callback"]) => {
            state.calls.push(format!("{method} {}", uri.path()));
            Value::Null
        }
        _ => return Err((404, 0)),
    })
}

/// Returns one page of a channel's history, newest first.
fn list(state: &State, channel: &str, query: &str) -> Result<Value, Refusal> {
    let number =
        |key| query.split('&').find_map(|pair| pair.strip_prefix(key)?.parse::<u64>().ok());
    let limit =
        Some(number("limit=").unwrap_or(50)).filter(|limit| *limit <= 100).ok_or(BAD_BODY)?;
    let is_wanted = |message: &&Value| {
        let id = message["id"].as_str().and_then(|id| id.parse().ok());
        message["channel_id"] == channel
            && id > number("after=")
            && state.fault != Some(Fault::NoHistory)
    };
    let page: Vec<_> =
        state.messages.iter().filter(is_wanted).take(limit as usize).cloned().collect();
    Ok(page.into_iter().rev().collect())
}

/// Posts a message, unless its nonce shows it to be a repeat.
fn send(
    state: &mut State,
    bot: &str,
    channel: &str,
    body: Value,
    files: Vec<Vec<u8>>,
) -> Result<Value, Refusal> {
    match state.fault {
        Some(Fault::Refusal) => return Err((403, 50013)),
        Some(Fault::RateLimit) => return Err((429, 0)),
        Some(Fault::NoHistory) if body["message_reference"].is_object() => {
            return Err((403, 160002));
        }
        _ if files.iter().any(|file| file.len() > 10 << 20) => return Err((413, 40005)),
        _ => {}
    }
    if body["flags"].as_u64().is_some_and(|flags| flags & IS_VOICE_MESSAGE != 0) {
        check_voice(state, &body, &files)?;
    }
    let (text, pings) = check(&body, !files.is_empty())?;
    let is_repeat =
        |message: &&Value| message["nonce"] == body["nonce"] && message["author"]["id"] == bot;
    if let Some(earlier) =
        state.messages.iter().find(is_repeat).filter(|_| body["enforce_nonce"] == true)
    {
        return Ok(earlier.clone());
    }
    let mut message =
        state.message(channel, bot, body["content"].as_str().unwrap_or_default().trim());
    message["nonce"] = body["nonce"].clone();
    message["flags"] = body["flags"].as_u64().unwrap_or(0).into();
    message["embeds"] = body.get("embeds").cloned().unwrap_or(json!([]));
    message["attachments"] =
        files.iter().map(|file| state.add_file("application/octet-stream", file.clone())).collect();
    let id = message["id"].as_str().unwrap_or_default().into();
    state.posts.push(Post {
        id,
        bot: bot.into(),
        channel: channel.into(),
        text,
        pings,
        has_previews: has_previews(&body),
        body,
        files,
    });
    state.deliver(message.clone());
    if state.fault == Some(Fault::LostReceipt) { Err((502, 0)) } else { Ok(message) }
}

/// Refuses a voice message unless it is one recording with its length and waveform, and nothing else.
fn check_voice(state: &State, body: &Value, files: &[Vec<u8>]) -> Result<(), Refusal> {
    let attachment = &body["attachments"][0];
    match files {
        _ if state.fault == Some(Fault::NoVoice) => Err((400, 50173)),
        _ if ["content", "embeds", "components"].iter().any(|key| !body[key].is_null()) => {
            Err((400, 50159))
        }
        _ if !attachment["duration_secs"].is_number() || !attachment["waveform"].is_string() => {
            Err((400, 50161))
        }
        [file] if file.starts_with(b"OggS") => Ok(()),
        _ => Err((400, 50160)),
    }
}

fn suppresses_embeds(body: &Value) -> bool {
    body["flags"].as_u64().is_some_and(|flags| flags & SUPPRESS_EMBEDS != 0)
}

fn has_previews(body: &Value) -> bool {
    let content = body["content"].as_str().unwrap_or_default();
    !suppresses_embeds(body) && (content.contains("https://") || content.contains("http://"))
}

/// Returns the text of a valid message, and whether it notifies anyone.
pub(crate) fn check(body: &Value, has_files: bool) -> Result<(String, bool), Refusal> {
    let length = |value: &Value| value.as_str().map_or(0, |text| text.encode_utf16().count());
    let count = |value: &Value| value.as_array().map_or(0, Vec::len);
    let content = &body["content"];
    let embed = &body["embeds"][0]["description"];
    let footer = &body["embeds"][0]["footer"]["text"];
    let rows = &body["components"];
    let is_bad_row = |row: &Value| {
        let mut buttons = row["components"].as_array().into_iter().flatten();
        count(&row["components"]) > 5
            || buttons.any(|button| {
                length(&button["label"]) > 80 || !(1..=100).contains(&length(&button["custom_id"]))
            })
    };
    if length(content) > 2000
        || length(embed) > 4096
        || length(footer) > 2048
        || length(embed) + length(footer) > 6000
        || length(&body["nonce"]) > 25
        || count(rows) > 5
        || rows.as_array().into_iter().flatten().any(is_bad_row)
    {
        return Err(BAD_BODY);
    }
    let content = content.as_str().unwrap_or_default();
    let allowed = &body["allowed_mentions"];
    // The flag hides the message's own embeds as well as previews.
    let text = embed.as_str().filter(|_| !suppresses_embeds(body)).unwrap_or(content);
    if text.trim().is_empty() && !has_files {
        return Err((400, 50006));
    }
    let may_ping = allowed.is_null()
        || ["parse", "users", "roles"].iter().any(|kind| count(&allowed[kind]) > 0);
    let pings_author = body["message_reference"].is_object()
        && (allowed.is_null() || allowed["replied_user"] == true);
    let has_mention = ["<@", "@everyone", "@here"].iter().any(|ping| content.contains(ping));
    let text = match footer.as_str().filter(|_| !suppresses_embeds(body)) {
        Some(footer) => format!("{text}\n{footer}"),
        None => text.into(),
    };
    Ok((text, pings_author || (may_ping && has_mention)))
}
