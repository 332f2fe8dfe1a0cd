//! The routes that only look.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use claw_store::Explanation;
use serde_json::json;

use super::{Refusal, has_token};
use crate::{gateway::Shared, lock};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A failed reload is no reason for a 503: a supervisor would restart the gateway into the broken config. Nor is an
/// MCP server that is down, which is being restarted already, or a part of memory, without which messages are answered.
pub(super) async fn health(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let health = shared.health();
    let (code, status) = if shared.stopping.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping")
    } else if health.is_good() {
        (StatusCode::OK, "ok")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "degraded")
    };
    let mut body = json!({});
    if has_token(&shared, &headers) {
        body = json!(health);
        body["reload_error"] = json!(lock(&shared.live).reload_error);
        body["mcp_servers"] = lock(&shared.servers).health();
        body["version"] = env!("CARGO_PKG_VERSION").into();
    }
    body["status"] = status.into();
    (code, Json(body))
}

pub(super) async fn metrics(
    State(shared): State<Arc<Shared>>,
) -> Result<impl IntoResponse, Refusal> {
    let config_current = lock(&shared.live).reload_error.is_none();
    match shared.metrics.render(&shared.health(), config_current) {
        Ok(text) => Ok(([(CONTENT_TYPE, OPEN_METRICS)], text)),
        Err(error) => Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error)),
    }
}

pub(super) async fn why(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<String>,
) -> Result<Json<Vec<Explanation>>, Refusal> {
    let records = claw_store::explain(&*shared.store, &id).await?;
    if records.is_empty() {
        return Err(Refusal::new(StatusCode::NOT_FOUND, "no message or request has this id"));
    }
    Ok(Json(records))
}
