//! Matching responses to requests.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_protocol::adapter::{CallError, SendError};
use claw_transport::ws::{NotQueued, Sender};
use serde_json::Value;
use tokio::{
    sync::{Mutex as AsyncMutex, OwnedMutexGuard, oneshot},
    time::timeout,
};

use crate::{
    limits::{PENDING_CALLS, RATE_LIMIT_WAIT, RESPONSE_TIMEOUT},
    lock,
    wire::{
        self, BAD_REQ_ID, GROUP_REFUSES, NOT_SUBSCRIBED, RATE_LIMITED, STREAM_CONFLICT,
        STREAM_EXPIRED, SYSTEM_BUSY, UNKNOWN_CHAT,
    },
};

/// The requests that await a response. It holds `None` while there is no subscribed connection.
#[derive(Default)]
pub(crate) struct Calls(Mutex<Option<Connection>>);

/// The target of a reply: the `req_id` of a received message. All replies to that message share the id, so only one may
/// be in flight.
#[derive(Clone)]
pub(crate) struct ReplyTo {
    pub req_id: Arc<str>,
    /// Held from sending a reply until its response arrives.
    reply_lock: Arc<AsyncMutex<()>>,
}

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("not connected")]
    Offline,
    #[error("too many requests are waiting for WeCom")]
    Busy,
    #[error("WeCom has not answered the previous reply")]
    ReplyPending,
    #[error("the connection was lost before WeCom answered")]
    Lost,
    #[error("WeCom did not answer in time")]
    Timeout,
    #[error("WeCom answered {code}: {message}")]
    Code { code: i64, message: String },
}

struct Connection {
    sender: Sender,
    pending: HashMap<Arc<str>, Pending>,
}

struct Pending {
    outcome: oneshot::Sender<Result<Value, Failure>>,
    /// The lock on replies to the same message. It is held here rather than by the caller, who may time out, so that a
    /// late response is never taken for that of the next reply.
    reply_guard: Option<OwnedMutexGuard<()>>,
}

impl Calls {
    /// Starts sending requests through `sender`.
    pub(crate) fn open(&self, sender: Sender) {
        *lock(&self.0) = Some(Connection { sender, pending: HashMap::new() });
    }

    /// Fails every pending request, and refuses new ones until the next [`open`](Self::open).
    pub(crate) fn close(&self) {
        *lock(&self.0) = None;
    }

    /// Hands a response to the request that awaits it.
    pub(crate) fn resolve(&self, req_id: &str, outcome: Result<Value, Failure>) {
        if let Some(pending) =
            lock(&self.0).as_mut().and_then(|connection| connection.pending.remove(req_id))
        {
            _ = pending.outcome.send(outcome);
        }
    }

    /// Sends a request under a new `req_id`, and returns the body of its response.
    pub(crate) async fn call(&self, cmd: &str, body: &Value) -> Result<Value, Failure> {
        self.exchange(cmd, wire::new_id(cmd).into(), body, None).await
    }

    /// Sends a reply, once any earlier reply to the same message has had its response.
    pub(crate) async fn reply(&self, to: &ReplyTo, body: &Value) -> Result<(), Failure> {
        let reply_guard = timeout(RESPONSE_TIMEOUT, Arc::clone(&to.reply_lock).lock_owned()).await;
        let reply_guard = reply_guard.map_err(|_| Failure::ReplyPending)?;
        self.exchange("aibot_respond_msg", Arc::clone(&to.req_id), body, Some(reply_guard))
            .await
            .map(drop)
    }

    async fn exchange(
        &self,
        cmd: &str,
        req_id: Arc<str>,
        body: &Value,
        reply_guard: Option<OwnedMutexGuard<()>>,
    ) -> Result<Value, Failure> {
        let frame = wire::request(cmd, &req_id, body);
        let (outcome, response) = oneshot::channel();
        let pending = Pending { outcome, reply_guard };
        lock(&self.0).as_mut().ok_or(Failure::Offline)?.send(req_id, frame, pending)?;
        timeout(RESPONSE_TIMEOUT, response)
            .await
            .map_err(|_| Failure::Timeout)?
            .map_err(|_| Failure::Lost)?
    }

    /// Drops the requests that nobody waits for, except replies, which must keep their lock. Returns whether so many
    /// unanswered replies remain that a new connection is needed to free their slots.
    pub(crate) fn has_too_many_abandoned(&self) -> bool {
        lock(&self.0).as_mut().is_some_and(|connection| {
            let requests = &mut connection.pending;
            requests
                .retain(|_, request| request.reply_guard.is_some() || !request.outcome.is_closed());
            let abandoned = requests.values().filter(|request| request.outcome.is_closed());
            abandoned.count() >= PENDING_CALLS / 2
        })
    }
}

impl Connection {
    fn send(&mut self, req_id: Arc<str>, frame: String, pending: Pending) -> Result<(), Failure> {
        if self.pending.contains_key(&req_id) {
            return Err(Failure::ReplyPending);
        }
        if self.pending.len() >= PENDING_CALLS {
            return Err(Failure::Busy);
        }
        self.sender.text(frame).map_err(|error| match error {
            NotQueued::Full => Failure::Busy,
            NotQueued::Closed => Failure::Offline,
        })?;
        self.pending.insert(req_id, pending);
        Ok(())
    }
}

impl ReplyTo {
    pub(crate) fn new(req_id: &str) -> Self {
        Self { req_id: req_id.into(), reply_lock: Arc::default() }
    }
}

impl Failure {
    /// Returns whether the reply was certainly not posted, but could still be sent as a proactive message.
    pub(crate) fn needs_new_message(&self) -> bool {
        matches!(self, Self::ReplyPending | Self::Code { code: BAD_REQ_ID | STREAM_EXPIRED, .. })
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Offline | Failure::Code { code: NOT_SUBSCRIBED, .. } => Self::NotConnected,
            Failure::Busy | Failure::ReplyPending | Failure::Code { code: STREAM_CONFLICT, .. } => {
                Self::RateLimited { retry_after: Duration::from_secs(1) }
            }
            Failure::Code { code: RATE_LIMITED, .. } => {
                Self::RateLimited { retry_after: RATE_LIMIT_WAIT }
            }
            Failure::Lost | Failure::Timeout | Failure::Code { code: SYSTEM_BUSY, .. } => {
                Self::Unconfirmed(failure.to_string())
            }
            Failure::Code { code: GROUP_REFUSES | UNKNOWN_CHAT, .. } => Self::Refused(format!(
                "{failure}; the bot must be in the chat, and someone must have written to it there"
            )),
            Failure::Code { .. } => Self::Refused(failure.to_string()),
        }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Offline | Failure::Lost | Failure::Code { code: NOT_SUBSCRIBED, .. } => {
                Self::NotConnected
            }
            _ => Self::Failed(failure.to_string()),
        }
    }
}
