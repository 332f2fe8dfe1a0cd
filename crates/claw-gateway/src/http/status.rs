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

use super::{Answer, App, Refusal, access::is_let_in};
use crate::{lock, state::Shared};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct After {
    #[serde(default)]
    after: u64,
}

pub(super) async fn health(State(shared): App, headers: HeaderMap) -> impl IntoResponse {
    let health = shared.health();
    let status = word(&shared, &health);
    let mut body = if is_let_in(&shared, &headers) { details(&shared, &health) } else { json!({}) };
    body["status"] = status.into();
    (if status == "ok" { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(body))
}

/// A failed reload is no reason for a 503: a supervisor would restart the gateway into the broken config. Nor is an
/// MCP server that is down, which is being restarted already, or a part of memory, without which messages are answered.
pub(super) fn word(shared: &Shared, health: &Health) -> &'static str {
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

pub(super) async fn metrics(State(shared): App) -> Result<impl IntoResponse, Refusal> {
    let config_current = lock(&shared.live).reload_error.is_none();
    let text = shared.metrics.render(&shared.health(), config_current).map_err(Refusal::broken)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

pub(super) async fn log(State(shared): App, Query(After { after }): Query<After>) -> Answer {
    let unknown = || Refusal::new(StatusCode::NOT_FOUND, "this program keeps a log of its own");
    let (lines, next) = shared.wiring.log.as_ref().ok_or_else(unknown)?.lines_after(after);
    Ok(Json(json!({ "lines": lines, "next": next })))
}
