//! Retries and fallback.

#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc, time::Duration};

use claw_protocol::reply::{has_written_call, visible};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    Completion, CompletionStream, Cooldowns, Failure, Model, ModelError, ModelFacts, Request, Usage,
};

/// A model and its fallbacks, in the order in which they are asked.
#[derive(Clone)]
pub struct Chain {
    models: Vec<Arc<dyn Model>>,
    cooldowns: Arc<Cooldowns>,
    retries: bool,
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
    /// The tokens that it used, if the provider said. An answer that was of no use is paid for too.
    pub usage: Option<Usage>,
}

/// How often one model is tried, and the longest `Retry-After` that is waited out.
#[derive(Clone, Copy)]
struct RetryPolicy {
    tries: u32,
    longest_wait: Duration,
}

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// How many times `max_tokens` may be doubled for a model that spends all of them on reasoning.
const MAX_DOUBLINGS: u32 = 2;
const ONE_TRY: RetryPolicy = RetryPolicy { tries: 1, longest_wait: Duration::ZERO };
const WITH_FALLBACK: RetryPolicy = RetryPolicy { tries: 2, longest_wait: Duration::from_secs(5) };
const LAST_RESORT: RetryPolicy =
    RetryPolicy { tries: Chain::MAX_TRIES, longest_wait: Chain::MAX_WAIT };

impl Chain {
    /// The most tries that one model gets for one request. One with a fallback behind it gets two.
    pub const MAX_TRIES: u32 = 4;
    /// The longest `Retry-After` that is waited out. With a fallback at hand it is five seconds.
    pub const MAX_WAIT: Duration = Duration::from_secs(120);

    /// A chain of `models`, best first. Chains that share `cooldowns` learn from each other's failures.
    pub fn new(models: Vec<Arc<dyn Model>>, cooldowns: Arc<Cooldowns>) -> Self {
        Self { models, cooldowns, retries: true }
    }

    /// Gives each model a single try, for a caller that will try again later anyway.
    #[must_use]
    pub fn without_retries(self) -> Self {
        Self { retries: false, ..self }
    }

