//! Vectors from OpenAI's Embeddings API.

use std::{fmt, sync::Arc};

use serde::Deserialize;
use serde_json::json;

use crate::{
    Api, Failure, ModelError,
    endpoint::{Endpoint, Reader, encode},
    fault,
    provider::Provider,
};

/// The most texts in one request for embeddings. DashScope is reported to take no more.
pub const MAX_EMBEDDING_BATCH: usize = 10;
/// The most bytes of a text that are embedded. A token is at least a byte, and OpenAI takes 8,192.
pub const MAX_EMBEDDING_TEXT_BYTES: usize = 8000;

/// Is sent for a blank text, which servers refuse along with its whole batch.
const BLANK: &str = ".";

/// An embedding model behind an HTTP API.
pub struct Embeddings {
    name: String,
    /// What the provider calls the model.
    id: String,
    provider: Arc<Provider>,
    endpoint: Endpoint,
}

#[derive(Default, Deserialize)]
struct EmbeddingsResponse {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    /// Servers built on Protocol Buffers leave out a zero.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embeddings {
    /// Returns the model's name, as `provider/model`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns one vector for each text, in order and all of one length. Each request is tried once.
    ///
    /// # Errors
    ///
    /// Fails if a request does, or if the vectors that come back cannot be used. The [`kind`](ModelError::kind) says
    /// whether to try again.
    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let mut vectors = Vec::with_capacity(texts.len());
        for batch in texts.chunks(MAX_EMBEDDING_BATCH) {
            vectors
                .extend(self.request(batch).await.map_err(|error| self.provider.sanitize(error))?);
        }
        let length = vectors.first().map_or(0, Vec::len);
        if vectors.iter().any(|vector| vector.is_empty() || vector.len() != length) {
            return Err(unusable("the vectors are empty, or differ in length"));
        }
        if !vectors.iter().flatten().all(|number| number.is_finite()) {
            return Err(unusable("a vector holds a number that is out of range"));
        }
        Ok(vectors)
    }

    pub(crate) fn new(provider: Arc<Provider>, id: &str) -> Result<Self, ModelError> {
        let name = format!("{}/{id}", provider.name);
        if provider.route.api == Api::Anthropic {
            return Err(ModelError::new(
                Failure::Misconfigured,
                format!(
                    "`{name}`: Anthropic's API has no embeddings; name a provider with `api: openai`"
                ),
            ));
        }
        Ok(Self { name, id: id.into(), endpoint: provider.openai_endpoint("embeddings"), provider })
    }

    async fn request(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let input: Vec<_> = texts.iter().map(|text| prepare_input(text)).collect();
        let body = json!({ "model": self.id, "input": input, "encoding_format": "float" });
        let mut answer = EmbeddingsResponse::default();
        self.endpoint.post(encode(&body)?, &mut answer, None).await?;

        answer.data.sort_by_key(|item| item.index);
        if !answer.data.iter().map(|item| item.index).eq(0..texts.len()) {
            return Err(unusable("the answer does not have one vector for each text"));
        }
        Ok(answer.data.into_iter().map(|item| item.embedding).collect())
    }
}

impl fmt::Debug for Embeddings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embeddings").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Reader for EmbeddingsResponse {
    fn event(&mut self, data: &[u8]) -> Result<(), ModelError> {
        Err(fault::from_success_body(data))
    }

    fn document(&mut self, body: &[u8]) -> Result<(), ModelError> {
        let answer =
            serde_json::from_slice(body).ok().filter(|answer: &Self| !answer.data.is_empty());
        *self = answer.ok_or_else(|| fault::from_success_body(body))?;
        Ok(())
    }

    fn has_stopped(&self) -> bool {
        false
    }
}

/// Returns `text` in a form that servers accept: not blank, and not too long.
fn prepare_input(text: &str) -> &str {
    match text.trim() {
        "" => BLANK,
        text => text.split_at(text.floor_char_boundary(MAX_EMBEDDING_TEXT_BYTES)).0,
    }
}

fn unusable(message: &str) -> ModelError {
    ModelError::new(Failure::Unavailable, message)
}
