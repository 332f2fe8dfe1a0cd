//! OpenAI Responses: <https://platform.openai.com/docs/api-reference/responses>.
//!
//! Nothing is stored at the provider. An answer's replay data is `{"model": ID, "items": [...]}`, with its output items
//! as they came. An answer that is only words, with no reasoning or phase, has none.

mod request;
mod response;

use self::request::{Body, output_limit};
pub(crate) use self::response::AnswerBuilder;
use crate::{Api, Completion, Failure, ModelError, client::Call, endpoint::encode};

pub(crate) fn body(call: &Call<'_>) -> Result<Vec<u8>, ModelError> {
    encode(&Body::new(call))
}

pub(crate) async fn complete(call: &Call<'_>) -> Result<Completion, ModelError> {
    let ask = async |body: Vec<u8>| {
        let mut builder = AnswerBuilder::with_limit(output_limit(call));
        let endpoint = call.provider.endpoint(Api::Responses);
        endpoint.post(body, &mut builder, call.request.partial).await?;
        builder.finish(&call.provider.name, call.model)
    };
    match ask(body(call)?).await {
        Err(error) if is_about_items(&error) && Body::new(call).has_replayed_items() => {
            tracing::info!(
                provider = call.provider.name,
                "earlier reasoning was refused; asking without it"
            );
            ask(encode(&Body::without_replay(call))?).await
        }
        result => result,
    }
}

/// Reasoning is encrypted for one account, so it is refused after a change of keys.
fn is_about_items(error: &ModelError) -> bool {
    let message = error.message.to_lowercase();
    let is_refusal = matches!(error.kind, Failure::Rejected | Failure::Misconfigured);
    is_refusal && ["encrypted", "item"].iter().any(|word| message.contains(word))
}
