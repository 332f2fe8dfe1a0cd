//! The terminal's routes.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::{Path, State, rejection::JsonRejection},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};

use super::{Refusal, has_token};
use crate::{
    gateway::Shared,
    lock,
    terminal::{Accepted, ChannelError, Say},
};

pub(super) async fn follow(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    let seat = shared.terminal.open()?;
    let lines =
        futures::stream::unfold((seat, shared, headers), async |(mut seat, shared, headers)| {
            // A stream must not outlive the token that opened it.
            let update = seat.next().await.filter(|_| has_token(&shared, &headers))?;
            let line = serde_json::to_string(&update).map(|json| json + "\n");
            Some((line, (seat, shared, headers)))
        });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)))
}

pub(super) async fn say(
    State(shared): State<Arc<Shared>>,
    Path(terminal): Path<u64>,
    body: Result<Json<Say>, JsonRejection>,
) -> Result<(StatusCode, Json<Accepted>), Refusal> {
    let Json(say) = body.map_err(|error| Refusal::new(error.status(), error.body_text()))?;
    if shared.stopping.is_cancelled() {
        return Err(ChannelError::Stopped.into());
    }
    if say.text.trim().is_empty() {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "the message is empty"));
    }
    let agents = lock(&shared.live).agents.clone();
    if let Some(agent) = say.agent.as_ref().filter(|agent| !agents.contains(agent)) {
        let known = agents.iter().map(|id| id.as_str()).collect::<Vec<_>>().join(", ");
        let message = format!("there is no agent `{agent}`; the config has: {known}");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
    }
    Ok((StatusCode::ACCEPTED, Json(shared.terminal.say(terminal, say).await?)))
}

pub(super) async fn receipt(
    State(shared): State<Arc<Shared>>,
    Path((terminal, message)): Path<(u64, String)>,
) -> Result<StatusCode, Refusal> {
    shared.terminal.confirm(terminal, &message.into())?;
    Ok(StatusCode::NO_CONTENT)
}

impl From<ChannelError> for Refusal {
    fn from(error: ChannelError) -> Self {
        let status = match error {
            ChannelError::NoTerminal | ChannelError::NoMessage => StatusCode::NOT_FOUND,
            ChannelError::TooManyTerminals | ChannelError::TooManyMessages => {
                StatusCode::TOO_MANY_REQUESTS
            }
            ChannelError::Stopped | ChannelError::Refused(_) | ChannelError::Store(_) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error)
    }
}
