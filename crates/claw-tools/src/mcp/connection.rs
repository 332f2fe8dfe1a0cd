//! One session with a server, from the handshake to its end.

use std::{collections::HashMap, error::Error, future::pending, sync::Arc, time::Duration};

use claw_transport::{
    TransportError,
    http::{Http, HttpOptions, Method, parse_url},
    reqwest,
};
use rmcp::{
    ClientHandler, Peer, RoleClient,
    model::{ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter},
    service::{NotificationContext, RunningService},
    transport::{
        StreamableHttpClientTransport,
        async_rw::AsyncRwTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use tokio::sync::Notify;

use super::{ServerSettings, handshake, sse::SseTransport};
use crate::process::{EXIT_GRACE, Process, Program};

/// The largest message that is read from a server. A larger answer fails its call.
pub(super) const MAX_MESSAGE_BYTES: usize = 8 * 1024 * 1024;
/// The most of a server's words that a reason repeats.
const MAX_REASON_CHARS: usize = 500;
/// The least time between two subscriptions to changes.
const RESUBSCRIBE: Duration = Duration::from_secs(5);

pub(super) type Session = RunningService<RoleClient, Handler>;

/// Offers a server nothing: no roots, no sampling, no questions to the user.
#[derive(Clone)]
pub(super) struct Handler {
    changed: Arc<Notify>,
}

/// Shakes hands. A program that it started is left in `process`, whatever the result.
pub(super) async fn open(
    server: &str,
    settings: &ServerSettings,
    changed: &Arc<Notify>,
    process: &mut Option<Process>,
) -> Result<Session, String> {
    settings.check().map_err(|error| error.message)?;
    let handler = Handler { changed: Arc::clone(changed) };
    match &settings.command {
        Some(command) => open_program(server, command, settings, handler, process).await,
        None => open_url(server, settings, handler).await,
    }
}

async fn open_program(
    server: &str,
    command: &str,
    settings: &ServerSettings,
    handler: Handler,
    process: &mut Option<Process>,
) -> Result<Session, String> {
    let program =
        Program { command, args: &settings.args, env: &settings.env, cwd: settings.cwd.as_deref() };
    let spawn = |process: &mut Option<Process>| -> Result<_, String> {
        let server = server.to_owned();
        let log = move |text: &str| tracing::info!(server, %text, "an MCP server says");
        let (started, output, input) = Process::spawn(&program, log)
            .map_err(|error| format!("cannot run `{command}`: {error}"))?;
        *process = Some(started);
        Ok(AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES))
    };
    let mut session = handshake::newest(handler.clone(), spawn(process)?).await;
    if session.as_ref().is_err_and(|error| handshake::may_be_older(error)) {
        if let Some(first) = process.take() {
            first.end(EXIT_GRACE).await;
        }
        session = handshake::legacy(handler, spawn(process)?).await;
    }
    session.map_err(|error| failed(&error, settings))
}

/// Tries streamable HTTP, and then HTTP+SSE, as the protocol's rules for backward compatibility say.
async fn open_url(
    server: &str,
    settings: &ServerSettings,
    handler: Handler,
) -> Result<Session, String> {
    let url = settings.url.as_ref().map_or("", |url| url.expose());
    let client = || -> Result<_, TransportError> {
        Ok(Http::new(HttpOptions::default())?.request(Method::POST, url)?.build_split().0)
    };
    let client = client().map_err(|error| error.to_string())?;
    let headers: HashMap<_, _> = settings.parsed_headers().flatten().collect();
    let streamable = || {
        let config = StreamableHttpClientTransportConfig::with_uri(url)
            .custom_headers(headers.clone())
            .max_sse_event_size(MAX_MESSAGE_BYTES)
            .max_json_response_size(MAX_MESSAGE_BYTES);
        StreamableHttpClientTransport::with_client(client.clone(), config)
    };
    let error = match handshake::newest(handler.clone(), streamable()).await {
        Ok(session) => return Ok(session),
        Err(error) => error,
    };
    if error.is_authorization_required() || is_unreachable(handshake::cause(&error)) {
        return Err(failed(&error, settings));
    }
    let session = match SseTransport::open(server, client.clone(), url, headers.clone()).await? {
        Some(transport) => handshake::legacy(handler, transport).await,
        None if handshake::may_be_older(&error) => handshake::legacy(handler, streamable()).await,
        None => Err(error),
    };
    session.map_err(|error| failed(&error, settings))
}

/// Subscribes to changes of the tools, which the newest protocol tells only on request. It never returns.
pub(super) async fn subscribe(peer: &Peer<RoleClient>, changed: &Notify) -> String {
    let must_ask = peer.peer_info().is_some_and(|info| {
        info.protocol_version == ProtocolVersion::V_2026_07_28
            && info
                .capabilities
                .tools
                .as_ref()
                .is_some_and(|tools| tools.list_changed == Some(true))
    });
    if !must_ask {
        return pending().await;
    }
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    loop {
        if let Ok(mut changes) = peer.listen(filter.clone()).await {
            // The list may have changed while nobody listened.
            changed.notify_one();
            while let Ok(Some(_)) = changes.next().await {
                changed.notify_one();
            }
        }
        tokio::time::sleep(RESUBSCRIBE).await;
    }
}

/// Returns the root cause of `error`, short and without the URL, which may hold a key.
pub(super) fn reason(error: &(dyn Error + 'static), settings: &ServerSettings) -> String {
    let root = std::iter::successors(Some(error), |&error| source(error)).last();
    let mut text = root.unwrap_or(error).to_string();
    if let Some(url) = settings.url.as_ref().and_then(|url| parse_url(url.expose()).ok()) {
        text = text.replace(url.as_str(), &url.origin().ascii_serialization());
    }
    text.chars().take(MAX_REASON_CHARS).collect()
}

fn failed(error: &handshake::Failure, settings: &ServerSettings) -> String {
    format!("the handshake failed: {}", reason(handshake::cause(error), settings))
}

fn is_unreachable(error: &(dyn Error + 'static)) -> bool {
    let mut chain = std::iter::successors(Some(error), |&error| source(error));
    chain.any(|error| error.downcast_ref().is_some_and(reqwest::Error::is_connect))
}

/// The SDK keeps the HTTP client's error, which knows why a connection failed, out of the chain.
fn source<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => Some(error),
        _ => error.source(),
    }
}

impl ClientHandler for Handler {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("claw", env!("CARGO_PKG_VERSION"));
        info
    }
}
