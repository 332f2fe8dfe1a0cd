//! A model behind an HTTP API.

use std::{borrow::Cow, sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::transcript::Entry;

use crate::{
    Api, Completion, Failure, Model, ModelError, ModelFacts, Request, adjustments::Adjustments,
    anthropic, known, ollama, openai, provider::Provider, responses,
};

/// The most times that one request is changed and sent again because a refusal names a part of it.
const MAX_ADJUSTMENTS: usize = 8;
const NO_VISION: &str = "\n[You cannot see the images in this message.]";

/// The [`Model`] for any model that a provider serves over HTTP.
pub(crate) struct Client {
    name: String,
    /// What the provider calls the model.
    id: String,
    provider: Arc<Provider>,
    facts: ModelFacts,
}

/// All that goes into the body of one request.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub provider: &'a Provider,
    /// What the provider calls the model.
    pub model: &'a str,
    pub request: Request<'a>,
    pub adjustments: &'a Adjustments,
}

impl Client {
    pub(crate) fn new(provider: Arc<Provider>, id: &str, facts: ModelFacts) -> Self {
        Self { name: format!("{}/{id}", provider.name), id: id.into(), provider, facts }
    }

    /// Sends the request. While the provider refuses a part that is not essential, sends it again without that part.
    async fn ask(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        let mut adjustments = self.provider.adjustment_cache.get(&self.id);
        let mut changes = Vec::new();
        loop {
            let tools = adjustments.allowed_tools(request.tools);
            let call = Call {
                provider: &self.provider,
                model: &self.id,
                request: Request { tools: &tools, ..*request },
                adjustments: &adjustments,
            };
            let error = match call.send().await {
                Ok(mut completion) => {
                    completion.left_out = adjustments.left_out(request);
                    self.remember(adjustments, &changes);
                    return Ok(completion);
                }
                Err(error) => error,
            };
            let next = Adjustments::after(&error, &call);
            let Some((next, change)) = next.filter(|_| changes.len() < MAX_ADJUSTMENTS) else {
                return Err(error);
            };
            changes.push((change, self.provider.sanitize(error)));
            adjustments = Arc::new(next);
        }
    }

    /// Logs and keeps the changes. It is called only after they have helped, since a refusal may name a parameter by
    /// chance.
    fn remember(&self, adjustments: Arc<Adjustments>, changes: &[(String, ModelError)]) {
        for (change, refusal) in changes {
            tracing::warn!(
                model = self.name,
                "{change}, since the provider said: {}",
                refusal.message
            );
        }
        if !changes.is_empty() {
            self.provider.adjustment_cache.set(&self.id, adjustments);
        }
    }

    /// Sanitizes an error, corrects its kind from what this client knows, and adds advice for the operator.
    fn explain(&self, mut error: ModelError, request: &Request<'_>) -> ModelError {
        let lower = error.message.to_lowercase();
        let id = self.id.to_lowercase();
        let mentions = |phrases: &[&str]| {
            let besides_id = lower.replace(&id, "");
            phrases.iter().any(|phrase| besides_id.contains(phrase))
        };
        // Servers without vision often answer 500.
        let names_image = mentions(&["image", "vision", "multimodal", "mmproj", "图片", "图像"]);
        if error.kind == Failure::Unavailable && names_image && has_images(request.entries) {
            error.kind = Failure::Rejected;
        }
        let is_gone = mentions(&["retired", "decommissioned", "been deprecated", "does not exist"]);
        if error.kind == Failure::Rejected && is_gone && lower.contains(&id) {
            error.kind = Failure::Misconfigured;
        }

        let provider = &self.provider.name;
        let retired = || known::retirement_advice(provider, &self.id);
        let advice = match error.kind {
            Failure::Misconfigured => {
                retired().or_else(|| Some(known::missing_model_advice(provider, &self.id)))
            }
            Failure::Auth if lower.starts_with("http 403") => retired(),
            Failure::Auth => self.provider.other_region.map(|other| {
                format!("if the key is for the other region, use the provider `{other}`")
            }),
            _ => None,
        };
        let mut error = self.provider.sanitize(error);
        if let Some(advice) = advice {
            error.message = format!("{}; {advice}", error.message);
        }
        error
    }
}

#[async_trait]
impl Model for Client {
    fn name(&self) -> &str {
        &self.name
    }

    fn facts(&self) -> ModelFacts {
        self.facts
    }

    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.provider.settings.timeout_s.into()))
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        let hides_images = self.facts.vision == Some(false) && has_images(request.entries);
        let entries = match hides_images {
            true => Cow::Owned(without_images(request.entries)),
            false => Cow::Borrowed(request.entries),
        };
        let context_tokens = self.facts.context_tokens.or(request.context_tokens);
        let request = Request { entries: &entries, context_tokens, ..*request };

        let mut completion =
            self.ask(&request).await.map_err(|error| self.explain(error, &request))?;
        if hides_images {
            completion.left_out.push("the images, since `vision` is false".into());
        }
        Ok(completion)
    }
}

impl Call<'_> {
    pub(crate) fn api(&self) -> Api {
        if self.adjustments.uses_responses { Api::Responses } else { self.provider.route.api }
    }

    /// Returns the request's body, as JSON.
    pub(crate) fn body(&self) -> Result<Vec<u8>, ModelError> {
        match self.api() {
            Api::OpenAi => openai::body(self),
            Api::Anthropic => anthropic::body(self),
            Api::Responses => responses::body(self),
            Api::Ollama => ollama::body(self),
        }
    }

    /// Returns the temperature to send, if there is one.
    pub(crate) fn temperature(&self) -> Option<f64> {
        self.request.temperature.filter(|_| self.adjustments.sends("temperature"))
    }

    /// Returns whether the prompt is to be marked for caching, on an API that has such marks.
    pub(crate) fn marks_cache(&self) -> bool {
        self.provider.settings.prompt_cache && self.adjustments.sends("cache_control")
    }

    async fn send(&self) -> Result<Completion, ModelError> {
        match self.api() {
            Api::OpenAi => openai::complete(self).await,
            Api::Anthropic => anthropic::complete(self).await,
            Api::Responses => responses::complete(self).await,
            Api::Ollama => ollama::complete(self).await,
        }
    }
}

fn has_images(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| matches!(entry, Entry::User(input) if !input.images.is_empty()))
}

fn without_images(entries: &[Entry]) -> Vec<Entry> {
    let mut entries = entries.to_vec();
    for entry in &mut entries {
        if let Entry::User(input) = entry
            && !input.images.is_empty()
        {
            input.images.clear();
            input.text.push_str(NO_VISION);
        }
    }
    entries
}
