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
    sync::{Mutex as Turns, OwnedMutexGuard, oneshot},
    time::timeout,
};

use crate::{
    limits::{CALLS, RATE_LIMIT_WAIT, RESPONSE_TIMEOUT},
    lock,
    wire::{
        self, BAD_REQ_ID, GROUP_REFUSES, NOT_SUBSCRIBED, RATE_LIMITED, STREAM_CONFLICT,
        STREAM_EXPIRED, SYSTEM_BUSY, UNKNOWN_CHAT,
    },
};

/// The requests on the subscribed socket, if there is one.
#[derive(Default)]
pub(crate) struct Calls(Mutex<Option<Line>>);

/// The `req_id` of a received message. All replies to it share that, so only one may be in flight.
#[derive(Clone)]
pub(crate) struct ReplyTo {
    pub req_id: Arc<str>,
    turns: Arc<Turns<()>>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("not connected")]
    Offline,
    #[error("too many requests are waiting for WeCom")]
    Busy,
    #[error("WeCom has not answered the previous reply")]
    Stuck,
    #[error("the connection was lost before WeCom answered")]
    Lost,
    #[error("WeCom did not answer in time")]
    Timeout,
    #[error("WeCom answered {code}: {message}")]
    Code { code: i64, message: String },
}

struct Line {
    sender: Sender,
    pending: HashMap<Arc<str>, Pending>,
}

struct Pending {
    outcome: oneshot::Sender<Result<Value, Failure>>,
    /// It is held here and not by the caller, who may give up: a late response must not pass for the next frame's.
    turn: Option<OwnedMutexGuard<()>>,
}

impl Calls {
    pub(crate) fn open(&self, sender: Sender) {
        *lock(&self.0) = Some(Line { sender, pending: HashMap::new() });
    }

    pub(crate) fn close(&self) {
        *lock(&self.0) = None;
    }

    pub(crate) fn resolve(&self, req_id: &str, outcome: Result<Value, Failure>) {
        if let Some(pending) = lock(&self.0).as_mut().and_then(|line| line.pending.remove(req_id)) {
            _ = pending.outcome.send(outcome);
        }
    }

    pub(crate) async fn call(&self, cmd: &str, body: &Value) -> Result<Value, Failure> {
        self.exchange(cmd, wire::new_id(cmd).into(), body, None).await
    }

    pub(crate) async fn reply(&self, to: &ReplyTo, body: &Value) -> Result<(), Failure> {
        let turn = timeout(RESPONSE_TIMEOUT, Arc::clone(&to.turns).lock_owned()).await;
        let turn = turn.map_err(|_| Failure::Stuck)?;
        self.exchange("aibot_respond_msg", Arc::clone(&to.req_id), body, Some(turn)).await.map(drop)
    }

    async fn exchange(
        &self,
        cmd: &str,
        req_id: Arc<str>,
        body: &Value,
        turn: Option<OwnedMutexGuard<()>>,
    ) -> Result<Value, Failure> {
        let (frame, (outcome, response)) = (wire::request(cmd, &req_id, body), oneshot::channel());
        lock(&self.0).as_mut().ok_or(Failure::Offline)?.send(
            req_id,
            frame,
            Pending { outcome, turn },
        )?;
        timeout(RESPONSE_TIMEOUT, response)
            .await
            .map_err(|_| Failure::Timeout)?
            .map_err(|_| Failure::Lost)?
    }

    /// Returns whether so many replies went unanswered that only a new connection frees their places.
    pub(crate) fn is_clogged(&self) -> bool {
        lock(&self.0).as_mut().is_some_and(|line| {
            line.pending.retain(|_, it| it.turn.is_some() || !it.outcome.is_closed());
            line.pending.values().filter(|it| it.outcome.is_closed()).count() >= CALLS / 2
        })
    }
}

impl Line {
    fn send(&mut self, req_id: Arc<str>, frame: String, pending: Pending) -> Result<(), Failure> {
        if self.pending.contains_key(&req_id) {
            return Err(Failure::Stuck);
        }
        if self.pending.len() >= CALLS {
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
        Self { req_id: req_id.into(), turns: Arc::default() }
    }
}

impl Failure {
    /// Returns whether a reply was not posted, and a proactive message may still be.
    pub(crate) fn needs_new_message(&self) -> bool {
        matches!(self, Self::Stuck | Self::Code { code: BAD_REQ_ID | STREAM_EXPIRED, .. })
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Offline | Failure::Code { code: NOT_SUBSCRIBED, .. } => Self::NotConnected,
            Failure::Busy | Failure::Stuck | Failure::Code { code: STREAM_CONFLICT, .. } => {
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
