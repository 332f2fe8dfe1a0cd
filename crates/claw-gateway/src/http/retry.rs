//! The routes that run failed messages again.

use axum::{
    Json,
    extract::{Path, State},
};
use claw_agent::RetryError;
use claw_protocol::AgentId;
use claw_store::{Id, Record};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, changes::Caller, messages};
use crate::state::Shared;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Period {
    since: Timestamp,
    agent: Option<AgentId>,
}

impl From<RetryError> for ApiError {
    fn from(error: RetryError) -> Self {
        match error {
            RetryError::Store(error) => error.into(),
            _ => Self::conflict(error),
        }
    }
}

pub(super) async fn one(State(shared): AppState, caller: Caller, Path(id): Path<Id>) -> ApiResult {
    let record = messages::record(&shared, id).await?;
    retry(&shared, caller, &[record], id.to_string()).await
}

pub(super) async fn since(
    State(shared): AppState,
    caller: Caller,
    Json(Period { since, agent }): Json<Period>,
) -> ApiResult {
    let records = claw_agent::retryable_since(&*shared.store, since, agent).await?;
    retry(&shared, caller, &records, format!("{} since {since}", records.len())).await
}

async fn retry(shared: &Shared, caller: Caller, records: &[Record], target: String) -> ApiResult {
    claw_agent::retry(&*shared.store, records, Timestamp::now()).await?;
    caller.record("retry", target).await;
    shared.engine.scan().await?;
    let ids: Vec<_> = records.iter().map(|record| record.job.id).collect();
    Ok(Json(json!({ "retried": ids })))
}
