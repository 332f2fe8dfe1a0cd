//! What can go wrong with a world.

use claw_agent::AgentError;
use claw_store::StoreError;

/// Why something could not be done in a world.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum WorldError {
    /// The agent has a world already.
    #[error("this agent has a world already, and it is never overwritten")]
    Exists,
    /// The persona is not written yet, or cannot be read.
    #[error("{0}")]
    Persona(String),
    /// The model's proposal broke the world's rules, and so did its second try.
    #[error("the model's proposal was refused: {0}")]
    Invalid(String),
    /// The agent, its model or the store failed.
    #[error(transparent)]
    Agent(#[from] AgentError),
}

impl From<StoreError> for WorldError {
    fn from(error: StoreError) -> Self {
        Self::Agent(error.into())
    }
}
