//! Runs the application's callbacks, so that their errors, panics and hangs affect nothing else.

use std::{any::Any, error::Error, panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use claw_protocol::MessageRef;
use futures::{FutureExt, future::BoxFuture};
use serde::{Deserialize, Serialize};

use crate::{Decision, Router};

/// Names the function to call when a question ends. It is a name, so that any instance can make the call.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Callback {
    pub(crate) name: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) context: Option<Arc<str>>,
}

/// What a callback is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The message that asked.
    pub message: MessageRef,
    /// How the question ended.
    pub decision: Decision,
    /// What was given to [`Callback::context`].
    pub context: Option<Arc<str>>,
    /// The router, with which the callback can ask a further question.
    pub router: Router,
}

/// How a callback went wrong. Its question is closed all the same, and the callback is not called again.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CallbackError {
    /// It returned an error. This is the error's text, followed by that of its causes.
    #[error("the callback failed: {0}")]
    Failed(String),
    /// It panicked with this message.
    #[error("the callback panicked: {0}")]
    Panicked(String),
    /// It ran for [`Callback::TIME_LIMIT`], and was dropped.
    #[error("the callback took more than {:?}", Callback::TIME_LIMIT)]
    TooSlow,
    /// No callback has that name.
    #[error("the callback is not registered")]
    Unknown,
}

pub(super) type Handler =
    Box<dyn Fn(Call) -> BoxFuture<'static, Result<(), Box<dyn Error + Send + Sync>>> + Send + Sync>;

impl Callback {
    /// The longest context.
    pub const MAX_CONTEXT_BYTES: usize = 16 * 1024;
    /// How long a callback may run. One with more to do should spawn a task.
    pub const TIME_LIMIT: Duration = Duration::from_secs(30);

    /// Names a function that was given to [`Builder::on`](crate::Builder::on).
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), context: None }
    }

    /// Stores `context` with the binding, such as the id of what is being approved. It comes back in the [`Call`].
    #[must_use]
    pub fn context(self, context: impl Into<Arc<str>>) -> Self {
        Self { context: Some(context.into()), ..self }
    }
}

impl From<&str> for Callback {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// Runs `handler`, and turns each way in which it can go wrong into an error.
pub(super) async fn run(handler: &Handler, call: Call) -> Result<(), CallbackError> {
    let mut caught = pin!(AssertUnwindSafe(async { handler(call).await }).catch_unwind());
    // A callback that never waits needs no timer.
    let ended = match caught.as_mut().now_or_never() {
        Some(ended) => Ok(ended),
        None => tokio::time::timeout(Callback::TIME_LIMIT, caught).await,
    };
    match ended {
        Ok(Ok(result)) => result.map_err(|error| CallbackError::Failed(with_causes(&*error))),
        Ok(Err(panic)) => Err(CallbackError::Panicked(panic_message(&*panic).into())),
        Err(_) => Err(CallbackError::TooSlow),
    }
}

/// Returns the text of `error`, followed by that of each cause which the text does not already include.
fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

pub(super) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
