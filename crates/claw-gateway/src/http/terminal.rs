//! The routes of the terminal's and the console's chats.

use std::sync::Arc;

use axum::{
    Extension, Json,
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};

use super::{ApiError, AppState, access::is_authorized};
use crate::terminal::{Accepted, Channel, ChannelError, Say};

pub(super) async fn follow(
    State(shared): AppState,
    Extension(channel): Extension<Arc<Channel>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    let terminal = channel.open()?;
    let lines = futures::stream::unfold(
        (terminal, shared, headers),
        async |(mut terminal, shared, headers)| {
            // A stream must not outlive the token that opened it.
            let update = terminal.next().await.filter(|_| is_authorized(&shared, &headers))?;
            let line = serde_json::to_string(&update).map(|json| json + "\n");
            Some((line, (terminal, shared, headers)))
        },
    );
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)))
}

pub(super) async fn say(
    State(shared): AppState,
    Extension(channel): Extension<Arc<Channel>>,
    Path(terminal): Path<u64>,
    Json(say): Json<Say>,
) -> Result<(StatusCode, Json<Accepted>), ApiError> {
    if shared.stopping.is_cancelled() {
        return Err(ChannelError::Stopped.into());
    }
    if say.text.trim().is_empty() {
        return Err(ApiError::new(StatusCode::BAD_REQUEST, "the message is empty"));
    }
    let agents: Vec<_> = shared.config().agents.iter().map(|agent| agent.id.clone()).collect();
    if let Some(agent) = say.agent.as_ref().filter(|agent| !agents.contains(agent)) {
        let known = agents.iter().map(|id| id.as_str()).collect::<Vec<_>>().join(", ");
        let message = format!("there is no agent `{agent}`; the config has: {known}");
        return Err(ApiError::new(StatusCode::BAD_REQUEST, message));
    }
    Ok((StatusCode::ACCEPTED, Json(channel.say(terminal, say).await?)))
}

pub(super) async fn receipt(
    Extension(channel): Extension<Arc<Channel>>,
    Path((terminal, message)): Path<(u64, String)>,
) -> Result<StatusCode, ApiError> {
    channel.confirm(terminal, &message.into())?;
    Ok(StatusCode::NO_CONTENT)
}

impl From<ChannelError> for ApiError {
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
