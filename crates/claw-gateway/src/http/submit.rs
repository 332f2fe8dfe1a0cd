//! The routes by which another program speaks as the bot, or starts a turn.

use std::time::Duration;

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest as _, Path, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse as _, Response},
};
use claw_agent::SubmitError;
use claw_protocol::{Address, Secret};
use claw_store::Id;
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use super::{ApiError, AppState};
use crate::{call_rates, token};

/// The most bytes in the body of a webhook's call.
pub(super) const MAX_BODY_BYTES: usize = 1 << 20;
/// How long that body may take to arrive.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// The most bytes in an idempotency key.
const MAX_KEY_BYTES: usize = 255;
const SIGNATURE: &str = "x-hub-signature-256";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Text {
    to: Address,
    text: String,
}

pub(super) async fn send(
    State(shared): AppState,
    headers: HeaderMap,
    Json(Text { to, text }): Json<Text>,
) -> Result<Response, ApiError> {
    let key = idempotency_key(&headers)?;
    let engine = shared.engine.handle();
    answer(async move { engine.say(&to, &text, key.as_deref()).await }).await
}

pub(super) async fn webhook(
    State(shared): AppState,
    Path(name): Path<String>,
    request: Request,
) -> Result<Response, ApiError> {
    let guarded = shared.config().webhooks.get(&name).cloned().ok_or_else(unauthorized)?;
    let headers = request.headers().clone();
    let body = authorized_body(request, &guarded.token).await?;
    let key = idempotency_key(&headers)?;
    if !shared.call_rates.admit(&name) {
        return Ok(too_many(format!(
            "a webhook takes at most {} calls a minute",
            call_rates::MAX_CALLS
        )));
    }
    let mut body = String::from_utf8_lossy(&body).into_owned();
    // GitHub says only in this header what has happened.
    if let Some(event) = headers.get("x-github-event") {
        body = format!("GitHub event: {}\n{body}", String::from_utf8_lossy(event.as_bytes()));
    }
    let engine = shared.engine.handle();
    answer(async move { engine.wake(&guarded.webhook, &body, key.as_deref()).await }).await
}

/// Returns the body of a request that has `token` as its bearer token, or is signed with it.
async fn authorized_body(request: Request, token: &Secret) -> Result<Bytes, ApiError> {
    let headers = request.headers();
    let has_token = token::is_presented(token, headers);
    let signature = headers.get(SIGNATURE).cloned();
    if !has_token && signature.is_none() {
        return Err(unauthorized());
    }
    let body = match timeout(BODY_TIMEOUT, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => body,
        Ok(Err(refusal)) if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            return Err(ApiError::new(
                refusal.status(),
                format!("the body is longer than {MAX_BODY_BYTES} bytes"),
            ));
        }
        Ok(Err(refusal)) => return Err(ApiError::new(refusal.status(), refusal.body_text())),
        Err(_) => {
            return Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"));
        }
    };
    let is_signed =
        || signature.is_some_and(|signature| token::is_signed(token, &body, signature.as_bytes()));
    if has_token || is_signed() { Ok(body) } else { Err(unauthorized()) }
}

/// Returns the key by which a repeated call is known. GitHub gives a delivery the same id each time that it sends it.
fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, ApiError> {
    let Some(key) = headers.get("idempotency-key").or_else(|| headers.get("x-github-delivery"))
    else {
        return Ok(None);
    };
    if key.is_empty() || key.len() > MAX_KEY_BYTES {
        let why = format!("an Idempotency-Key has from 1 to {MAX_KEY_BYTES} bytes");
        return Err(ApiError::new(StatusCode::BAD_REQUEST, why));
    }
    Ok(Some(key.as_bytes().escape_ascii().to_string()))
}

/// Runs `submission` in a task of its own, since a commit must finish even if the client disconnects.
async fn answer(
    submission: impl Future<Output = Result<Id, SubmitError>> + Send + 'static,
) -> Result<Response, ApiError> {
    let error = match tokio::spawn(submission).await.map_err(ApiError::internal)? {
        Ok(id) => {
            return Ok((StatusCode::ACCEPTED, Json(json!({ "request_id": id }))).into_response());
        }
        Err(error) => error,
    };
    let status = match error {
        SubmitError::Busy => return Ok(too_many(error.to_string())),
        SubmitError::NoAccount(_) | SubmitError::NoAgent(_) => StatusCode::NOT_FOUND,
        SubmitError::Empty => StatusCode::UNPROCESSABLE_ENTITY,
        SubmitError::TooLong => StatusCode::PAYLOAD_TOO_LARGE,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    Err(ApiError::new(status, error))
}

fn too_many(why: String) -> Response {
    let retry = [(header::RETRY_AFTER, call_rates::PERIOD.as_secs())];
    (retry, ApiError::new(StatusCode::TOO_MANY_REQUESTS, why)).into_response()
}

/// It does not say which of the two is wrong, so that nobody can find out the names.
fn unauthorized() -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, "no webhook has this name and this token")
}
