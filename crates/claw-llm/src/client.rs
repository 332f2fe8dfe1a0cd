//! A model behind an HTTP API.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::Masker;

use crate::{Api, Completion, Model, ModelError, Request, anthropic, openai, provider::Provider};

/// The most characters in an error's message.
const MAX_MESSAGE_CHARS: usize = 400;

pub(crate) struct Client {
    name: String,
    /// What the provider calls the model.
    id: String,
    provider: Arc<Provider>,
}

impl Client {
    pub(crate) fn new(provider: Arc<Provider>, id: &str) -> Self {
        Self { name: format!("{}/{id}", provider.name), id: id.into(), provider }
    }

    /// Makes an error fit for a log. Masking comes first, since a key that is cut in two is no longer found.
    fn tidy(&self, error: ModelError) -> ModelError {
        let masked = Masker::new(self.provider.secrets.iter().cloned()).mask(&error.message);
        let mut chars = masked.chars().map(|c| if c.is_control() { ' ' } else { c });
        let mut message: String = chars.by_ref().take(MAX_MESSAGE_CHARS).collect();
        message.extend(chars.next().map(|_| '…'));
        ModelError { message, ..error }
    }
}

#[async_trait]
impl Model for Client {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        let result = match self.provider.api {
            Api::OpenAi => openai::complete(&self.provider, &self.id, request).await,
            Api::Anthropic => anthropic::complete(&self.provider, &self.id, request).await,
        };
        result.map_err(|error| self.tidy(error))
    }
}
