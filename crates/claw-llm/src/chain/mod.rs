//! Retries and fallback.

#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use crate::{Completion, Cooldowns, Failure, Model, ModelError, Request};

/// A model and its fallbacks, in the order in which they are asked.
#[derive(Clone)]
pub struct Chain {
    models: Vec<Arc<dyn Model>>,
    cooldowns: Arc<Cooldowns>,
}

/// One try of one model.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attempt<'a> {
    /// The model's name.
    pub model: &'a str,
    /// How long it took, without any wait before it.
    pub elapsed: Duration,
    /// How it ended.
    pub result: Result<&'a Completion, &'a ModelError>,
}

/// How long to keep at one model.
#[derive(Clone, Copy)]
struct Patience {
    tries: u32,
    longest_wait: Duration,
}

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const WITH_FALLBACK: Patience = Patience { tries: 2, longest_wait: Duration::from_secs(5) };
const LAST_RESORT: Patience = Patience { tries: Chain::MAX_TRIES, longest_wait: Chain::MAX_WAIT };

impl Chain {
    /// The most tries that one model gets for one request. One with a fallback behind it gets two.
    pub const MAX_TRIES: u32 = 4;
    /// The longest `Retry-After` that is waited out. With a fallback at hand it is five seconds.
    pub const MAX_WAIT: Duration = Duration::from_secs(120);

    /// A chain of `models`, best first. Chains that share `cooldowns` learn from each other's failures.
    pub fn new(models: Vec<Arc<dyn Model>>, cooldowns: Arc<Cooldowns>) -> Self {
        Self { models, cooldowns }
    }

    /// Returns whether its best model [is plain](Model::is_plain).
    pub fn is_plain(&self) -> bool {
        self.models.first().is_some_and(|model| model.is_plain())
    }

    /// Returns the [context window](Model::context_tokens) of its best model, if that knows it.
    pub fn context_tokens(&self) -> Option<u32> {
        self.models.first()?.context_tokens()
    }

    /// Asks until a model answers or all have failed, and reports each try to `observe`.
    ///
    /// Models that are cooling down are asked last. [`Failure::Overflow`] comes back at once, for the caller to
    /// shorten the request. Otherwise the error is the first [`Failure::Rejected`], on which the caller may be able
    /// to act, or else that of the first model asked.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        observe: &mut (dyn FnMut(Attempt<'_>) + Send),
    ) -> Result<Completion, ModelError> {
        let mut order: Vec<&dyn Model> = self.models.iter().map(Arc::as_ref).collect();
        order.sort_by_cached_key(|model| self.cooldowns.is_cooling(model.name()));

        let mut errors = Vec::new();
        for (place, model) in order.iter().enumerate() {
            let patience = if place + 1 < order.len() { WITH_FALLBACK } else { LAST_RESORT };
            match persist(*model, patience, request, observe).await {
                Ok(completion) => {
                    self.cooldowns.answered(model.name());
                    return Ok(completion);
                }
                Err(error) if error.kind == Failure::Overflow => return Err(error),
                Err(error) => {
                    self.cooldowns.failed(model.name(), &error);
                    errors.push(error);
                }
            }
        }
        let telling = errors.into_iter().min_by_key(|error| error.kind != Failure::Rejected);
        Err(telling.unwrap_or_else(|| ModelError::new(Failure::Misconfigured, "no model is set")))
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.models.iter().map(|model| model.name())).finish()
    }
}

async fn persist(
    model: &dyn Model,
    patience: Patience,
    request: &Request<'_>,
    observe: &mut (dyn FnMut(Attempt<'_>) + Send),
) -> Result<Completion, ModelError> {
    let mut tries = 0;
    loop {
        let started = Instant::now();
        let result = model.complete(request).await;
        tries += 1;
        observe(Attempt {
            model: model.name(),
            elapsed: started.elapsed(),
            result: result.as_ref(),
        });
        match result.as_ref().err().and_then(|error| patience.wait(error, tries)) {
            Some(wait) => sleep(wait).await,
            None => return result,
        }
    }
}

impl Patience {
    /// Returns the wait before another try, or `None` to give this model up.
    fn wait(self, error: &ModelError, tries: u32) -> Option<Duration> {
        let passing = matches!(error.kind, Failure::RateLimited | Failure::Unavailable);
        let asked = error.retry_after.unwrap_or_default();
        if !passing || tries >= self.tries || asked > self.longest_wait {
            return None;
        }
        // The jitter comes on top of `Retry-After` too, or all chats that were told the same time would return at once.
        let backoff = FIRST_BACKOFF * (1 << (tries - 1));
        Some(asked.max(backoff / 2) + backoff.mul_f64(fastrand::f64() / 2.0))
    }
}
