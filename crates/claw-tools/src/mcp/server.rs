//! Keeping one server running, and its list of tools current.

use std::{future::pending, sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::tool::{Instructions, Tool, Toolbox};
use rmcp::{Peer, RoleClient};
use serde::Serialize;
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    ServerSettings, connection, listing, prefix,
    tool::{Remote, cut},
};
use crate::{
    process::{EXIT_GRACE, Process},
    restart::RestartDelay,
};

/// How long after its start a server is waited for by those who ask for its tools.
const START_WAIT: Duration = Duration::from_secs(10);
/// How long the handshake may take, and each listing. A launcher may first have to download the server.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a server at a URL is asked for its tools, since nothing else tells that it is gone.
const PROBE_EVERY: Duration = Duration::from_secs(60);
/// The least time between two listings, however often a server says that they changed.
const LISTING_GAP: Duration = Duration::from_millis(200);
/// The most of a server's instructions that a model is given.
const MAX_INSTRUCTIONS_BYTES: usize = 4 * 1024;

/// One MCP server, which is started again whenever it dies. Dropping it stops the server without waiting.
///
/// While it is down its last tools stay on offer, so that a model is told why a call fails and prompts stay the same.
pub struct Server {
    link: Arc<Link>,
    listing: watch::Sender<Listing>,
    started: Instant,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

/// How a [`Server`] is doing.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "state")]
#[non_exhaustive]
pub enum Status {
    /// Its first start has not ended.
    Starting,
    /// It takes calls.
    Up {
        /// How many tools it offers.
        tools: usize,
    },
    /// It is being tried again.
    Down {
        /// Why. It may quote the server, so mask it before showing it.
        reason: String,
    },
    /// It was stopped for good.
    Stopped,
}

/// What a server's tools share with the task that runs it.
pub(super) struct Link {
    pub(super) name: String,
    pub(super) settings: ServerSettings,
    pub(super) state: watch::Sender<State>,
    /// Asks for the tools to be listed again, which also shows whether the server is still there.
    pub(super) relist: Arc<Notify>,
}

#[derive(Clone)]
pub(super) enum State {
    Starting,
    Up(Peer<RoleClient>),
    Down(String),
    Stopped,
}

#[derive(Default)]
struct Listing {
    tools: Option<Vec<Arc<dyn Tool>>>,
    instructions: Option<Instructions>,
    warnings: Vec<String>,
    expected: Vec<String>,
}

struct Keeper {
    link: Arc<Link>,
    listing: watch::Sender<Listing>,
    /// What `listing` was made from.
    offer: Option<Offer>,
}

/// What a server has said of its tools.
#[derive(PartialEq)]
struct Offer {
    entries: Vec<Value>,
    instructions: String,
}

impl Server {
    /// Starts the server in the background, on the current Tokio runtime. See [`check_name`](super::check_name).
    pub fn start(name: impl Into<String>, settings: ServerSettings) -> Self {
        let state = watch::Sender::new(State::Starting);
        let link = Arc::new(Link { name: name.into(), settings, state, relist: Arc::default() });
        let (listing, stop) = (watch::Sender::default(), CancellationToken::new());
        let keeper = Keeper { link: Arc::clone(&link), listing: listing.clone(), offer: None };
        tokio::spawn(keeper.run(stop.clone()));
        Self {
            link,
            listing,
            started: Instant::now(),
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
        }
    }

    /// Returns what it was started with.
    pub fn settings(&self) -> &ServerSettings {
        &self.link.settings
    }

    /// Returns how it is doing now.
    pub fn status(&self) -> Status {
        match self.link.state.borrow().clone() {
            State::Starting => Status::Starting,
            State::Up(_) => {
                Status::Up { tools: self.listing.borrow().tools.iter().flatten().count() }
            }
            State::Down(reason) => Status::Down { reason },
            State::Stopped => Status::Stopped,
        }
    }

    /// Returns the names of the tools that it offers now.
    pub fn tool_names(&self) -> Vec<String> {
        self.listing.borrow().names().map(str::to_owned).collect()
    }

    /// Returns what was left out or shortened of all that it offers, in one sentence each.
    pub fn warnings(&self) -> Vec<String> {
        self.listing.borrow().warnings.clone()
    }

    /// Waits until its first start has ended, and returns how it is doing then.
    pub async fn started(&self) -> Status {
        _ = self.link.state.subscribe().wait_for(|state| !matches!(state, State::Starting)).await;
        self.status()
    }

    /// Logs a warning for each of `names` that the server lacks, now and whenever its list changes.
    ///
    /// A name may end in `*`.
    pub fn expect(&self, names: Vec<String>) {
        self.listing.send_modify(|listing| listing.expected = names);
        self.listing.borrow().warn_of_missing(&self.link.name);
    }

    /// Stops the server, and waits until its program is gone. Calls in flight fail.
    pub async fn stop(&self) {
        self.stop.cancel();
        _ = self.link.state.subscribe().wait_for(|state| matches!(state, State::Stopped)).await;
    }

    #[cfg(test)]
    pub(super) async fn until(&self, holds: impl Fn(&Status) -> bool) -> Status {
        let mut changes = self.link.state.subscribe();
        while !holds(&self.status()) {
            changes.changed().await.unwrap();
        }
        self.status()
    }
}

#[async_trait]
impl Toolbox for Server {
    async fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut state = self.link.state.subscribe();
        let started = state.wait_for(|state| !matches!(state, State::Starting));
        _ = timeout_at(self.started + START_WAIT, started).await;
        self.listing.borrow().tools.clone().unwrap_or_default()
    }

