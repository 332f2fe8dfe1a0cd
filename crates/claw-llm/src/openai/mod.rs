//! OpenAI Chat Completions and its dialects: <https://platform.openai.com/docs/api-reference/chat>.
//!
//! An answer's replay data is an object with its `reasoning_content`, `reasoning` or `reasoning_details`, and under
//! `calls` the fields of each call that are not ours to read, by the call's id. If reasoning came in tags before a call,
//! `content` has the text as it came.

mod request;
mod response;

pub(crate) use self::{request::Tool, response::Assembly};
use crate::{Api, Completion, ModelError, client::Call, endpoint::encode};

pub(crate) fn body(call: &Call<'_>) -> Result<Vec<u8>, ModelError> {
    encode(&request::Body::new(call))
}

pub(crate) async fn complete(call: &Call<'_>) -> Result<Completion, ModelError> {
    let mut assembly = Assembly::default();
    let endpoint = call.provider.endpoint(Api::OpenAi);
    endpoint.post(body(call)?, &mut assembly, call.request.partial).await?;
    assembly.finish(&call.provider.name)
}
