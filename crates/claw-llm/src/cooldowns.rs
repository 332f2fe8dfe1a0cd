//! Which models have failed recently.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::{Failure, ModelError};

/// Remembers which models have failed recently, so that a [`Chain`](crate::Chain) asks its others first.
///
/// Its key is `provider/model`, since a provider's limits, outages and permissions apply to each model separately. It
/// holds at most one entry for each name.
///
/// A model on the list is not forbidden: it is asked last.
#[derive(Debug, Default)]
pub struct Cooldowns(Mutex<HashMap<String, Instant>>);

impl Cooldowns {
    /// How long a model is asked last after an outage or a rate limit, unless the provider gave a `Retry-After`.
    pub const SHORT: Duration = Duration::from_secs(30);
    /// The same after a failure that the operator must fix. It is also the longest that a provider can ask for.
    pub const LONG: Duration = Duration::from_secs(300);

    pub(crate) fn is_cooling(&self, model: &str) -> bool {
        self.lock().get(model).is_some_and(|until| Instant::now() < *until)
    }

    pub(crate) fn record_failure(&self, model: &str, error: &ModelError) {
        let cooldown = match error.kind {
            Failure::RateLimited | Failure::Unavailable => {
                error.retry_after.unwrap_or(Self::SHORT).min(Self::LONG)
            }
            Failure::Auth | Failure::Quota | Failure::Misconfigured => Self::LONG,
            // These concern one request only. One chat's bad request must not demote a model for all other chats.
            Failure::Overflow | Failure::Rejected => return,
        };
        self.lock().insert(model.to_owned(), Instant::now() + cooldown);
    }

    pub(crate) fn record_success(&self, model: &str) {
        self.lock().remove(model);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
