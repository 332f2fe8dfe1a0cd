//! Anthropic Messages: <https://docs.anthropic.com/en/api/messages>.
//!
//! An answer's replay data lists its blocks in order: thinking as it came, `{"type": "text", "len": BYTES}` for a
//! piece of its text, and `{"type": "tool_use"}` for its next call. An answer without thinking has none.

mod request;
mod response;

use self::request::{Body, Thinking};
pub(crate) use self::{request::Cache, response::Assembly};
use crate::{Api, Completion, Failure, HistoryNeeds, ModelError, client::Call, endpoint::encode};

pub(crate) fn body(call: &Call<'_>) -> Result<Vec<u8>, ModelError> {
    encode(&Body::new(call, thinking(call)))
}

pub(crate) async fn complete(call: &Call<'_>) -> Result<Completion, ModelError> {
    let provider = call.provider;
    let ask = async |body: Vec<u8>| {
        let mut assembly = Assembly::default();
        provider.endpoint(Api::Anthropic).post(body, &mut assembly, call.request.partial).await?;
        Ok(assembly.finish(&provider.name))
    };
    match ask(body(call)?).await {
        Err(error) if blames_thinking(&error) && Body::new(call, thinking(call)).has_thinking() => {
            tracing::info!(
                provider = provider.name,
                "earlier thinking was refused; asking without it"
            );
            ask(encode(&Body::new(call, Thinking::None))?).await
        }
        result => result,
    }
}

/// A signature is bound to all that came before it, and between turns the window moves and images go.
fn thinking(call: &Call<'_>) -> Thinking {
    match call.provider.history_needs {
        HistoryNeeds::Reasoning => Thinking::All,
        _ => Thinking::ThisTurn,
    }
}

fn blames_thinking(error: &ModelError) -> bool {
    let signs = ["bound to a different conversation", "signature", "cannot be modified"];
    error.kind == Failure::Rejected && signs.iter().any(|sign| error.message.contains(sign))
}
