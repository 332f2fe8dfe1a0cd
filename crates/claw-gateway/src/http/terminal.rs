//! The routes of the terminal's and the console's chats.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    body::{Body, HttpBody as _},
    extract::{Path, Query, State},
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    },
    response::IntoResponse,
};
use futures::StreamExt as _;
use serde::Deserialize;
use tokio::time::timeout;

use super::{ApiError, AppState, access::is_authorized};
use crate::terminal::{Accepted, Channel, ChannelError, MAX_FILE_BYTES, Say, Uploaded};

/// How long a client has to send a file.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// The most bytes in the name of an upload.
const MAX_NAME_BYTES: usize = 255;
/// The bytes in the key of a message.
const KEY_BYTES: RangeInclusive<usize> = 16..=64;

#[derive(Deserialize)]
pub(super) struct UploadQuery {
    name: String,
}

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
    if say.text.trim().is_empty() && say.files.is_empty() {
        return Err(ApiError::new(StatusCode::BAD_REQUEST, "the message is empty"));
    }
    // It becomes part of the names of the message's files.
    let is_key = |key: &String| {
        KEY_BYTES.contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    if !say.key.as_ref().is_none_or(is_key) {
        return Err(ApiError::new(
            StatusCode::BAD_REQUEST,
            format!("a key has {KEY_BYTES:?} ASCII letters and digits"),
        ));
    }
    let agents: Vec<_> = shared.config().agents.iter().map(|agent| agent.id.clone()).collect();
    if let Some(agent) = say.agent.as_ref().filter(|agent| !agents.contains(agent)) {
        let known = agents.iter().map(|id| id.as_str()).collect::<Vec<_>>().join(", ");
        let message = format!("there is no agent `{agent}`; the config has: {known}");
        return Err(ApiError::new(StatusCode::BAD_REQUEST, message));
    }
    Ok((StatusCode::ACCEPTED, Json(channel.say(terminal, say).await?)))
}

pub(super) async fn upload(
    Extension(channel): Extension<Arc<Channel>>,
    Path(terminal): Path<u64>,
    Query(UploadQuery { name }): Query<UploadQuery>,
    body: Body,
) -> Result<(StatusCode, Json<Uploaded>), ApiError> {
    let announced_size = body.size_hint().lower();
    let admitted =
        check_name(&name).and_then(|()| Ok(channel.begin_upload(terminal, announced_size)?));
    let _permit = match admitted {
        Ok(permit) => permit,
        Err(refusal) => {
            tokio::spawn(discard(body));
            return Err(refusal);
        }
    };
    let too_slow = |_| {
        let message = format!("the file did not arrive within {} s", UPLOAD_TIMEOUT.as_secs());
        ApiError::new(StatusCode::REQUEST_TIMEOUT, message)
    };
    let bytes = timeout(UPLOAD_TIMEOUT, read_file(body)).await.map_err(too_slow)??;
    Ok((StatusCode::CREATED, Json(channel.upload(terminal, name, bytes).await?)))
}

/// Serves a file that the agent has sent. A model may have written it, so a browser must save it and never run it.
pub(super) async fn download(
    Extension(channel): Extension<Arc<Channel>>,
    Path(file): Path<String>,
) -> Result<impl IntoResponse, ApiError> {
    let headers = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, "attachment"),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
    ];
    Ok((headers, channel.sent_file(file).await?))
}

pub(super) async fn receipt(
    Extension(channel): Extension<Arc<Channel>>,
    Path((terminal, message)): Path<(u64, String)>,
) -> Result<StatusCode, ApiError> {
    channel.confirm(terminal, &message.into())?;
    Ok(StatusCode::NO_CONTENT)
}

fn check_name(name: &str) -> Result<(), ApiError> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control) {
        return Ok(());
    }
    let message =
        format!("a file's name must have 1 to {MAX_NAME_BYTES} bytes, and no control characters");
    Err(ApiError::new(StatusCode::BAD_REQUEST, message))
}

/// Reads an upload, which need not have announced its size.
async fn read_file(body: Body) -> Result<Vec<u8>, ApiError> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| {
            ApiError::new(StatusCode::BAD_REQUEST, format!("the upload broke off: {error}"))
        })?;
        if bytes.len() + chunk.len() > MAX_FILE_BYTES {
            tokio::spawn(discard(Body::from_stream(chunks)));
            return Err(ChannelError::FileTooLarge.into());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// Reads the rest of a refused upload. A client that is cut off while it sends sees a broken connection, and never the
/// reason for the refusal.
async fn discard(body: Body) {
    let mut chunks = body.into_data_stream();
    _ = timeout(UPLOAD_TIMEOUT, async { while let Some(Ok(_)) = chunks.next().await {} }).await;
}

impl From<ChannelError> for ApiError {
    fn from(error: ChannelError) -> Self {
        let status = match error {
            ChannelError::NoTerminal | ChannelError::NoMessage | ChannelError::NoFile => {
                StatusCode::NOT_FOUND
            }
            ChannelError::NoUpload(_) => StatusCode::BAD_REQUEST,
            ChannelError::FileTooLarge | ChannelError::TooManyFiles => {
                StatusCode::PAYLOAD_TOO_LARGE
            }
            ChannelError::FolderFull => StatusCode::INSUFFICIENT_STORAGE,
            ChannelError::Disk(_) => StatusCode::INTERNAL_SERVER_ERROR,
            ChannelError::TooManyTerminals
            | ChannelError::TooManyMessages
            | ChannelError::TooManyUploads => StatusCode::TOO_MANY_REQUESTS,
            ChannelError::Stopped | ChannelError::Refused(_) | ChannelError::Store(_) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error)
    }
}
