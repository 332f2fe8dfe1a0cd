//! One session with a server, from the handshake to its end.

use std::{collections::HashMap, convert::Infallible, future::pending, sync::Arc, time::Duration};

use claw_transport::http::{Http, HttpOptions, Method};
use rmcp::{
    ClientHandler, Peer, RoleClient,
    model::{ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter},
    service::{NotificationContext, RunningService},
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::sync::Notify;

use super::{
    ServerSettings,
    error::{SessionError, is_unreachable, root_cause},
    handshake::{self, HandshakeError},
    sse::SseTransport,
};
use crate::process::{EXIT_GRACE, Process, Program};

/// The largest message that is read from a server. A larger answer fails its call.
pub(super) const MAX_MESSAGE_BYTES: usize = 8 * 1024 * 1024;
/// The least time between two subscriptions to changes.
const RESUBSCRIBE_DELAY: Duration = Duration::from_secs(5);

pub(super) type Session = RunningService<RoleClient, Handler>;

/// The client's side of a session. It offers a server no roots, no sampling and no questions to the user.
#[derive(Clone)]
pub(super) struct Handler {
    tools_changed: Arc<Notify>,
}

/// Opens a session. If this starts a program, it is left in `process` even on failure, for the caller to end.
pub(super) async fn open(
    server: &str,
    settings: &ServerSettings,
    tools_changed: &Arc<Notify>,
    process: &mut Option<Process>,
) -> Result<Session, SessionError> {
    settings.check()?;
    let handler = Handler { tools_changed: Arc::clone(tools_changed) };
    match &settings.command {
        Some(command) => open_program(server, command, settings, handler, process).await,
        None => open_url(server, settings, handler).await,
    }
}

/// Starts the program. If it seems not to know the newest handshake, it is started once more for the older one.
async fn open_program(
    server: &str,
    command: &str,
    settings: &ServerSettings,
    handler: Handler,
    process: &mut Option<Process>,
) -> Result<Session, SessionError> {
    let program =
        Program { command, args: &settings.args, env: &settings.env, cwd: settings.cwd.as_deref() };
    let spawn = |process: &mut Option<Process>| -> Result<_, SessionError> {
        let server = server.to_owned();
        let log = move |text: &str| tracing::info!(server, %text, "an MCP server says");
        let (started, output, input) = Process::spawn(&program, log)
            .map_err(|source| SessionError::Spawn { command: command.to_owned(), source })?;
        *process = Some(started);
        Ok(AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES))
    };
    let mut session = handshake::newest(handler.clone(), spawn(process)?).await;
    if session.as_ref().is_err_and(|error| handshake::may_be_legacy_server(error)) {
        if let Some(first) = process.take() {
            first.end(EXIT_GRACE).await;
        }
        session = handshake::legacy(handler, spawn(process)?).await;
    }
    session.map_err(|error| handshake_failed(error, settings))
}

/// Tries streamable HTTP, and then HTTP+SSE, as the protocol's rules for backward compatibility say.
async fn open_url(
    server: &str,
    settings: &ServerSettings,
    handler: Handler,
) -> Result<Session, SessionError> {
    let url = settings.url.as_ref().map_or("", |url| url.expose());
    let http = Http::new(HttpOptions::default())?;
    let (client, _) = http.request(Method::POST, url)?.build_split();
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
        return Err(handshake_failed(error, settings));
    }
    let session = match SseTransport::open(server, client.clone(), url, headers.clone()).await? {
        Some(transport) => handshake::legacy(handler, transport).await,
        None if handshake::may_be_legacy_server(&error) => {
            handshake::legacy(handler, streamable()).await
        }
        None => Err(error),
    };
    session.map_err(|error| handshake_failed(error, settings))
}

/// Keeps a subscription to changes of the tools open. In the newest protocol, a server reports them only on request.
pub(super) async fn subscribe(peer: &Peer<RoleClient>, tools_changed: &Notify) -> Infallible {
    let must_ask = peer.peer_info().is_some_and(|info| {
        let tools = info.capabilities.tools.as_ref();
        let reports_changes = tools.is_some_and(|tools| tools.list_changed == Some(true));
        info.protocol_version == ProtocolVersion::V_2026_07_28 && reports_changes
    });
    if !must_ask {
        return pending().await;
    }
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    loop {
        if let Ok(mut changes) = peer.listen(filter.clone()).await {
            // The list may have changed while nobody listened.
            tools_changed.notify_one();
            while let Ok(Some(_)) = changes.next().await {
                tools_changed.notify_one();
            }
        }
        tokio::time::sleep(RESUBSCRIBE_DELAY).await;
    }
}

fn handshake_failed(error: HandshakeError, settings: &ServerSettings) -> SessionError {
    let reason = root_cause(handshake::cause(&error), settings);
    SessionError::Handshake { reason, source: error }
}

impl ClientHandler for Handler {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("claw", env!("CARGO_PKG_VERSION"));
        info
    }
}
