//! What can go wrong with memory.

/// Why something could not be remembered or recalled. Its text includes the cause, and never holds a secret.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryError {
    /// The store of memories failed.
    #[error("{0}")]
    Archive(String),
    /// The embedding model failed.
    #[error("the embedder failed: {0}")]
    Embedder(String),
    /// The memory service failed.
    #[error("the memory backend failed: {0}")]
    Backend(String),
    /// The note-taking model gave no usable notes.
    #[error("no notes were taken: {0}")]
    Notes(String),
    /// A notebook's file could not be read or written.
    #[error("{0}")]
    Notebook(String),
}
