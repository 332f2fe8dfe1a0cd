//! Ollama's own chat API: <https://docs.ollama.com/api/chat>.
//!
//! Unlike Ollama's copy of Chat Completions, it can be told the size of the window, and to refuse a request that does not
//! fit. An answer's replay data is `{"thinking": TEXT}`.

mod request;
mod response;

pub(crate) use self::response::AnswerBuilder;
use crate::{Api, Completion, ModelError, client::Call, endpoint::encode};

/// The window that Ollama is asked for when none is set. The memory that it takes grows with the window.
pub const DEFAULT_OLLAMA_CONTEXT_TOKENS: u32 = 32_768;

pub(crate) fn body(call: &Call<'_>) -> Result<Vec<u8>, ModelError> {
    encode(&request::Body::new(call))
}

pub(crate) async fn complete(call: &Call<'_>) -> Result<Completion, ModelError> {
    let mut builder = AnswerBuilder::default();
    let endpoint = call.provider.endpoint(Api::Ollama);
    endpoint.post(body(call)?, &mut builder, call.request.partial).await?;
    Ok(builder.finish(&call.provider.name))
}
