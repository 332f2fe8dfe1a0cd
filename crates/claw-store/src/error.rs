//! What can go wrong with a store.

/// Why a store could not do as it was asked. A commit that fails has changed nothing.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The batch was made for a state that has since changed. Read the state again, and then decide again.
    #[error("the store has changed meanwhile: {0}")]
    Conflict(String),
    /// The disk is full, or the database cannot be reached. The same call may pass later.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// What is stored is damaged or cannot be understood, or the database refused a value. Trying again will not help.
    #[error("the store holds something unreadable: {0}")]
    Unreadable(String),
    /// The other nodes have evicted this one and taken over its work. It can commit nothing more.
    #[error("this node was away for too long, and the others have taken over its work")]
    Evicted,
    /// The store's URL is wrong, or names something that cannot be used.
    #[error("{0}")]
    Misconfigured(String),
    /// A later release has written this store.
    #[error("the store has format {found}, and this release reads up to {supported}; upgrade claw")]
    TooNew {
        /// The store's format version.
        found: u32,
        /// The newest version that this release knows.
        supported: u32,
    },
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<claw_protocol::ParseIdError> for StoreError {
    fn from(error: claw_protocol::ParseIdError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<StoreError> for claw_memory::MemoryError {
    fn from(error: StoreError) -> Self {
        Self::Archive(error.to_string())
    }
}
