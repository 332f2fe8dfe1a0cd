//! What chats and people are called.

use axum::{Json, extract::State, http::StatusCode};
use claw_protocol::{Address, UserId};
use futures::{StreamExt as _, TryStreamExt as _, stream};
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState};

/// The most names in one request, and how many of them a platform is asked for at once.
const MAX_NAMES: usize = 50;
const AT_ONCE: usize = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    names: Vec<Named>,
}

/// A person in a chat, or the chat itself.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    chat: Address,
    user: Option<UserId>,
}

pub(super) async fn look_up(State(shared): AppState, Json(wanted): Json<Wanted>) -> ApiResult {
    if wanted.names.len() > MAX_NAMES {
        let message = format!("ask for at most {MAX_NAMES} names at once");
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    let engine = &shared.engine.handle();
    let names = stream::iter(wanted.names)
        .map(|Named { chat, user }| async move { engine.name(&chat, user).await })
        .buffered(AT_ONCE);
    Ok(Json(json!({ "names": names.try_collect::<Vec<_>>().await? })))
}
