//! Which models have failed lately.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::{Failure, ModelError};

/// Remembers which models have failed lately, so that a [`Chain`](crate::Chain) asks its others first.
///
/// It goes by `provider/model`, since providers limit, overload and forbid each model apart. It holds at most one
/// entry for each name.
#[derive(Debug, Default)]
pub struct Cooldowns(Mutex<HashMap<String, Instant>>);

impl Cooldowns {
    /// How long a model is passed over after an outage or a rate limit, unless it named a time itself.
    pub const SHORT: Duration = Duration::from_secs(30);
    /// How long after a failure that someone has to mend, and the most that a provider can ask for.
    pub const LONG: Duration = Duration::from_secs(300);

    pub(crate) fn is_cooling(&self, model: &str) -> bool {
        self.lock().get(model).is_some_and(|until| Instant::now() < *until)
    }

    pub(crate) fn failed(&self, model: &str, error: &ModelError) {
        let rest = match error.kind {
            Failure::RateLimited | Failure::Unavailable => {
                error.retry_after.unwrap_or(Self::SHORT).min(Self::LONG)
            }
            Failure::Auth | Failure::Quota | Failure::Misconfigured => Self::LONG,
            // These are faults of one request. One chat must not take a model from all others.
            Failure::Overflow | Failure::Rejected => return,
        };
        self.lock().insert(model.to_owned(), Instant::now() + rest);
    }

    pub(crate) fn answered(&self, model: &str) {
        self.lock().remove(model);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
