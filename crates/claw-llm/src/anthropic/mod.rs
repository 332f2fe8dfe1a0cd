//! Anthropic Messages: <https://docs.anthropic.com/en/api/messages>.
//!
//! An answer's replay data lists its blocks in order: thinking as it came, `{"type": "text", "len": BYTES}` for a
//! piece of its text, and `{"type": "tool_use"}` for its next call. An answer without thinking has none.

mod request;
mod response;

use self::request::{Body, Thinking};
pub(crate) use self::response::Assembly;
use crate::{
    Completion, Failure, HistoryNeeds, ModelError, Request, endpoint::encode, provider::Provider,
};

pub(crate) async fn complete(
    provider: &Provider,
    model: &str,
    request: &Request<'_>,
) -> Result<Completion, ModelError> {
    let ask = async |body: Vec<u8>| {
        let mut assembly = Assembly::default();
        provider.endpoint.post(body, &mut assembly, request.partial).await?;
        Ok(assembly.finish(&provider.name))
    };
    // A signature is bound to all that came before it, and between turns the window moves and images go.
    let thinking = match provider.history_needs {
        HistoryNeeds::Reasoning => Thinking::All,
        _ => Thinking::ThisTurn,
    };
    let (body, has_thinking) = {
        let body = Body::new(provider, model, request, thinking);
        (encode(&body)?, body.has_thinking())
    };
    match ask(body).await {
        Err(error) if has_thinking && blames_thinking(&error) => {
            tracing::info!(
                provider = provider.name,
                "earlier thinking was refused; asking without it"
            );
            ask(encode(&Body::new(provider, model, request, Thinking::None))?).await
        }
        result => result,
    }
}

fn blames_thinking(error: &ModelError) -> bool {
    let signs = ["bound to a different conversation", "signature", "cannot be modified"];
    error.kind == Failure::Rejected && signs.iter().any(|sign| error.message.contains(sign))
}
