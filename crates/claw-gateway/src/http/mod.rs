//! What `gateway.listen` serves. `docs/reference/api.md` describes each route.

mod access;
mod changes;
mod config;
mod connections;
mod error;
mod files;
mod jobs;
mod language;
mod memory;
mod messages;
mod names;
mod overview;
mod pages;
mod replay;
mod retry;
mod scans;
mod search;
mod sessions;
mod setup;
mod status;
mod submit;
mod takeover;
mod terminal;
mod usage;
mod waiting;
mod worlds;

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware::{from_fn, from_fn_with_state},
    routing::{delete, get, post},
};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::error::ApiError;
use crate::{
    state::Shared,
    terminal::{Channel, MAX_REQUEST_BYTES},
};

/// The most items in one answer.
const PAGE_SIZE: u32 = 200;

type AppState = State<Arc<Shared>>;
type ApiResult = Result<Json<Value>, ApiError>;

pub(crate) async fn serve(listener: TcpListener, shared: Arc<Shared>, close: CancellationToken) {
    // A layer guards only the routes above it.
    let router = Router::new()
        .route("/", get(pages::index))
        .route("/console/{*name}", get(pages::file))
        .route("/metrics", get(status::metrics))
        .nest("/api", api(&shared).layer(from_fn(error::as_json)))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route"))
        .layer(from_fn_with_state(Arc::clone(&shared), access::require_token))
        .route("/", post(access::log_in))
        .route("/login", get(access::follow_link).post(access::log_in))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(from_fn_with_state(Arc::clone(&shared), access::require_same_site))
        .route("/healthz", get(status::health))
        // A webhook has a token of its own, which no browser sends by itself.
        .route(
            "/webhooks/{name}",
            post(submit::webhook).layer(DefaultBodyLimit::max(submit::MAX_BODY_BYTES)),
        )
        .with_state(shared);
    connections::serve(listener, router, close).await;
}

fn api(shared: &Arc<Shared>) -> Router<Arc<Shared>> {
    Router::new()
        .route("/overview", get(overview::show))
        .route("/messages", get(search::list))
        .route("/messages/{id}/resend", post(messages::resend))
        .route("/messages/{id}/around", get(search::around))
        .route("/messages/{id}/retry", post(retry::one))
        .route("/messages/{id}/requests", get(replay::requests))
        .route("/messages/{id}/replay", get(replay::estimate).post(replay::run))
        .route("/retry", post(retry::since))
        .route("/drafts", get(takeover::drafts))
        .route("/drafts/{id}", post(takeover::decide))
        .route("/pauses", get(takeover::pauses))
        .route("/pauses/pause", post(takeover::pause))
        .route("/pauses/resume", post(takeover::resume))
        .route("/send", post(submit::send))
        .route("/why/{id}", get(messages::why))
        .route("/questions", get(waiting::questions))
        .route("/questions/{id}/answer", post(waiting::answer))
        .route("/pairings", get(waiting::pairings))
        .route("/pairings/approve", post(waiting::approve))
        .route("/pairings/revoke", post(waiting::revoke))
        .route("/pairings/unblock", post(waiting::unblock))
        .route("/names", post(names::look_up))
        .route("/setup", get(setup::choices))
        .route("/setup/admin-codes/{account}", get(setup::admin_code).post(setup::issue_admin_code))
        .route("/setup/logins", post(scans::start))
        .route("/setup/logins/{id}", post(scans::advance))
        .route("/usage", get(usage::list))
        .route("/sessions", get(sessions::list))
        .route("/sessions/{key}", get(sessions::show))
        .route("/agents/{agent}/scopes", get(memory::scopes))
        .route("/agents/{agent}/memory", get(memory::search))
        .route("/agents/{agent}/memory/{number}", post(memory::amend))
        .route("/agents/{agent}/files/{name}", get(files::read).put(files::write))
        .route("/worlds", get(worlds::list))
        .route("/worlds/{agent}/diary", get(worlds::diary))
        .route("/worlds/{agent}/pause", post(worlds::pause))
        .route("/worlds/{agent}/resume", post(worlds::resume))
        .route("/worlds/{agent}/unpause", post(worlds::unpause))
        .route("/jobs", get(jobs::list).post(jobs::add))
        .route("/jobs/{id}", delete(jobs::remove).patch(jobs::edit))
        .route("/log", get(status::log))
        .route("/changes", get(changes::list))
        .route("/logout", post(access::log_out))
        .layer(from_fn_with_state(Arc::clone(shared), error::without_secrets))
        // These hide secrets in ways of their own.
        .route("/config", get(config::read).put(config::write))
        .route("/config/schema", get(config::schema))
        .route("/config/check", post(config::check))
        .route("/setup/models", post(setup::list_models))
        .route("/setup/models/try", post(setup::try_model))
        .nest("/terminal", chat(&shared.terminal))
        .nest("/console", chat(&shared.console))
        .layer(from_fn_with_state(Arc::clone(shared), language::translate))
}

fn chat(channel: &Arc<Channel>) -> Router<Arc<Shared>> {
    Router::new()
        .route("/", get(terminal::follow))
        .route("/{terminal}/messages", post(terminal::say))
        .route("/{terminal}/files", post(terminal::upload))
        .route("/files/{file}", get(terminal::download))
        .route("/{terminal}/receipts/{message}", post(terminal::receipt))
        .layer(Extension(Arc::clone(channel)))
}
