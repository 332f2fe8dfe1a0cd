//! Anthropic Messages: <https://docs.anthropic.com/en/api/messages>.
//!
//! An answer's replay data lists its blocks in order: thinking as it came, `{"type": "text", "len": BYTES}` for a
//! piece of its text, and `{"type": "tool_use"}` for its next call. An answer without thinking has none.

mod request;
mod response;

use self::request::{Body, Thinking};
pub(crate) use self::{request::CacheControl, response::AnswerBuilder};
use crate::{Api, Completion, Failure, HistoryNeeds, ModelError, client::Call, endpoint::encode};

pub(crate) fn body(call: &Call<'_>) -> Result<Vec<u8>, ModelError> {
    encode(&Body::new(call, thinking(call)))
}

pub(crate) async fn complete(call: &Call<'_>) -> Result<Completion, ModelError> {
    let provider = call.provider;
    let ask = async |body: Vec<u8>| {
        let mut builder = AnswerBuilder::default();
        provider.endpoint(Api::Anthropic).post(body, &mut builder, call.request.partial).await?;
        Ok(builder.finish(&provider.name))
    };
    match ask(body(call)?).await {
        Err(error)
            if is_about_thinking(&error) && Body::new(call, thinking(call)).has_thinking() =>
        {
            tracing::info!(
                provider = provider.name,
                "earlier thinking was refused; asking without it"
            );
            ask(encode(&Body::new(call, Thinking::None))?).await
        }
        result => result,
    }
}

/// Chooses which earlier thinking to send back.
///
/// A thinking block's signature covers everything before it. Between turns, old messages and images are dropped, so the
/// signatures of earlier turns stop matching.
fn thinking(call: &Call<'_>) -> Thinking {
    match call.provider.history_needs {
        HistoryNeeds::Reasoning => Thinking::All,
        _ => Thinking::ThisTurn,
    }
}

fn is_about_thinking(error: &ModelError) -> bool {
    let phrases = ["bound to a different conversation", "signature", "cannot be modified"];
    error.kind == Failure::Rejected && phrases.iter().any(|phrase| error.message.contains(phrase))
}
