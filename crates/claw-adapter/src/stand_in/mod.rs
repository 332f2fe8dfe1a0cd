//! Parts for a *stand-in*: an imitation of a platform's servers on loopback.
//!
//! This module is for tests, and promises nothing: it may change in any release. Its waits have no deadline.

mod http;
mod journal;
mod socket;

use std::{env, io, ops::Deref, sync::Arc, time::Duration};

pub use axum::{
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use tokio::{net::TcpListener, process::Command, sync::watch, task::JoinSet};
pub use tokio_tungstenite::tungstenite;

pub use self::{
    http::{Part, Request, json_response},
    journal::Journal,
    socket::{Pick, TicketSockets, WebSocket},
};

/// How long [`check_client`] gives another client.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(120);

/// A stand-in's state, which its servers change and its tests wait on. Clones share it.
#[derive(Default)]
pub struct Shared<S>(Arc<watch::Sender<S>>);

/// A stand-in's servers, each on a free loopback port. They stop when this is dropped.
#[derive(Default)]
pub struct Servers(JoinSet<()>);

impl<S> Shared<S> {
    /// Shares `state`.
    pub fn new(state: S) -> Self {
        Self(Arc::new(watch::Sender::new(state)))
    }

    /// Reads the state. Drop the result before the next change.
    pub fn borrow(&self) -> impl Deref<Target = S> {
        self.0.borrow()
    }

    /// Changes the state, and wakes everything that waits on it.
    pub fn change<T>(&self, change: impl FnOnce(&mut S) -> T) -> T {
        let mut result = None;
        self.0.send_modify(|state| result = Some(change(state)));
        result.expect("send_modify runs its closure")
    }

    /// Waits until `find` returns something for the state.
    pub async fn find<T>(&self, find: impl Fn(&S) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(found) = find(&changes.borrow_and_update()) {
                return found;
            }
            // This cannot fail, since `self` holds the sender.
            _ = changes.changed().await;
        }
    }

    /// Waits until `condition` holds for the state.
    pub async fn until(&self, condition: impl Fn(&S) -> bool) {
        self.find(|state| condition(state).then_some(())).await;
    }
}

impl<S> Clone for Shared<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl Servers {
    /// Runs `serve` on a new port, and returns that as `HOST:PORT`.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn listen<F>(&mut self, serve: impl FnOnce(TcpListener) -> F) -> io::Result<String>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?.to_string();
        self.0.spawn(serve(listener));
        Ok(address)
    }
}

/// Checks a stand-in against another client, such as the platform's own SDK.
///
/// It runs the command in this program's arguments with `variables`, while `exchange` plays the platform's side.
///
/// # Errors
///
/// Fails if the client cannot be started or fails, or if `exchange` has not ended within two minutes.
pub async fn check_client<T>(
    variables: &[(&str, &str)],
    exchange: impl Future<Output = T>,
) -> io::Result<T> {
    let mut words = env::args_os().skip(1);
    let program =
        words.next().ok_or_else(|| io::Error::other("give the client's command as arguments"))?;
    let mut command = Command::new(program);
    command.args(words).envs(variables.iter().copied()).env("no_proxy", "127.0.0.1");
    let mut client = command.kill_on_drop(true).spawn()?;
    let failure = async {
        match client.wait().await {
            Ok(status) if status.success() => std::future::pending().await,
            Ok(status) => io::Error::other(format!("the client failed: {status}")),
            Err(error) => error,
        }
    };
    tokio::select! {
        result = tokio::time::timeout(CLIENT_TIMEOUT, exchange) => Ok(result?),
        error = failure => Err(error),
    }
}
