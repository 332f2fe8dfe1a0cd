//! The public handle of one server.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::tool::{Instructions, Tool, Toolbox};
use serde::Serialize;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    ServerSettings,
    supervisor::{Listing, Shared, State, Supervisor},
};

/// For this long after a server is started, a request for its tools waits until it is up.
const START_WAIT: Duration = Duration::from_secs(10);

/// One MCP server, which is started again whenever it dies. Dropping it stops the server without waiting.
///
/// While it is down, its last known tools stay on offer. That keeps prompts the same, and tells the model why a call fails.
///
/// ```no_run
/// use claw_tools::mcp::{Server, ServerSettings, Status};
///
/// # async fn example() {
/// let server = Server::start("time", ServerSettings::command("mcp-server-time"));
/// if let Status::Up { .. } = server.started().await {
///     println!("{:?}", server.tool_names());
/// }
/// server.stop().await;
/// # }
/// ```
pub struct Server {
    shared: Arc<Shared>,
    listing: watch::Sender<Listing>,
    started_at: Instant,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

/// How a [`Server`] is doing.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "state")]
#[non_exhaustive]
pub enum Status {
    /// Its first start has neither succeeded nor failed yet.
    Starting,
    /// It takes calls.
    Up {
        /// How many tools it offers.
        tools: usize,
    },
    /// It has failed, and will be started again.
    Down {
        /// Why it failed. This may quote the server, so mask it before showing it.
        reason: String,
    },
    /// It was stopped for good.
    Stopped,
}

impl Server {
    /// Starts the server in the background, on the current Tokio runtime. See [`check_name`](super::check_name).
    pub fn start(name: impl Into<String>, settings: ServerSettings) -> Self {
        let state = watch::Sender::new(State::Starting);
        let shared =
            Arc::new(Shared { name: name.into(), settings, state, refresh_tools: Arc::default() });
        let listing = watch::Sender::default();
        let stop = CancellationToken::new();
        let supervisor = Supervisor::new(Arc::clone(&shared), listing.clone());
        tokio::spawn(supervisor.run(stop.clone()));
        Self {
            shared,
            listing,
            started_at: Instant::now(),
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
        }
    }

    /// Returns the settings that it was started with.
    pub fn settings(&self) -> &ServerSettings {
        &self.shared.settings
    }

    /// Returns how it is doing now.
    pub fn status(&self) -> Status {
        match self.shared.state.borrow().clone() {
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

    /// Returns one sentence for each of the server's tools, schemas or texts that was left out or shortened.
    pub fn warnings(&self) -> Vec<String> {
        self.listing.borrow().warnings.clone()
    }

    /// Waits until its first start has succeeded or failed, and returns its status.
    pub async fn started(&self) -> Status {
        _ = self.shared.state.subscribe().wait_for(|state| !matches!(state, State::Starting)).await;
        self.status()
    }

    /// Logs a warning for each of `names` that the server lacks, now and whenever its list changes.
    ///
    /// A name may end in `*`.
    #[doc(alias = "warn_if_missing")]
    pub fn expect(&self, names: Vec<String>) {
        self.listing.send_modify(|listing| listing.expected = names);
        self.listing.borrow().warn_of_missing(&self.shared.name);
    }

    /// Stops the server, and waits until its program is gone. Calls in flight fail.
    pub async fn stop(&self) {
        self.stop.cancel();
        _ = self.shared.state.subscribe().wait_for(|state| matches!(state, State::Stopped)).await;
    }

    /// Waits until its status meets `condition`.
    #[cfg(test)]
    pub(super) async fn until(&self, condition: impl Fn(&Status) -> bool) -> Status {
        let mut changes = self.shared.state.subscribe();
        while !condition(&self.status()) {
            changes.changed().await.unwrap();
        }
        self.status()
    }
}

#[async_trait]
impl Toolbox for Server {
    async fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut state = self.shared.state.subscribe();
        let started = state.wait_for(|state| !matches!(state, State::Starting));
        _ = timeout_at(self.started_at + START_WAIT, started).await;
        self.listing.borrow().tools.clone().unwrap_or_default()
    }

    fn instructions(&self) -> Option<Instructions> {
        self.listing.borrow().instructions.clone()
    }
}
