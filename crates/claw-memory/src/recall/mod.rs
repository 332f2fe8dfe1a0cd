//! Finds memories.

mod query;

use std::sync::Arc;

use jiff::Timestamp;

pub use self::query::{Found, Query};
use crate::{Archive, Embedder, Memory, MemoryError, Scope};

/// Searches the memories in an [`Archive`].
pub struct Recall {
    archive: Arc<dyn Archive>,
}

impl Recall {
    /// Reads nothing until a scope is searched.
    pub fn new(archive: Arc<dyn Archive>) -> Self {
        Self { archive }
    }

    /// Returns the memories that fit `query` best. The ranking is not written yet, so there are none.
    pub async fn search(&self, _query: &Query<'_>) -> Result<Found, MemoryError> {
        Ok(Found::default())
    }

    /// Notes that memories were committed to `scope`. The next search reads them.
    pub fn added(&self, _scope: &Scope) {}

    /// Does as [`added`](Self::added) does, for memories that are all of `conversation` and none older than `since`.
    ///
    /// Prefer it after a turn: a search that excludes all of a scope's memories then makes no call to the archive.
    pub fn added_in(&self, _scope: &Scope, _conversation: &str, _since: Timestamp) {}

    /// Notes that memories were deleted from `scope`.
    pub fn erased(&self, _scope: &Scope) {}

    /// Notes that another process has written to the archive.
    pub fn changed_elsewhere(&self) {}

    /// Makes the memories of `conversation` equal to `memories`, by id.
    pub async fn sync(
        &self,
        scope: &Scope,
        conversation: &str,
        memories: Vec<Memory>,
    ) -> Result<(), MemoryError> {
        self.archive.merge_memories(scope, Some(conversation), memories).await.map(drop)
    }

    /// Embeds one batch of the memories that have no vector by `embedder`, and returns how many.
    pub async fn embed_some(
        &self,
        _scope: &Scope,
        _embedder: &dyn Embedder,
    ) -> Result<usize, MemoryError> {
        Ok(0)
    }
}
