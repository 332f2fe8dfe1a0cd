//! Trying again: when to reconnect, and what the operator is told meanwhile.

use std::{fmt::Display, time::Duration};

use claw_protocol::adapter::{Inbox, Link};
use claw_transport::{Backoff, TransportError, ws::Closed};
use tokio::time::{Instant, sleep};

use crate::Failure;

/// The wait after a first failure is at most this long.
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// The longest wait, unless a platform sets its own.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A connection that lasts this long counts as a success, so the wait after it is the shortest again.
const STABLE_AFTER: Duration = Duration::from_secs(30);

/// Why a connection ended or could not be made, and how soon the next may be tried.
#[derive(Clone, Debug)]
#[must_use]
pub struct Disconnect {
    reason: String,
    least_wait: Duration,
}

/// Paces the attempts to connect. The wait doubles with each failure, and starts over after a connection has lasted.
///
/// ```
/// # use claw_adapter::{Disconnect, Reconnect, protocol::adapter::Inbox};
/// # async fn connect_and_read() -> Disconnect { Disconnect::new("the socket was lost") }
/// # async fn example(inbox: &dyn Inbox) {
/// let mut reconnect = Reconnect::default();
/// loop {
///     let disconnect = connect_and_read().await;
///     reconnect.wait(inbox, disconnect).await;
/// }
/// # }
/// ```
#[derive(Debug)]
pub struct Reconnect {
    backoff: Backoff,
    attempt_began: Instant,
}

impl Disconnect {
    /// `reason` tells the operator what happened and what to do. It must hold no secret.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), least_wait: Duration::ZERO }
    }

    /// Makes the next attempt wait at least this long.
    pub fn retry_after(self, least_wait: Duration) -> Self {
        Self { least_wait, ..self }
    }

    /// Makes this the last attempt, because nothing will work until the operator has changed something and restarted.
    pub fn for_good(self) -> Self {
        self.retry_after(Duration::MAX)
    }
}

impl From<Failure> for Disconnect {
    fn from(failure: Failure) -> Self {
        let disconnect = Self::new(failure.to_string());
        match failure {
            Failure::RateLimited(wait) => disconnect.retry_after(wait),
            _ => disconnect,
        }
    }
}

impl From<TransportError> for Disconnect {
    fn from(error: TransportError) -> Self {
        Failure::from(error).into()
    }
}

impl From<Closed> for Disconnect {
    fn from(closed: Closed) -> Self {
        Self::new(format!("the connection was lost: {closed}"))
    }
}

impl Reconnect {
    /// Returns a pacer whose waits grow to `longest_wait`. The default is 30 s.
    pub fn new(longest_wait: Duration) -> Self {
        Self { backoff: Backoff::new(FIRST_WAIT, longest_wait), attempt_began: Instant::now() }
    }

    /// Reports to `inbox` that the link is down, and waits until the next attempt is due.
    pub async fn wait(&mut self, inbox: &dyn Inbox, disconnect: Disconnect) {
        inbox.link(Link::Down(disconnect.reason));
        sleep(self.next_wait(self.attempt_began.elapsed()).max(disconnect.least_wait)).await;
        self.attempt_began = Instant::now();
    }

    /// Returns the wait after a connection that `lasted` so long. It is for an adapter that has several connections.
    pub fn next_wait(&mut self, lasted: Duration) -> Duration {
        if lasted >= STABLE_AFTER {
            self.backoff.reset();
        }
        self.backoff.next_wait()
    }
}

impl Default for Reconnect {
    fn default() -> Self {
        Self::new(LONGEST_WAIT)
    }
}

/// Runs `work` until it ends or `stop` resolves. Returns its result, or `None` if it was stopped.
pub async fn until<T>(stop: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = stop => None,
        result = work => Some(result),
    }
}

/// Calls `attempt` until it succeeds, with a growing pause of up to five seconds. Each failure is logged after `what`.
pub async fn retry<T, E: Display, F>(what: &str, attempt: impl Fn() -> F) -> T
where
    F: Future<Output = Result<T, E>>,
{
    let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!("{what}, and will be tried again: {error}"),
        }
        sleep(backoff.next_wait()).await;
    }
}
