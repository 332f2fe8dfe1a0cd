//! One request to one model.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::{
    tool::ToolSpec,
    transcript::{Answer, Entry},
};

use crate::{AudioModel, ModelFacts, Partial};

/// A language model. Implement it to bring one that no provider serves.
///
/// ```
/// use claw_llm::{Completion, Model, ModelError, Request, protocol::transcript::Answer};
///
/// struct Parrot;
///
/// #[async_trait::async_trait]
/// impl Model for Parrot {
///     fn name(&self) -> &str {
///         "mine/parrot"
///     }
///
///     async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
///         let newest = request.entries.last().map_or("", |entry| entry.text());
///         Ok(Answer::new(newest, Vec::new()).into())
///     }
/// }
/// ```
#[async_trait]
pub trait Model: Send + Sync {
    /// Returns its name as the config writes it: `provider/model`.
    fn name(&self) -> &str;

    /// Returns whether it can only chat. Such a model calls no tools, and would repeat headings and rules instead of
    /// following them, so a caller should give it only the text of the conversation.
    #[doc(alias = "is_chat_only")]
    fn is_plain(&self) -> bool {
        false
    }

    /// Returns the most tokens that a request and its answer may have together, if it knows.
    fn context_tokens(&self) -> Option<u32> {
        None
    }

    /// Returns what the operator has stated about it.
    fn facts(&self) -> ModelFacts {
        ModelFacts::default()
    }

    /// Returns how long a [`Chain`](crate::Chain) may spend on it for one request, all tries together.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// Makes one attempt. It does not wait for an outage or a rate limit to pass.
    ///
    /// # Errors
    ///
    /// The error's [`kind`](ModelError::kind) tells a [`Chain`](crate::Chain) whether to try again.
    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError>;
}

/// Looks models up by the names that a config uses. A `Vec` of models is one, and finds each by its
/// [name](Model::name).
#[doc(alias = "Registry")]
pub trait Catalog: Send + Sync {
    /// Returns the model called `provider/model`, without any I/O.
    ///
    /// # Errors
    ///
    /// Fails with [`Failure::Misconfigured`] if there is no such model, and with [`Failure::Auth`] if its provider has
    /// no key.
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError>;

    /// Returns the speech model called `provider/model`, without any I/O. By default there is none.
    ///
    /// # Errors
    ///
    /// Fails as [`model`](Self::model) does.
    fn audio_model(&self, name: &str) -> Result<Arc<dyn AudioModel>, ModelError> {
        Err(ModelError::new(Failure::Misconfigured, format!("there is no speech model `{name}`")))
    }
}

/// What a model is asked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The conversation. Every call in it has its result.
    pub entries: &'a [Entry],
    /// The tools on offer.
    pub tools: &'a [&'a ToolSpec],
    /// The most tokens that the answer may have.
    pub max_tokens: u32,
    /// Sent only when set.
    pub temperature: Option<f64>,
    /// Where the answer's text is kept up to date while it arrives.
    pub partial: Option<&'a Partial>,
    /// The context window that the request was made to fit, for a server that must be told it.
    /// A [`Chain`](crate::Chain) passes it to its best model only.
    pub context_tokens: Option<u32>,
    /// Whether a [`Chain`](crate::Chain) treats an answer with neither words nor calls as a failure of the server.
    /// Reasoning does not count as words.
    pub needs_answer: bool,
}

/// What a model answered.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Completion {
    /// Its words and calls. Reasoning that came in its own field is only in `replay`; `<think>` tags are still in the
    /// text. Call ids are present and distinct, and a call that was cut off is left out.
    pub answer: Answer,
    /// Whether it stopped because it ran into `max_tokens`.
    pub truncated: bool,
    /// What it cost, if the provider said.
    pub usage: Option<Usage>,
    /// The parts of the request that the model was not sent, each as a phrase for the operator that gives the reason.
    pub left_out: Vec<String>,
}

