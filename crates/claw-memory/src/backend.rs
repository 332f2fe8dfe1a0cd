//! A memory service beside the built-in memory.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Hit, MemoryError};

/// An external memory service. It is sent an agent's shared conversations, and is searched for each new message.
///
/// # Errors
///
/// Both methods fail with [`MemoryError::Backend`] if the service cannot be reached, or refuses.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Sends an exchange to the service, which may take minutes. After an error, the same exchange is sent again.
    async fn record(&self, exchange: &Exchange) -> Result<(), MemoryError>;

    /// Returns up to `limit` hits, the best first.
    async fn search(&self, query: &str, limit: usize) -> Result<Vec<Hit>, MemoryError>;
}

/// Some rounds of one conversation. It does not change between tries.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Exchange {
    /// Its id, which is the same at each try, so that the service can drop a repeat.
    pub id: String,
    /// The conversation.
    pub conversation: String,
    /// What was said, in order.
    pub utterances: Vec<Utterance>,
}

/// One message of an [`Exchange`].
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Utterance {
    /// Its id within the conversation.
    pub id: String,
    /// Whether the agent said it. Other messages begin with a heading that names their sender.
    pub by_agent: bool,
    /// What was said.
    pub text: String,
    /// When it was said.
    pub time: Timestamp,
}

impl Exchange {
    /// The exchange `id` of `conversation`.
    pub fn new(
        id: impl Into<String>,
        conversation: impl Into<String>,
        utterances: Vec<Utterance>,
    ) -> Self {
        Self { id: id.into(), conversation: conversation.into(), utterances }
    }
}

impl Utterance {
    /// The message `id`, by someone other than the agent.
    pub fn new(id: impl Into<String>, text: impl Into<String>, time: Timestamp) -> Self {
        Self { id: id.into(), by_agent: false, text: text.into(), time }
    }
}
