//! Actions, and the pairing of each with its response.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use claw_protocol::adapter::CallError;
use claw_transport::ws::{NotQueued, Sender};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::{
    limits::{CALL_TIMEOUT, CALLS},
    lock,
    wire::{Field, Frame, clip},
};

/// The actions of one account. Callers wait here, and the session brings the responses.
#[derive(Default)]
pub(crate) struct Calls(Mutex<State>);

/// The `data` of a successful response.
pub(crate) struct Data(Option<Box<RawValue>>);

/// Why an action gave no [`Data`].
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub(crate) enum Failure {
    #[error("not connected")]
    NotConnected,
    #[error("{CALLS} actions already await a response")]
    Busy,
    #[error("the connection was lost before the response came")]
    Lost,
    #[error("no response came within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("the implementation queued the action, and will not say how it ends")]
    Queued,
    #[error("the implementation answered {retcode}: {reason}")]
    Refused { retcode: i64, reason: String },
    #[error("{0}")]
    Invalid(String),
}

#[derive(Default)]
struct State {
    /// The connection that new actions take, and its number.
    route: Option<(u64, Sender)>,
    /// By echo: the number of the connection that the action took, and its caller.
    waiting: HashMap<u64, (u64, oneshot::Sender<Result<Data, Failure>>)>,
    last_echo: u64,
}

#[derive(Serialize)]
struct Request<'a, P> {
    action: &'a str,
    params: P,
    /// The standard allows any value, but a string is what all implementations take.
    echo: String,
}

/// Forgets a call however it ends, cancellation included.
struct Waiting<'a>(&'a Calls, u64);

impl Calls {
    pub(crate) async fn call(&self, action: &str, params: impl Serialize) -> Result<Data, Failure> {
        self.call_within(CALL_TIMEOUT, action, params).await
    }

    pub(crate) async fn call_within(
        &self,
        timeout: Duration,
        action: &str,
        params: impl Serialize,
    ) -> Result<Data, Failure> {
        let (caller, response) = oneshot::channel();
        let (echo, socket) = {
            let mut state = lock(&self.0);
            let (connection, socket) = state.route.clone().ok_or(Failure::NotConnected)?;
            if state.waiting.len() >= CALLS {
                return Err(Failure::Busy);
            }
            state.last_echo += 1;
            let echo = state.last_echo;
            state.waiting.insert(echo, (connection, caller));
            (echo, socket)
        };
        let _waiting = Waiting(self, echo);
        let request = serde_json::to_string(&Request { action, params, echo: echo.to_string() })
            .map_err(|error| Failure::Invalid(error.to_string()))?;
        socket.text(request).map_err(|error| match error {
            NotQueued::Full => Failure::Busy,
            NotQueued::Closed => Failure::NotConnected,
        })?;
        tokio::time::timeout(timeout, response)
            .await
            .map_err(|_| Failure::Timeout(timeout))?
            .unwrap_or(Err(Failure::Lost))
    }

    /// Says which connection new actions take.
    pub(crate) fn route(&self, route: Option<(u64, Sender)>) {
        lock(&self.0).route = route;
    }

    /// Hands a response to its caller. Returns whether this account made such a call, even if it has given up on it.
    pub(crate) fn settle(&self, response: &Frame<'_>) -> bool {
        let Some(echo) = response.echo.text().and_then(|echo| echo.parse().ok()) else {
            return false;
        };
        let mut state = lock(&self.0);
        if let Some((_, caller)) = state.waiting.remove(&echo) {
            _ = caller.send(Data::of(response));
        }
        echo <= state.last_echo
    }

    /// Fails the calls that took a connection which has ended.
    pub(crate) fn abandon(&self, connection: u64) {
        lock(&self.0).waiting.retain(|_, (took, _)| *took != connection);
    }
}

impl Data {
    pub(crate) fn of(response: &Frame<'_>) -> Result<Self, Failure> {
        match (response.status.text().as_deref(), response.retcode.int()) {
            (Some("async"), _) | (None, Some(1)) => Err(Failure::Queued),
            (Some("ok"), None | Some(0)) | (None, Some(0)) => {
                Ok(Self(response.data.0.map(ToOwned::to_owned)))
            }
            (_, retcode) => {
                let reason = response.message.filled().or_else(|| response.wording.filled());
                let reason = clip(reason.as_deref().unwrap_or("no reason given"), 200)
                    .replace(char::is_control, " ");
                Err(Failure::Refused { retcode: retcode.unwrap_or(-1), reason })
            }
        }
    }

    pub(crate) fn field(&self) -> Field<'_> {
        Field(self.0.as_deref())
    }
}

impl Failure {
    /// Returns whether the implementation lacks the action.
    pub(crate) fn is_unsupported(&self) -> bool {
        matches!(self, Self::Refused { retcode: 1404, .. })
    }

    pub(crate) fn unreadable(action: &str) -> Self {
        Self::Invalid(format!("the answer to {action} cannot be read"))
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NotConnected | Failure::Lost => Self::NotConnected,
            failure => Self::Failed(failure.to_string()),
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).waiting.remove(&self.1);
    }
}
