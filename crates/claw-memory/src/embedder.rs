//! Vectors for texts.

use async_trait::async_trait;

use crate::MemoryError;

/// A model that turns texts into vectors.
#[async_trait]
pub trait Embedder: Send + Sync {
    /// Returns the model's name. Vectors that were made under another name are made again.
    fn name(&self) -> &str;

    /// Returns one vector for each text, in order and all of one length.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Embedder`] if the model does. A search then goes on by words alone.
    async fn embed(&self, texts: &[String], purpose: Purpose)
    -> Result<Vec<Vec<f32>>, MemoryError>;
}

/// What a text is embedded as. Some models embed queries and documents differently.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Purpose {
    /// Something to search with.
    Query,
    /// Something to be found.
    Memory,
}
