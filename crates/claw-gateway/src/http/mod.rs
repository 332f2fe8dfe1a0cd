//! What `gateway.listen` serves.

mod refusal;
mod status;
mod terminal;

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, StatusCode, header::WWW_AUTHENTICATE},
    middleware::{self, Next},
    response::{IntoResponse as _, Response},
    routing::{get, post},
    serve::ListenerExt as _,
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::refusal::Refusal;
use crate::{gateway::Shared, lock, terminal::MAX_REQUEST_BYTES, token};

pub(crate) async fn serve(listener: TcpListener, shared: Arc<Shared>, close: CancellationToken) {
    let router = Router::new()
        .route("/metrics", get(status::metrics))
        .route("/api/why/{id}", get(status::why))
        .route("/api/terminal", get(terminal::follow))
        .route("/api/terminal/{terminal}/messages", post(terminal::say))
        .route("/api/terminal/{terminal}/receipts/{message}", post(terminal::receipt))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route"))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(Arc::clone(&shared), require_token))
        // Only what comes after the layer is open to all.
        .route("/healthz", get(status::health))
        .with_state(shared);
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let server = axum::serve(listener, router).with_graceful_shutdown(close.cancelled_owned());
    if let Err(error) = server.await {
        tracing::error!(%error, "the HTTP API has stopped");
    }
}

async fn require_token(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    if has_token(&shared, request.headers()) {
        return next.run(request).await;
    }
    let hint =
        "send `Authorization: Bearer TOKEN`; the token is in gateway.json in the data folder";
    ([(WWW_AUTHENTICATE, "Bearer")], Refusal::new(StatusCode::UNAUTHORIZED, hint)).into_response()
}

fn has_token(shared: &Shared, headers: &HeaderMap) -> bool {
    token::is_presented(&lock(&shared.live).token, headers)
}
