//! The routes that show what a turn asked its model, and that ask it again.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use claw_agent::{
    replay::{Replay, ReplayError, Replayer},
    requests,
};
use claw_store::Id;
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, changes::Caller, messages};
use crate::state::{MAX_REPLAYS, Shared};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Choice {
    model: Option<String>,
}

impl From<ReplayError> for ApiError {
    fn from(error: ReplayError) -> Self {
        match error {
            ReplayError::Store(error) => error.into(),
            ReplayError::Model(_) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            ReplayError::Workspace(ref cause) => Self::internal(format!("{error}: {cause}")),
            _ => Self::conflict(error),
        }
    }
}

pub(super) async fn requests(State(shared): AppState, Path(id): Path<Id>) -> ApiResult {
    let record = messages::record(&shared, id).await?;
    Ok(Json(json!({ "requests": requests::read(&*shared.store, &record).await? })))
}

pub(super) async fn estimate(
    State(shared): AppState,
    Path(id): Path<Id>,
    Query(choice): Query<Choice>,
) -> ApiResult {
    let replay = prepare(&shared, id, choice).await?;
    Ok(Json(json!({ "model": replay.model(), "estimate": replay.estimate() })))
}

pub(super) async fn run(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<Id>,
    Json(choice): Json<Choice>,
) -> ApiResult {
    let busy = |_| {
        ApiError::new(
            StatusCode::TOO_MANY_REQUESTS,
            format!("{MAX_REPLAYS} replays are running already"),
        )
    };
    let _permit = shared.replays.try_acquire().map_err(busy)?;
    let replay = prepare(&shared, id, choice).await?;
    // A replay changes nothing, but it costs money.
    caller.record("replay", format!("{id} {}", replay.model())).await;
    Ok(Json(json!(replay.run().await)))
}

async fn prepare(shared: &Shared, id: Id, choice: Choice) -> Result<Replay, ApiError> {
    let record = messages::record(shared, id).await?;
    let config = shared.config();
    let replayer =
        Replayer::new(&*shared.store, &*config.providers, &config.agents, &config.masker);
    Ok(replayer.prepare(&record, choice.model.as_deref()).await?)
}
