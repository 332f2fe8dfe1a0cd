//! One session with a server, from the handshake to its end.

use std::{error::Error, future::pending, sync::Arc, time::Duration};

use claw_transport::{
    TransportError,
    http::{Http, HttpOptions, Method, parse_url},
    reqwest,
};
use rmcp::{
    ClientHandler, Peer, RoleClient,
    model::{
        ClientConfig, ClientRequest, Implementation, ListToolsRequest, PaginatedRequestParams,
        ProtocolVersion, ServerResult, SubscriptionFilter, Tool,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt as _, NotificationContext,
        RunningService,
    },
    transport::{
        IntoTransport, StreamableHttpClientTransport,
        async_rw::AsyncRwTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use tokio::sync::Notify;

use super::{ServerSettings, process::Process};

/// The largest message that is read from a server. A larger answer fails its call.
pub(super) const MAX_MESSAGE_BYTES: usize = 8 * 1024 * 1024;
/// The most tools that are taken from one server.
pub(super) const MAX_TOOLS: usize = 100;
/// The most of a server's words that a reason repeats.
const MAX_REASON_CHARS: usize = 500;
/// The least time between two subscriptions to changes.
const RESUBSCRIBE: Duration = Duration::from_secs(5);

pub(super) type Session = RunningService<RoleClient, Handler>;

/// Offers a server nothing: no roots, no sampling, no questions to the user.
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
    if let Some(program) = &settings.command {
        let (started, output, input) = Process::spawn(server, program, settings)
            .map_err(|error| format!("cannot run `{program}`: {error}"))?;
        *process = Some(started);
        let transport =
            AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
        return shake_hands(handler, transport, settings).await;
    }
    let url = settings.url.as_ref().map_or("", |url| url.expose());
    let client = || -> Result<_, TransportError> {
        Ok(Http::new(HttpOptions::default())?.request(Method::POST, url)?.build_split().0)
    };
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(settings.parsed_headers().flatten().collect())
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    let client = client().map_err(|error| error.to_string())?;
    shake_hands(handler, StreamableHttpClientTransport::with_client(client, config), settings).await
}

/// Returns the server's tools. More than [`MAX_TOOLS`] of them mean that there may be yet more.
pub(super) async fn list(
    peer: &Peer<RoleClient>,
    settings: &ServerSettings,
) -> Result<Vec<Tool>, String> {
    let (mut tools, mut cursor) = (Vec::new(), None);
    for _ in 0..=MAX_TOOLS {
        // `Peer::list_tools` may answer from a cache, and would hide that the server is gone.
        let page = PaginatedRequestParams::default().with_cursor(cursor);
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(page));
        let page = match peer.send_request(request).await {
            Ok(ServerResult::ListToolsResult(page)) => page,
            Ok(_) => return Err("its list of tools is malformed".into()),
            Err(error) => {
                return Err(format!("cannot list its tools: {}", reason(&error, settings)));
            }
        };
        tools.extend(page.tools);
        cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        if cursor.is_none() || tools.len() > MAX_TOOLS {
            return Ok(tools);
        }
    }
    Err("its list of tools has no end".into())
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

async fn shake_hands<E: Error + Send + Sync + 'static, A>(
    handler: Handler,
    transport: impl IntoTransport<RoleClient, E, A>,
    settings: &ServerSettings,
) -> Result<Session, String> {
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let session = handler.serve_with_lifecycle(transport, lifecycle).await;
    session.map_err(|error| format!("the handshake failed: {}", reason(cause(&error), settings)))
}

/// The SDK keeps the HTTP client's error, which knows why a connection failed, out of the chain.
fn source<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => Some(error),
        _ => error.source(),
    }
}

/// The SDK does not give these as the error's `source`.
fn cause(error: &ClientInitializeError) -> &(dyn Error + 'static) {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => cause(fallback),
        ClientInitializeError::TransportError { error, .. } => error,
        _ => error,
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
