//! The API's error responses, and the masking of secrets in its answers.

use axum::{
    Json,
    body::to_bytes,
    extract::{Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::Next,
    response::{IntoResponse, Response},
};
use claw_agent::AgentError;
use claw_memory::MemoryError;
use claw_protocol::Masker;
use claw_store::StoreError;
use claw_world::WorldError;
use serde_json::{Value, json};

use super::AppState;

/// An error response: a status, and the body `{"error": "..."}`.
pub(super) struct ApiError(StatusCode, String);

impl ApiError {
    pub(super) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self(status, message.to_string())
    }

    pub(super) fn not_found(what: &str, name: impl ToString) -> Self {
        Self(StatusCode::NOT_FOUND, format!("there is no {what} `{}`", name.to_string()))
    }

    pub(super) fn conflict(message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub(super) fn internal(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Conflict(_) => Self::conflict(error),
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl From<AgentError> for ApiError {
    fn from(error: AgentError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<MemoryError> for ApiError {
    fn from(error: MemoryError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<WorldError> for ApiError {
    fn from(error: WorldError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

/// Gives axum's own error responses, such as for a wrong query, the same JSON form as ours.
pub(super) async fn as_json(request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    let status = response.status();
    if !status.is_client_error() || is_json(&response) {
        return response;
    }
    match to_bytes(response.into_body(), usize::MAX).await {
        Ok(text) if !text.is_empty() => ApiError::new(status, String::from_utf8_lossy(&text)),
        _ => ApiError::new(status, status),
    }
    .into_response()
}

/// Masks secrets in every JSON answer. The journal keeps what people wrote, and someone may have pasted a key into a
/// chat.
pub(super) async fn without_secrets(
    State(shared): AppState,
    request: Request,
    next: Next,
) -> Response {
    let response = next.run(request).await;
    edit_json(response, |body| mask(body, &shared.config().masker)).await
}

/// Applies `edit` to the body of `response`, if that is JSON.
pub(super) async fn edit_json(response: Response, edit: impl FnOnce(&mut Value)) -> Response {
    if !is_json(&response) {
        return response;
    }
    let status = response.status();
    let body = to_bytes(response.into_body(), usize::MAX).await;
    let Some(mut value) = body.ok().and_then(|json| serde_json::from_slice(&json).ok()) else {
        return ApiError::internal("the answer could not be written").into_response();
    };
    edit(&mut value);
    (status, Json(value)).into_response()
}

fn mask(value: &mut Value, masker: &Masker) {
    match value {
        Value::String(text) => *text = masker.mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, masker)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask(field, masker)),
        _ => {}
    }
}

fn is_json(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json")
}