    fn instructions(&self) -> Option<Instructions> {
        self.listing.borrow().instructions.clone()
    }
}

impl Keeper {
    async fn run(mut self, stop: CancellationToken) {
        let link = Arc::clone(&self.link);
        let mut restart_delay = RestartDelay::new();
        loop {
            let (began, mut process) = (Instant::now(), None);
            let ended = stop.run_until_cancelled(self.serve(&mut process)).await;
            let reason =
                ended.as_deref().unwrap_or("the config changed, or the gateway is stopping");
            let before = link.state.send_replace(State::Down(reason.to_owned()));
            let exit = match process {
                Some(process) => process.end(EXIT_GRACE).await.status,
                None => None,
            };
            let Some(mut reason) = ended else { break };
            if let Some(exit) = exit {
                reason = format!("{reason} ({exit})");
                link.state.send_replace(State::Down(reason.clone()));
            }
            let was_up = matches!(before, State::Up(_));
            let wait = restart_delay.after(if was_up { began.elapsed() } else { Duration::ZERO });
            let retry_in_ms = wait.as_millis() as u64;
            if matches!(before, State::Down(_)) {
                tracing::warn!(
                    server = link.name,
                    reason,
                    retry_in_ms,
                    "an MCP server is still down"
                );
            } else {
                tracing::error!(server = link.name, reason, retry_in_ms, "an MCP server is down");
            }
            if stop.run_until_cancelled(sleep(wait)).await.is_none() {
                break;
            }
        }
        tracing::info!(server = link.name, "an MCP server has stopped");
        link.state.send_replace(State::Stopped);
    }

    /// Runs one session, and returns why it ended.
    async fn serve(&mut self, process: &mut Option<Process>) -> String {
        let link = Arc::clone(&self.link);
        let opening = connection::open(&link.name, &link.settings, &link.relist, process);
        let session = match in_time(opening).await {
            Ok(session) => session,
            Err(reason) => return reason,
        };
        let peer = session.peer().clone();
        // What the program started may keep its output open after it has gone.
        let exited = async {
            match process {
                Some(process) => process.exited().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            _ = session.waiting() => "it closed the connection".into(),
            () = exited => "it ended".into(),
            reason = self.follow(&peer) => reason,
            reason = connection::subscribe(&peer, &link.relist) => reason,
        }
    }

    /// Lists the tools again and again, and returns why that failed.
    async fn follow(&mut self, peer: &Peer<RoleClient>) -> String {
        let link = Arc::clone(&self.link);
        loop {
            let entries = match in_time(listing::list(peer, &link.settings)).await {
                Ok(entries) => entries,
                Err(reason) => return reason,
            };
            let instructions = peer.peer_info().and_then(|info| info.instructions.clone());
            self.publish(Offer { entries, instructions: instructions.unwrap_or_default() });
            if !matches!(link.state.send_replace(State::Up(peer.clone())), State::Up(_)) {
                let tools = self.listing.borrow().names().collect::<Vec<_>>().join(",");
                tracing::info!(server = link.name, tools, "an MCP server is up");
            }
            sleep(LISTING_GAP).await;
            if link.settings.url.is_some() {
                _ = timeout(PROBE_EVERY, link.relist.notified()).await;
            } else {
                link.relist.notified().await;
            }
        }
    }

    fn publish(&mut self, offer: Offer) {
        if self.offer.as_ref() == Some(&offer) {
            return;
        }
        let server = &self.link.name;
        let (definitions, mut warnings) = listing::define(server, &offer.entries);
        let wrap = |definition| Arc::new(Remote { link: Arc::clone(&self.link), definition }) as _;
        let tools = definitions.into_iter().map(wrap).collect();
        let text = offer.instructions.trim();
        if text.len() > MAX_INSTRUCTIONS_BYTES {
            warnings.push(format!("its instructions are cut to {MAX_INSTRUCTIONS_BYTES} bytes"));
        }
        let instructions = (!text.is_empty()).then(|| {
            let source = format!("the MCP server `{server}` on its tools, {}*", prefix(server));
            Instructions::new(source, cut(text.to_owned(), MAX_INSTRUCTIONS_BYTES))
        });
        for warning in warnings.iter().filter(|it| !self.listing.borrow().warnings.contains(it)) {
            tracing::warn!(server, "not all that an MCP server offers is used: {warning}");
        }
        self.listing.send_modify(|listing| {
            listing.tools = Some(tools);
            listing.instructions = instructions;
            listing.warnings = warnings;
        });
        self.listing.borrow().warn_of_missing(server);
        self.offer = Some(offer);
    }
}

impl Listing {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().flatten().map(|tool| tool.spec().name.as_str())
    }

    fn warn_of_missing(&self, server: &str) {
        for name in self.expected.iter().filter(|_| self.tools.is_some()) {
            let start = name.strip_suffix('*');
            if !self.names().any(|has| start.map_or(has == name, |start| has.starts_with(start))) {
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

async fn in_time<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let late = |_| Err(format!("it did not answer within {} s", ANSWER_TIMEOUT.as_secs()));
    timeout(ANSWER_TIMEOUT, work).await.unwrap_or_else(late)
}
