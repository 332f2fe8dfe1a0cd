//! The route that lists tokens and cost.

use axum::{
    Json,
    extract::{Query, State},
};
use claw_agent::usage;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{ApiResult, AppState};

const MAX_DAYS: u16 = 366;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Period {
    days: Option<u16>,
}

pub(super) async fn list(
    State(shared): AppState,
    Query(Period { days }): Query<Period>,
) -> ApiResult {
    let rows =
        usage::recent(&*shared.store, days.unwrap_or(30).min(MAX_DAYS), Timestamp::now()).await?;
    Ok(Json(json!({ "usage": rows })))
}
