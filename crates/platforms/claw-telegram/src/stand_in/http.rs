//! The stand-in's HTTP layer. It routes requests, parses their arguments, and holds long polls.

use std::{io, time::Duration};

use claw_adapter::stand_in::{
    Body, IntoResponse as _, Request, Response, Shared, StatusCode, json_response,
};
use serde_json::{Value, json};

use super::{
    Fault, SECRET, State,
    methods::{self, Refusal},
};

pub(super) async fn serve(state: Shared<State>, request: Request) -> Response {
    respond(&state, request).await.unwrap_or_else(|Refusal { code, description, parameters }| {
        json_response(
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

async fn respond(state: &Shared<State>, request: Request) -> Result<Response, Refusal> {
    let file_path = request.uri.path().strip_prefix("/file");
    let is_file = file_path.is_some();
    let path = file_path.unwrap_or(request.uri.path());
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
    let (arguments, file) = arguments(&request).ok_or(Refusal::bad("can't parse the arguments"))?;
    let fault = state.change(|state| {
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
        _ => Some(state.change(|state| methods::call(state, bot, method, arguments, file))?),
    };
    if fault == Some(Fault::LostReceipt) {
        return Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response());
    }
    Ok(match result {
        Some(result) if fault != Some(Fault::Dropped) => {
            json_response(200, &json!({ "ok": true, "result": result }))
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
async fn poll(state: &Shared<State>, id: i64, arguments: &Value) -> Result<Option<Value>, Refusal> {
    let wait = Duration::from_secs(arguments["timeout"].as_u64().unwrap_or(0).min(50));
    let limit = arguments["limit"].as_u64().unwrap_or(100).clamp(1, 100) as usize;
    let number = state.change(|state| {
        let bot = state.bot(id);
        bot.updates.retain(|update| update["update_id"].as_i64() >= arguments["offset"].as_i64());
        if let Ok(allowed) = serde_json::from_value(arguments["allowed_updates"].clone()) {
            bot.allowed_updates = allowed;
        }
        bot.poll += 1;
        bot.is_polling = bot.updates.is_empty() && !wait.is_zero();
        bot.poll
    });
    let outcome = state.find(|state| match state.bots.get(&id)? {
        bot if bot.hung_up == number => Some(Ok(None)),
        bot if bot.poll != number => {
            Some(Err(Refusal::new(409, "Conflict: terminated by other getUpdates request")))
        }
        bot if bot.updates.is_empty() && !wait.is_zero() => None,
        bot => Some(Ok(Some(bot.updates.iter().take(limit).cloned().collect()))),
    });
    let outcome = tokio::time::timeout(wait, outcome).await.unwrap_or(Ok(Some(json!([]))));
    state.change(|state| {
        let bot = state.bot(id);
        bot.is_polling &= bot.poll != number;
    });
    outcome
}

/// Reads JSON, a form or multipart, and returns the arguments and any file.
fn arguments(request: &Request) -> Option<(Value, Option<Vec<u8>>)> {
    if request.header("content-type").starts_with("application/json") {
        return Some((request.json().filter(Value::is_object)?, None));
    }
    let mut fields = request.fields();
    let mut file = None;
    for part in request.parts.iter().flatten() {
        let value = match &part.file_name {
            Some(file_name) => {
                file = Some(part.bytes.clone());
                file_name.clone()
            }
            None => String::from_utf8(part.bytes.clone()).ok()?,
        };
        fields.push((part.name.clone(), value));
    }
    let mut arguments = json!({});
    for (name, value) in fields {
        // In forms, numbers and nested values are written as JSON.
        let is_text = matches!(&*name, "text" | "callback_query_id");
        arguments[name] =
            serde_json::from_str(&value).ok().filter(|_| !is_text).unwrap_or(value.into());
    }
    Some((arguments, file))
}
