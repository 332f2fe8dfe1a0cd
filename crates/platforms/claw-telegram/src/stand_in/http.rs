//! The stand-in's HTTP layer. It routes requests, parses their arguments, and holds long polls.

use std::{io, time::Duration};

use axum::{
    body::{Body, to_bytes},
    extract::{self, Request},
    http::StatusCode,
    response::{IntoResponse as _, Response},
};
use claw_transport::http::Url;
use serde_json::{Value, json};

use super::{
    Fault, SECRET, Shared, change,
    methods::{self, Refusal},
    until,
};
use crate::limits::MAX_UPLOAD_BYTES;

pub(super) async fn serve(
    extract::State(state): extract::State<Shared>,
    request: Request,
) -> Response {
    respond(&state, request).await.unwrap_or_else(|Refusal { code, description, parameters }| {
        reply(
            code,
            &json!({
                "ok": false,
                "error_code": code,
                "description": description,
                "parameters": parameters,
            }),
        )
    })
}

async fn respond(state: &Shared, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let file_path = head.uri.path().strip_prefix("/file");
    let is_file = file_path.is_some();
    let path = file_path.unwrap_or(head.uri.path());
    let not_found = || Refusal::new(404, "Not Found");
    let (token, method) =
        path.strip_prefix("/bot").and_then(|path| path.split_once('/')).ok_or_else(not_found)?;
    let bot = token
        .replace("%3A", ":")
        .strip_suffix(SECRET)
        .and_then(|id| id.strip_suffix(':')?.parse().ok());
    let bot = bot
        .filter(|bot| state.borrow().bots.contains_key(bot))
        .ok_or(Refusal::new(401, "Unauthorized"))?;
    if is_file {
        let file =
            method.strip_prefix("documents/").and_then(|id| state.borrow().files.get(id).cloned());
        return Ok(file.ok_or_else(not_found)?.into_response());
    }
    let body = to_bytes(body, MAX_UPLOAD_BYTES + 4096)
        .await
        .map_err(|_| Refusal::new(413, "Request Entity Too Large"))?;
    let kind =
        head.headers.get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let (arguments, file) =
        arguments(kind, &body).ok_or(Refusal::bad("can't parse the arguments"))?;
    let fault = change(state, |state| {
        state.calls.push((method.into(), arguments.clone()));
        state.faults.get_mut(method)?.pop_front()
    });
    let result = match fault {
        Some(Fault::Refusal(code, description)) => return Err(Refusal::new(code, description)),
        Some(Fault::RateLimit) => {
            let refusal = Refusal::new(429, "Too Many Requests: retry after 7");
            return Err(Refusal { parameters: json!({ "retry_after": 7 }), ..refusal });
        }
        Some(Fault::Hang) => std::future::pending().await,
        _ if method == "getUpdates" => poll(state, bot, &arguments).await?,
        _ => Some(change(state, |state| methods::call(state, bot, method, arguments, file))?),
    };
    if fault == Some(Fault::LostReceipt) {
        return Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response());
    }
    Ok(match result {
        Some(result) if fault != Some(Fault::Dropped) => {
            reply(200, &json!({ "ok": true, "result": result }))
        }
        _ => broken_response(),
    })
}

/// Returns a response whose body fails, which breaks the connection.
fn broken_response() -> Response {
    let chunk: io::Result<Vec<u8>> = Err(io::Error::other("hung up"));
    Body::from_stream(futures::stream::iter([chunk])).into_response()
}

/// Answers `getUpdates`. Returns `None` if the connection is to break.
async fn poll(state: &Shared, id: i64, arguments: &Value) -> Result<Option<Value>, Refusal> {
    let wait = Duration::from_secs(arguments["timeout"].as_u64().unwrap_or(0).min(50));
    let limit = arguments["limit"].as_u64().unwrap_or(100).clamp(1, 100) as usize;
    let number = change(state, |state| {
        let bot = state.bot(id);
        bot.updates.retain(|update| update["update_id"].as_i64() >= arguments["offset"].as_i64());
        if let Ok(allowed) = serde_json::from_value(arguments["allowed_updates"].clone()) {
            bot.allowed_updates = allowed;
        }
        bot.poll += 1;
        bot.is_polling = bot.updates.is_empty() && !wait.is_zero();
        bot.poll
    });
    let outcome = until(state, |state| match state.bots.get(&id)? {
        bot if bot.hung_up == number => Some(Ok(None)),
        bot if bot.poll != number => {
            Some(Err(Refusal::new(409, "Conflict: terminated by other getUpdates request")))
        }
        bot if bot.updates.is_empty() && !wait.is_zero() => None,
        bot => Some(Ok(Some(bot.updates.iter().take(limit).cloned().collect()))),
    });
    let outcome = tokio::time::timeout(wait, outcome).await.unwrap_or(Ok(Some(json!([]))));
    change(state, |state| {
        let bot = state.bot(id);
        bot.is_polling &= bot.poll != number;
    });
    outcome
}

/// Reads JSON, a form or multipart, and returns the arguments and any file.
fn arguments(kind: &str, body: &[u8]) -> Option<(Value, Option<Vec<u8>>)> {
    if kind.starts_with("application/json") {
        return Some((serde_json::from_slice(body).ok().filter(Value::is_object)?, None));
    }
    let mut arguments = json!({});
    let mut file = None;
    // In forms, numbers and nested values are written as JSON.
    let mut set = |name: &str, value: &str| {
        let is_text = matches!(name, "text" | "callback_query_id");
        arguments[name] =
            serde_json::from_str(value).ok().filter(|_| !is_text).unwrap_or_else(|| value.into());
    };
    if let Some(boundary) = kind.strip_prefix("multipart/form-data; boundary=") {
        let mut rest = body.strip_prefix(format!("--{boundary}").as_bytes())?;
        while !rest.starts_with(b"--") {
            let (part, next) = split_once_bytes(rest, format!("\r\n--{boundary}").as_bytes())?;
            let (head, content) = split_once_bytes(part, b"\r\n\r\n")?;
            let mut quoted = str::from_utf8(head).ok()?.split('"').skip(1).step_by(2);
            match (quoted.next()?, quoted.next()) {
                (name, Some(file_name)) => {
                    set(name, file_name);
                    file = Some(content.to_vec());
                }
                (name, None) => set(name, str::from_utf8(content).ok()?),
            }
            rest = next;
        }
    } else {
        let url = Url::parse(&format!("form:?{}", str::from_utf8(body).ok()?)).ok()?;
        url.query_pairs().for_each(|(name, value)| set(&name, &value));
    }
    Some((arguments, file))
}

fn split_once_bytes<'a>(bytes: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) =
        bytes.split_at(bytes.windows(separator.len()).position(|window| window == separator)?);
    Some((before, rest.strip_prefix(separator)?))
}

fn reply(code: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_REQUEST);
    (status, [("content-type", "application/json")], body.to_string()).into_response()
}
