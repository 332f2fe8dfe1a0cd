//! Sends actions, and matches each response to its caller by the `echo` field.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use claw_protocol::adapter::CallError;
use claw_transport::ws::{NotQueued, Sender};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::{
    limits::{CALL_TIMEOUT, MAX_PENDING_CALLS},
    lock,
    wire::{Field, Frame, truncate},
};

/// The pending actions of one account. Callers wait here until the session passes their response in.
#[derive(Default)]
pub(crate) struct Calls(Mutex<State>);

/// The `data` of a successful response.
pub(crate) struct Data(Option<Box<RawValue>>);

/// Why an action gave no [`Data`].
#[derive(Debug, thiserror::Error)]
pub(crate) enum ActionError {
    #[error("not connected")]
    NotConnected,
    #[error("{MAX_PENDING_CALLS} actions already await a response")]
    Busy,
    #[error("the connection was lost before the response came")]
    Lost,
    #[error("no response came within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("the implementation queued the action, and will not say how it ends")]
    Queued,
    #[error("the implementation answered {retcode}: {reason}")]
    Refused { retcode: i64, reason: String },
    /// The action's parameters could not be written as JSON.
    #[error("{0}")]
    Encode(#[source] serde_json::Error),
    /// The request cannot be made, or its response cannot be used.
    #[error("{0}")]
    Invalid(String),
}

#[derive(Default)]
struct State {
    /// The number and the sender of the connection on which new actions are sent.
    route: Option<(u64, Sender)>,
    /// The actions that await a response, by their echo.
    pending: HashMap<u64, PendingCall>,
    last_echo: u64,
}

struct PendingCall {
    /// The number of the connection on which the action was sent.
    connection: u64,
    caller: oneshot::Sender<Result<Data, ActionError>>,
}

#[derive(Serialize)]
struct Request<'a, P> {
    action: &'a str,
    params: P,
    /// The id that the response repeats. The standard allows any value, but only a string works in all implementations.
    echo: String,
}

/// Removes a pending call when it is dropped, so that a call which times out or is cancelled leaves nothing behind.
struct PendingGuard<'a> {
    calls: &'a Calls,
    echo: u64,
}

impl Calls {
    /// Sends an action, and waits up to [`CALL_TIMEOUT`] for its response.
    pub(crate) async fn call(
        &self,
        action: &str,
        params: impl Serialize,
    ) -> Result<Data, ActionError> {
        self.call_within(CALL_TIMEOUT, action, params).await
    }

    /// Sends an action, and waits up to `timeout` for its response.
    pub(crate) async fn call_within(
        &self,
        timeout: Duration,
        action: &str,
        params: impl Serialize,
    ) -> Result<Data, ActionError> {
        let (caller, response) = oneshot::channel();
        let (echo, socket) = {
            let mut state = lock(&self.0);
            let (connection, socket) = state.route.clone().ok_or(ActionError::NotConnected)?;
            if state.pending.len() >= MAX_PENDING_CALLS {
                return Err(ActionError::Busy);
            }
            state.last_echo += 1;
            let echo = state.last_echo;
            state.pending.insert(echo, PendingCall { connection, caller });
            (echo, socket)
        };
        let _guard = PendingGuard { calls: self, echo };
        let request = serde_json::to_string(&Request { action, params, echo: echo.to_string() })
            .map_err(ActionError::Encode)?;
        socket.text(request).map_err(|error| match error {
            NotQueued::Full => ActionError::Busy,
            NotQueued::Closed => ActionError::NotConnected,
        })?;
        tokio::time::timeout(timeout, response)
            .await
            .map_err(|_| ActionError::Timeout(timeout))?
            .unwrap_or(Err(ActionError::Lost))
    }

    /// Sets the connection on which new actions are sent. With `None`, they fail as not connected.
    pub(crate) fn route(&self, route: Option<(u64, Sender)>) {
        lock(&self.0).route = route;
    }

    /// Returns the number of the connection on which new actions are sent.
    pub(crate) fn connection(&self) -> Option<u64> {
        lock(&self.0).route.as_ref().map(|(number, _)| *number)
    }

    /// Passes a response to its caller. Returns whether this account made the call, even if the caller no longer waits.
    pub(crate) fn resolve(&self, response: &Frame<'_>) -> bool {
        let Some(echo) = response.echo.text().and_then(|echo| echo.parse().ok()) else {
            return false;
        };
        let mut state = lock(&self.0);
        if let Some(PendingCall { caller, .. }) = state.pending.remove(&echo) {
            _ = caller.send(Data::of(response));
        }
        echo <= state.last_echo
    }

    /// Fails the pending calls that were sent on `connection`, which has ended.
    pub(crate) fn fail_connection(&self, connection: u64) {
        lock(&self.0).pending.retain(|_, call| call.connection != connection);
    }
}

impl Data {
    /// Returns the data of a successful response, or the error that the response reports.
    pub(crate) fn of(response: &Frame<'_>) -> Result<Self, ActionError> {
        match (response.status.text().as_deref(), response.retcode.int()) {
            (Some("async"), _) | (None, Some(1)) => Err(ActionError::Queued),
            (Some("ok"), None | Some(0)) | (None, Some(0)) => {
                Ok(Self(response.data.0.map(ToOwned::to_owned)))
            }
            (_, retcode) => {
                let reason = response.message.non_empty().or_else(|| response.wording.non_empty());
                let reason = truncate(reason.as_deref().unwrap_or("no reason given"), 200)
                    .replace(char::is_control, " ");
                Err(ActionError::Refused { retcode: retcode.unwrap_or(-1), reason })
            }
        }
    }

    pub(crate) fn field(&self) -> Field<'_> {
        Field(self.0.as_deref())
    }
}

impl ActionError {
    /// Returns whether the implementation lacks the action.
    pub(crate) fn is_unsupported(&self) -> bool {
        matches!(self, Self::Refused { retcode: 1404, .. })
    }

    pub(crate) fn unreadable(action: &str) -> Self {
        Self::Invalid(format!("the answer to {action} cannot be read"))
    }
}

impl From<ActionError> for CallError {
    fn from(error: ActionError) -> Self {
        match error {
            ActionError::NotConnected | ActionError::Lost => Self::NotConnected,
            error => Self::Failed(error.to_string()),
        }
    }
}

impl Drop for PendingGuard<'_> {
    fn drop(&mut self) {
        lock(&self.calls.0).pending.remove(&self.echo);
    }
}
