//! Why a server is down.

use std::{error::Error, io, iter};

use claw_transport::{TransportError, http::parse_url, reqwest};
use rmcp::{ServiceError, transport::streamable_http_client::StreamableHttpError};

use super::{InvalidSetting, ServerSettings, handshake::HandshakeError};

/// The most of a server's own words that a reason repeats.
const MAX_REASON_CHARS: usize = 500;

/// Why a session could not be opened, or has ended.
///
/// The text is safe to show once it is masked. The SDK's errors among the sources are not, because they may quote the
/// server's URL. The variants that hold one also have a `reason` made by [`root_cause`].
#[derive(Debug, thiserror::Error)]
pub(super) enum SessionError {
    #[error(transparent)]
    Settings(#[from] InvalidSetting),
    #[error("cannot run `{command}`: {source}")]
    Spawn { command: String, source: io::Error },
    #[error(transparent)]
    Http(#[from] TransportError),
    #[error("its event stream names an endpoint on another scheme, host or port than its `url`")]
    ForeignEndpoint,
    #[error("the handshake failed: {reason}")]
    Handshake { reason: String, source: HandshakeError },
    #[error("cannot list its tools: {reason}")]
    Listing { reason: String, source: Box<ServiceError> },
    #[error("its list of tools is malformed")]
    MalformedList,
    #[error("its list of tools has no end")]
    EndlessList,
    #[error("it did not answer within {seconds} s")]
    TimedOut { seconds: u64 },
    #[error("it closed the connection")]
    Closed,
    #[error("it ended")]
    Exited,
}

/// Returns the root cause of `error`, shortened. The server's URL may hold a key, so only its origin is kept.
pub(super) fn root_cause(error: &(dyn Error + 'static), settings: &ServerSettings) -> String {
    let mut text = causes(error).last().unwrap_or(error).to_string();
    if let Some(url) = settings.url.as_ref().and_then(|url| parse_url(url.expose()).ok()) {
        text = text.replace(url.as_str(), &url.origin().ascii_serialization());
    }
    text.chars().take(MAX_REASON_CHARS).collect()
}

/// Returns whether `error` came from failing to connect at all.
pub(super) fn is_unreachable(error: &(dyn Error + 'static)) -> bool {
    causes(error).any(|cause| cause.downcast_ref().is_some_and(reqwest::Error::is_connect))
}

/// Returns `error` and then each of its causes.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| {
        // The HTTP client's error says why a connection failed, but the SDK does not give it as a `source`.
        match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(error)) => Some(error),
            _ => error.source(),
        }
    })
}
