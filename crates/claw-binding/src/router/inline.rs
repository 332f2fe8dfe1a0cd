//! Questions whose decision is awaited, in place of a callback.

use std::{
    collections::HashMap,
    error::Error,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use claw_protocol::MessageRef;
use tokio::{sync::oneshot, time::timeout};

use super::{BindError, Call, Callback, Router};
use crate::{Decision, Question};

/// Why [`Router::ask`] has no decision. A question that nobody answers is no error: see [`Decision::TimedOut`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// The question was not asked.
    #[error(transparent)]
    Bind(#[from] BindError),
    /// [`Router::cancel`] closed the question.
    #[error("the question was cancelled")]
    Cancelled,
    /// The [`Dispatcher`](super::Dispatcher) is gone, so there can be no answer and no time-out.
    #[error("the dispatcher has stopped")]
    Stopped,
    /// [`Router::REMEMBER`] has passed since the deadline. The store is failing, or another instance closed the question.
    #[error("the question's deadline has passed, and this instance never learnt how it ended")]
    Overdue,
}

type Reply = oneshot::Sender<Result<Decision, AskError>>;

/// The calls of [`Router::ask`] that are waiting. There is one entry for each, which goes when its future does.
pub(super) struct Waiters {
    /// The name of the callback that wakes them. No other instance has it, so none can take a decision away.
    pub(super) callback_name: Arc<str>,
    /// Each waiter under its ticket, which is its callback's context. It is `None` once the dispatcher has stopped.
    by_ticket: Mutex<Option<HashMap<Arc<str>, Reply>>>,
}

/// Removes a waiter when its future ends or is dropped.
struct Ticket<'a> {
    waiters: &'a Waiters,
    id: Arc<str>,
}

impl Router {
    /// Binds `question` to `message`, and waits for its decision.
    ///
    /// The wait lives in this process. Unlike a callback it does not survive a restart, and of several instances only
    /// this one can take the answer. If the future is dropped, the question stays open until it ends or is
    /// [cancelled](Self::cancel), and its decision is then logged as a failed callback.
    ///
    /// # Errors
    ///
    /// Fails as [`bind`](Self::bind) does, and when no decision can come any more. [`AskError`] lists the reasons.
    pub async fn ask(
        &self,
        message: &MessageRef,
        question: Question,
    ) -> Result<Decision, AskError> {
        let waiters = &self.0.waiters;
        let time_limit = question.time_to_live().saturating_add(Self::REMEMBER);
        let (reply, decision) = oneshot::channel();
        let ticket = waiters.add(reply)?;
        let callback = Callback::new(&waiters.callback_name).context(Arc::clone(&ticket.id));
        self.bind(message, question, callback).await?;
        match timeout(time_limit, decision).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(AskError::Stopped),
            Err(_) => Err(AskError::Overdue),
        }
    }
}

impl Waiters {
    pub(super) fn new() -> Self {
        Self {
            callback_name: format!("ask:{:032x}", fastrand::u128(..)).into(),
            by_ticket: Mutex::new(Some(HashMap::new())),
        }
    }

    /// Tells whoever waits for the question of `callback`, if anyone does, that it was cancelled.
    pub(super) fn cancel(&self, callback: &Callback) {
        if callback.name == self.callback_name
            && let Some(reply) = self.take(callback.context.as_deref())
        {
            _ = reply.send(Err(AskError::Cancelled));
        }
    }

    /// Ends every wait with [`AskError::Stopped`], and refuses new ones.
    pub(super) fn stop(&self) {
        self.lock().take();
    }

    fn add(&self, reply: Reply) -> Result<Ticket<'_>, AskError> {
        let id: Arc<str> = format!("{:032x}", fastrand::u128(..)).into();
        self.lock().as_mut().ok_or(AskError::Stopped)?.insert(Arc::clone(&id), reply);
        Ok(Ticket { waiters: self, id })
    }

    fn take(&self, ticket: Option<&str>) -> Option<Reply> {
        self.lock().as_mut()?.remove(ticket?)
    }

    fn lock(&self) -> MutexGuard<'_, Option<HashMap<Arc<str>, Reply>>> {
        self.by_ticket.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.waiters.take(Some(&self.id));
    }
}

/// The callback of every question that [`Router::ask`] binds.
pub(super) async fn wake(call: Call) -> Result<(), Box<dyn Error + Send + Sync>> {
    let reply = call.router.0.waiters.take(call.context.as_deref());
    let sent = reply.and_then(|reply| reply.send(Ok(call.decision)).ok());
    sent.ok_or_else(|| "nobody waits for this decision any more".into())
}
