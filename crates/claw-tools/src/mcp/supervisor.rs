//! The task that keeps one server running, and its list of tools current.

use std::{future::pending, sync::Arc, time::Duration};

use claw_protocol::tool::{Instructions, Tool};
use rmcp::{Peer, RoleClient};
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    ServerSettings, connection,
    error::SessionError,
    listing, prefix,
    tool::{McpTool, truncate},
};
use crate::{
    process::{EXIT_GRACE, Process},
    restart::RestartDelay,
};

/// How long the handshake may take, and each listing. A launcher may first have to download the server.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a server at a URL is asked for its tools, because there is no other way to notice that it is gone.
const PROBE_INTERVAL: Duration = Duration::from_secs(60);
/// The least time between two listings, however often a server says that they changed.
const MIN_LISTING_INTERVAL: Duration = Duration::from_millis(200);
/// The most of a server's instructions that a model is given.
const MAX_INSTRUCTIONS_BYTES: usize = 4 * 1024;

/// What a server's tools share with the task that runs it.
pub(super) struct Shared {
    pub(super) name: String,
    pub(super) settings: ServerSettings,
    pub(super) state: watch::Sender<State>,
    /// Makes the supervisor list the tools again, which also shows whether the server is still there.
    pub(super) refresh_tools: Arc<Notify>,
}

/// The private form of a server's status. While the server is up, it holds the connection that calls use.
#[derive(Clone)]
pub(super) enum State {
    Starting,
    Up(Peer<RoleClient>),
    Down(String),
    Stopped,
}

/// What the model is offered of a server.
#[derive(Default)]
pub(super) struct Listing {
    /// This is `None` until the server has listed its tools for the first time.
    pub(super) tools: Option<Vec<Arc<dyn Tool>>>,
    pub(super) instructions: Option<Instructions>,
    pub(super) warnings: Vec<String>,
    /// The names that presets expect the server to have.
    pub(super) expected: Vec<String>,
}

pub(super) struct Supervisor {
    shared: Arc<Shared>,
    listing: watch::Sender<Listing>,
    /// What `listing` was made from.
    raw_listing: Option<RawListing>,
}

/// A server's tools and instructions, as it sent them.
#[derive(PartialEq)]
struct RawListing {
    entries: Vec<Value>,
    instructions: String,
}

impl Supervisor {
    pub(super) fn new(shared: Arc<Shared>, listing: watch::Sender<Listing>) -> Self {
        Self { shared, listing, raw_listing: None }
    }

    /// Opens one session after another, until `stop` is cancelled.
    pub(super) async fn run(mut self, stop: CancellationToken) {
        let shared = Arc::clone(&self.shared);
        let server = &shared.name;
        let mut restart_delay = RestartDelay::new();
        loop {
            let started_at = Instant::now();
            let mut process = None;
            let error = stop.run_until_cancelled(self.serve(&mut process)).await;
            let mut reason = match &error {
                Some(error) => error.to_string(),
                None => "the config changed, or the gateway is stopping".to_owned(),
            };
            let previous_state = shared.state.send_replace(State::Down(reason.clone()));
            let exit_status = match process {
                Some(process) => process.end(EXIT_GRACE).await.status,
                None => None,
            };
            if error.is_none() {
                break;
            }
            if let Some(exit_status) = exit_status {
                reason = format!("{reason} ({exit_status})");
                shared.state.send_replace(State::Down(reason.clone()));
            }

            let was_up = matches!(previous_state, State::Up(_));
            let uptime = if was_up { started_at.elapsed() } else { Duration::ZERO };
            let delay = restart_delay.after(uptime);
            let retry_in_ms = delay.as_millis() as u64;
            if matches!(previous_state, State::Down(_)) {
                tracing::warn!(server, reason, retry_in_ms, "an MCP server is still down");
            } else {
                tracing::error!(server, reason, retry_in_ms, "an MCP server is down");
            }
            if stop.run_until_cancelled(sleep(delay)).await.is_none() {
                break;
            }
        }
        tracing::info!(server, "an MCP server has stopped");
        shared.state.send_replace(State::Stopped);
    }

