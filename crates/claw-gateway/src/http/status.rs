//! Health, metrics and the log.

use axum::{
    Json,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use claw_agent::Health;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, ApiResult, AppState, access::is_authorized};
use crate::{lock, state::Shared};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct After {
    #[serde(default)]
    after: u64,
}

pub(super) async fn health(State(shared): AppState, headers: HeaderMap) -> impl IntoResponse {
    let health = shared.health();
    let status = summary(&shared, &health);
    let mut body =
        if is_authorized(&shared, &headers) { details(&shared, &health) } else { json!({}) };
    body["status"] = status.into();
    (if status == "ok" { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(body))
}

/// Returns `ok`, `degraded` or `stopping`.
///
/// Three faults leave it `ok`. After a failed reload, a supervisor would restart the gateway into the broken config.
/// An MCP server that is down is being restarted already. And messages are answered even if a part of memory fails.
pub(super) fn summary(shared: &Shared, health: &Health) -> &'static str {
    match health.is_good() {
        _ if shared.stopping.is_cancelled() => "stopping",
        true => "ok",
        false => "degraded",
    }
}

pub(super) fn details(shared: &Shared, health: &Health) -> Value {
    let mut body = json!(health);
    body["reload_error"] = json!(lock(&shared.live).reload_error);
    body["mcp_servers"] = lock(&shared.servers).health();
    body["version"] = env!("CARGO_PKG_VERSION").into();
    body
}

pub(super) async fn metrics(State(shared): AppState) -> Result<impl IntoResponse, ApiError> {
    let config_current = lock(&shared.live).reload_error.is_none();
    let text =
        shared.metrics.render(&shared.health(), config_current).map_err(ApiError::internal)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

pub(super) async fn log(
    State(shared): AppState,
    Query(After { after }): Query<After>,
) -> ApiResult {
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, "this program keeps a log of its own");
    let (lines, next) = shared.wiring.log.as_ref().ok_or_else(unknown)?.lines_after(after);
    Ok(Json(json!({ "lines": lines, "next": next })))
}