/// Tokens used by one request.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input: u64,
    /// The part of the prompt that was read from the provider's cache.
    pub cached: u64,
    /// The answer, reasoning included.
    pub output: u64,
}

/// A failed request.
///
/// It has no [`source`](std::error::Error::source). The causes are part of `message`, where secrets can be masked.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{}: {message}", kind.as_str())]
#[non_exhaustive]
pub struct ModelError {
    /// What the caller can do about it.
    pub kind: Failure,
    /// A short explanation for the operator, without the provider's key. It must never be sent to a chat.
    pub message: String,
    /// How long the provider asked us to wait.
    pub retry_after: Option<Duration>,
    /// Whether this may be a refusal of the request's content, although `kind` blames the key or the server.
    ///
    /// Firewalls refuse content with a 403, and content filters with an error inside a 200.
    pub may_be_refusal: bool,
}

/// The classes of [`ModelError`].
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
#[doc(alias = "ErrorKind")]
pub enum Failure {
    /// Too many requests; a later one may succeed.
    RateLimited,
    /// The network, a time-out, a cut stream or the server; a later request may succeed.
    Unavailable,
    /// The key is missing, wrong or not allowed.
    Auth,
    /// The account has no credit left.
    Quota,
    /// The URL, the provider or the model's name is wrong.
    Misconfigured,
    /// The request is too long for the model; a shorter one may succeed.
    Overflow,
    /// This request was refused; others may succeed.
    Rejected,
}

impl Completion {
    claw_protocol::setters! {
        set with_truncated(truncated: bool);
        some with_usage(usage: Usage);
        list with_left_out(left_out: String);
    }
}

impl Usage {
    /// Returns the usage of a request of which nothing was read from a cache.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, cached: 0, output }
    }

    claw_protocol::setters! {
        set with_cached(cached: u64);
    }
}

impl<'a> Request<'a> {
    /// A request with no tools and room for 8,192 tokens of answer.
    pub fn new(system: &'a str, entries: &'a [Entry]) -> Self {
        Self {
            system,
            entries,
            tools: &[],
            max_tokens: 8192,
            temperature: None,
            partial: None,
            context_tokens: None,
            needs_answer: false,
        }
    }

    claw_protocol::setters! {
        set with_tools(tools: &'a [&'a ToolSpec]);
        set with_max_tokens(max_tokens: u32);
        some with_temperature(temperature: f64);
        some with_partial(partial: &'a Partial);
        some with_context_tokens(context_tokens: u32);
        set with_needs_answer(needs_answer: bool);
    }
}

impl Catalog for Vec<Arc<dyn Model>> {
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        let found = self.iter().find(|model| model.name() == name);
        found.cloned().ok_or_else(|| {
            let names: Vec<_> = self.iter().map(|model| model.name()).collect();
            let message =
                format!("there is no model `{name}`; the models are [{}]", names.join(", "));
            ModelError::new(Failure::Misconfigured, message)
        })
    }
}

impl From<Answer> for Completion {
    fn from(answer: Answer) -> Self {
        Self { answer, ..Self::default() }
    }
}

impl ModelError {
    /// A failure with no `retry_after`.
    pub fn new(kind: Failure, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, may_be_refusal: false }
    }

    /// The failure of a model that has used up its time.
    pub(crate) fn too_slow(limit: Duration) -> Self {
        let message = format!("no whole answer within {} s (timeout_s)", limit.as_secs());
        Self::new(Failure::Unavailable, message)
    }

    claw_protocol::setters! {
        some with_retry_after(retry_after: Duration);
        set with_may_be_refusal(may_be_refusal: bool);
    }
}

impl Failure {
    /// Returns the word that logs and metrics use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RateLimited => "rate_limited",
            Self::Unavailable => "unavailable",
            Self::Auth => "auth",
            Self::Quota => "quota",
            Self::Misconfigured => "misconfigured",
            Self::Overflow => "overflow",
            Self::Rejected => "rejected",
        }
    }
}