    /// Runs one session, and returns why it ended.
    async fn serve(&mut self, process: &mut Option<Process>) -> SessionError {
        let shared = Arc::clone(&self.shared);
        let opening =
            connection::open(&shared.name, &shared.settings, &shared.refresh_tools, process);
        let session = match with_answer_timeout(opening).await {
            Ok(session) => session,
            Err(error) => return error,
        };
        let peer = session.peer().clone();
        // The exit is watched too, because a child of the program may keep the connection open after it.
        let exited = async {
            match process {
                Some(process) => process.exited().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            _ = session.waiting() => SessionError::Closed,
            () = exited => SessionError::Exited,
            error = self.keep_tools_current(&peer) => error,
            never = connection::subscribe(&peer, &shared.refresh_tools) => match never {},
        }
    }

    /// Lists the tools whenever they may have changed. It returns only when a listing fails.
    async fn keep_tools_current(&mut self, peer: &Peer<RoleClient>) -> SessionError {
        let shared = Arc::clone(&self.shared);
        loop {
            let entries = match with_answer_timeout(listing::list(peer, &shared.settings)).await {
                Ok(entries) => entries,
                Err(error) => return error,
            };
            let instructions = peer.peer_info().and_then(|info| info.instructions.clone());
            self.publish(RawListing { entries, instructions: instructions.unwrap_or_default() });
            let previous_state = shared.state.send_replace(State::Up(peer.clone()));
            if !matches!(previous_state, State::Up(_)) {
                let tools = self.listing.borrow().names().collect::<Vec<_>>().join(",");
                tracing::info!(server = shared.name, tools, "an MCP server is up");
            }
            sleep(MIN_LISTING_INTERVAL).await;
            if shared.settings.url.is_some() {
                _ = timeout(PROBE_INTERVAL, shared.refresh_tools.notified()).await;
            } else {
                shared.refresh_tools.notified().await;
            }
        }
    }

    /// Replaces the listing if the server has sent something new, and logs each new warning.
    fn publish(&mut self, raw_listing: RawListing) {
        if self.raw_listing.as_ref() == Some(&raw_listing) {
            return;
        }
        let server = &self.shared.name;
        let (definitions, mut warnings) = listing::define(server, &raw_listing.entries);
        let wrap =
            |definition| Arc::new(McpTool { server: Arc::clone(&self.shared), definition }) as _;
        let tools = definitions.into_iter().map(wrap).collect();
        let text = raw_listing.instructions.trim();
        if text.len() > MAX_INSTRUCTIONS_BYTES {
            warnings.push(format!("its instructions are cut to {MAX_INSTRUCTIONS_BYTES} bytes"));
        }
        let instructions = (!text.is_empty()).then(|| {
            let source = format!("the MCP server `{server}` on its tools, {}*", prefix(server));
            Instructions::new(source, truncate(text.to_owned(), MAX_INSTRUCTIONS_BYTES))
        });
        let is_new = |warning: &&String| !self.listing.borrow().warnings.contains(warning);
        for warning in warnings.iter().filter(is_new) {
            tracing::warn!(server, "not all that an MCP server offers is used: {warning}");
        }
        self.listing.send_modify(|listing| {
            listing.tools = Some(tools);
            listing.instructions = instructions;
            listing.warnings = warnings;
        });
        self.listing.borrow().warn_of_missing(server);
        self.raw_listing = Some(raw_listing);
    }
}

impl Listing {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().flatten().map(|tool| tool.spec().name.as_str())
    }

    /// Logs a warning for each expected name that matches no tool, once the tools are known.
    pub(super) fn warn_of_missing(&self, server: &str) {
        if self.tools.is_none() {
            return;
        }
        for name in &self.expected {
            let is_match = |tool: &str| match name.strip_suffix('*') {
                Some(start) => tool.starts_with(start),
                None => tool == name,
            };
            if !self.names().any(is_match) {
                let has = self.names().collect::<Vec<_>>().join(",");
                tracing::warn!(
                    server,
                    name,
                    has,
                    "a preset names a tool that its MCP server lacks"
                );
            }
        }
    }
}

async fn with_answer_timeout<T>(
    work: impl Future<Output = Result<T, SessionError>>,
) -> Result<T, SessionError> {
    let timed_out = SessionError::TimedOut { seconds: ANSWER_TIMEOUT.as_secs() };
    timeout(ANSWER_TIMEOUT, work).await.unwrap_or(Err(timed_out))
}
