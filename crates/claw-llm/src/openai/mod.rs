//! OpenAI Chat Completions and its dialects: <https://platform.openai.com/docs/api-reference/chat>.
//!
//! An answer's replay data is an object with its `reasoning_content`, `reasoning` or `reasoning_details`, and under
//! `calls` the fields of each call that are not ours to read, by the call's id.

mod request;
mod response;

pub(crate) use self::response::Assembly;
use crate::{Completion, ModelError, Request, endpoint::encode, provider::Provider};

pub(crate) async fn complete(
    provider: &Provider,
    model: &str,
    request: &Request<'_>,
) -> Result<Completion, ModelError> {
    let body = encode(&request::Body::new(provider, model, request))?;
    let mut assembly = Assembly::default();
    provider.endpoint.post(body, &mut assembly, request.partial).await?;
    assembly.finish(&provider.name)
}
