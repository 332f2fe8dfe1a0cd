//! OpenAI Chat Completions and its dialects: <https://platform.openai.com/docs/api-reference/chat>.
//!
//! An answer's replay data is an object with its `reasoning_content`, `reasoning` or `reasoning_details`, and under
//! `calls` the fields of each call that this client does not interpret, by the call's id. If reasoning came in tags
//! before a call,
//! `content` has the text as it came.

mod request;
mod response;

pub(crate) use self::{request::Tool, response::AnswerBuilder};
use crate::{Api, Completion, ModelError, client::Call, endpoint::encode};

pub(crate) fn body(call: &Call<'_>) -> Result<Vec<u8>, ModelError> {
    encode(&request::Body::new(call))
}

pub(crate) async fn complete(call: &Call<'_>) -> Result<Completion, ModelError> {
    let mut builder = AnswerBuilder::default();
    let endpoint = call.provider.endpoint(Api::OpenAi);
    endpoint.post(body(call)?, &mut builder, call.request.partial).await?;
    builder.finish(&call.provider.name)
}
