//! A model behind an HTTP API.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Api, Completion, Model, ModelError, Request, anthropic, openai, provider::Provider};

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
        result.map_err(|error| self.provider.tidy(error))
    }
}