    /// Returns the names of its models, best first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.models.iter().map(|model| model.name())
    }

    /// Returns whether its best model [is plain](Model::is_plain).
    pub fn is_plain(&self) -> bool {
        self.models.first().is_some_and(|model| model.is_plain())
    }

    /// Returns whether its best model may be sent pictures, which is so unless the operator has stated otherwise.
    pub fn has_vision(&self) -> bool {
        self.models.first().is_some_and(|model| model.facts().vision != Some(false))
    }

    /// Returns the [context window](Model::context_tokens) of its best model, if that knows it.
    pub fn context_tokens(&self) -> Option<u32> {
        self.models.first()?.context_tokens()
    }

    /// Returns the [facts](Model::facts) about the model called `name`, if it is in the chain.
    pub fn facts(&self, name: &str) -> Option<ModelFacts> {
        self.models.iter().find(|model| model.name() == name).map(|model| model.facts())
    }

    /// Returns the window to which requests should be cut, given the one that the caller was `configured` with.
    ///
    /// A stated fact about the best model wins. A limit that the model knows itself can only make the window smaller.
    pub fn window(&self, configured: u32) -> u32 {
        let stated = self.models.first().and_then(|model| model.facts().context_tokens);
        stated.unwrap_or(configured).min(self.context_tokens().unwrap_or(u32::MAX))
    }

    /// Asks until a model answers or all have failed, and reports each try to `observe`.
    ///
    /// Models that are cooling down are asked last.
    ///
    /// # Errors
    ///
    /// [`Failure::Overflow`] comes back at once, for the caller to shorten the request. Otherwise the error is the
    /// first [`Failure::Rejected`], on which the caller may be able to act, or else that of the first model asked.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        observe: &mut (dyn FnMut(Attempt<'_>) + Send),
    ) -> Result<Completion, ModelError> {
        self.complete_while(request, observe, &|| true).await
    }

    /// Like [`complete`](Self::complete), but yields the answer as it arrives. The stream takes the place of the
    /// request's [`partial`](Request::partial).
    ///
    /// Retries and fallbacks happen only until the stream has yielded something. See [`CompletionStream`].
    pub fn stream<'a>(&self, request: Request<'a>) -> CompletionStream<'a> {
        CompletionStream::new(self.clone(), request)
    }

    /// Like [`complete`](Self::complete), but returns the latest error as soon as `may_try_again` is false.
    pub(crate) async fn complete_while(
        &self,
        request: &Request<'_>,
        observe: &mut (dyn FnMut(Attempt<'_>) + Send),
        may_try_again: &(dyn Fn() -> bool + Sync),
    ) -> Result<Completion, ModelError> {
        let mut order: Vec<&dyn Model> = self.models.iter().map(Arc::as_ref).collect();
        order.sort_by_cached_key(|model| self.cooldowns.is_cooling(model.name()));

        let mut errors = Vec::new();
        for (index, model) in order.iter().enumerate() {
            let policy = match (self.retries, index + 1 < order.len()) {
                (false, _) => ONE_TRY,
                (true, true) => WITH_FALLBACK,
                (true, false) => LAST_RESORT,
            };
            // The window is that of the best model, and a local fallback may not have the memory for it.
            let is_best = self.models.first().is_some_and(|best| best.name() == model.name());
            let request =
                Request { context_tokens: request.context_tokens.filter(|_| is_best), ..*request };
            match complete_with_retries(*model, policy, request, observe, may_try_again).await {
                Ok(completion) => {
                    self.cooldowns.record_success(model.name());
                    return Ok(completion);
                }
                Err(error) if error.kind == Failure::Overflow => return Err(error),
                Err(error) => {
                    self.cooldowns.record_failure(model.name(), &error);
                    if !may_try_again() {
                        return Err(error);
                    }
                    errors.push(error);
                }
            }
        }
        let most_useful = errors.into_iter().min_by_key(|error| error.kind != Failure::Rejected);
        Err(most_useful
            .unwrap_or_else(|| ModelError::new(Failure::Misconfigured, "no model is set")))
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

/// Tries one model until it answers, `policy` runs out, or its [time](Model::timeout) does.
async fn complete_with_retries(
    model: &dyn Model,
    policy: RetryPolicy,
    mut request: Request<'_>,
    observe: &mut (dyn FnMut(Attempt<'_>) + Send),
    may_try_again: &(dyn Fn() -> bool + Sync),
) -> Result<Completion, ModelError> {
    let first_started = Instant::now();
    let time_limit = model.timeout().unwrap_or(Duration::MAX);
    let time_left = || time_limit.saturating_sub(first_started.elapsed());
    let mut tries = 0;
    loop {
        let started = Instant::now();
        let mut result = timeout(time_left(), model.complete(&request))
            .await
            .unwrap_or_else(|_| Err(ModelError::too_slow(time_limit)));
        tries += 1;
        let usage = result.as_ref().ok().and_then(|completion| completion.usage);
        if let Ok(completion) = &result
            && request.needs_answer
            && is_empty(completion)
        {
            let message = if completion.truncated {
                format!(
                    "all {} tokens were used before the answer began (max_tokens)",
                    request.max_tokens
                )
            } else {
                "the answer was empty, or held only reasoning".to_owned()
            };
            if completion.truncated && tries <= MAX_DOUBLINGS {
                request.max_tokens = raised_max_tokens(&request, usage);
            }
            result = Err(ModelError::new(Failure::Unavailable, message));
        }
        observe(Attempt {
            model: model.name(),
            elapsed: started.elapsed(),
            result: result.as_ref(),
            usage,
        });
        match result.as_ref().err().and_then(|error| policy.wait(error, tries)) {
            Some(wait) if wait < time_left() && may_try_again() => sleep(wait).await,
            _ => return result,
        }
    }
}

/// A call that was written as text counts as an answer, since the caller has a better remedy than repeating the
/// request.
fn is_empty(Completion { answer, .. }: &Completion) -> bool {
    answer.calls.is_empty() && visible(&answer.text).is_empty() && !has_written_call(&answer.text)
}

/// Returns twice the request's `max_tokens`, or as much of that as fits the window beside the prompt.
fn raised_max_tokens(request: &Request<'_>, usage: Option<Usage>) -> u32 {
    let prompt = usage.map_or(0, |usage| u32::try_from(usage.input).unwrap_or(u32::MAX));
    let free = request.context_tokens.unwrap_or(u32::MAX).saturating_sub(prompt);
    request.max_tokens.saturating_mul(2).min(free).max(request.max_tokens)
}

impl RetryPolicy {
    /// Returns the wait before another try, or `None` to give up on this model.
    fn wait(self, error: &ModelError, tries: u32) -> Option<Duration> {
        let is_transient = matches!(error.kind, Failure::RateLimited | Failure::Unavailable);
        let retry_after = error.retry_after.unwrap_or_default();
        if !is_transient || tries >= self.tries || retry_after > self.longest_wait {
            return None;
        }
        // The jitter comes on top of `Retry-After` too, or all chats that were told the same time would return at once.
        let backoff = FIRST_BACKOFF * (1 << (tries - 1));
        Some(retry_after.max(backoff / 2) + backoff.mul_f64(fastrand::f64() / 2.0))
    }
}
