//! The routes by which a person steps in: drafts that wait for review, and paused chats.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use claw_agent::{
    drafts::{self, Decision, DraftError},
    pauses,
};
use claw_protocol::Address;
use claw_store::Id;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, changes::Caller, messages};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Review {
    action: Action,
    text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Send,
    Drop,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Chat {
    address: Address,
}

impl From<DraftError> for ApiError {
    fn from(error: DraftError) -> Self {
        match error {
            DraftError::Store(error) => error.into(),
            DraftError::NotWaiting(_) => Self::conflict(error),
            _ => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
        }
    }
}

pub(super) async fn drafts(State(shared): AppState) -> ApiResult {
    Ok(Json(json!({ "drafts": drafts::list(&*shared.store, Timestamp::now()).await? })))
}

pub(super) async fn decide(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<Id>,
    Json(review): Json<Review>,
) -> ApiResult {
    let (action, decision) = match (review.action, review.text) {
        (Action::Send, None) => ("send_draft", Decision::Send),
        (Action::Send, Some(text)) => ("send_draft", Decision::Edit(text)),
        (Action::Drop, None) => ("drop_draft", Decision::Drop),
        (Action::Drop, Some(_)) => {
            return Err(ApiError::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "`text` goes only with `send`",
            ));
        }
    };
    messages::record(&shared, id).await?;
    drafts::decide(&*shared.store, id, decision, caller.name(), Timestamp::now()).await?;
    caller.record(action, id).await;
    shared.engine.scan().await?;
    Ok(Json(json!({})))
}

pub(super) async fn pauses(State(shared): AppState) -> ApiResult {
    Ok(Json(json!({ "pauses": pauses::list(&*shared.store).await? })))
}

pub(super) async fn pause(
    State(shared): AppState,
    caller: Caller,
    Json(Chat { address }): Json<Chat>,
) -> ApiResult {
    if !shared.config().accounts.iter().any(|account| *account.settings.id() == address.account) {
        return Err(ApiError::not_found("enabled account", address.account));
    }
    pauses::pause(&*shared.store, &address, caller.name(), Timestamp::now()).await?;
    caller.record("pause_chat", address).await;
    shared.engine.scan().await?;
    Ok(Json(json!({})))
}

pub(super) async fn resume(
    State(shared): AppState,
    caller: Caller,
    Json(Chat { address }): Json<Chat>,
) -> ApiResult {
    if !pauses::resume(&*shared.store, &address).await? {
        return Err(ApiError::not_found("paused chat", address));
    }
    caller.record("resume_chat", address).await;
    shared.engine.scan().await?;
    Ok(Json(json!({})))
}
