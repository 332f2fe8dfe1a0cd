//! A store is an [`Archive`] too. This one leaves that to `claw-memory`.

use async_trait::async_trait;
use claw_memory::{Archive, IndexBlock, Memory, MemoryError, Merged, Page, Scope, Tally};

use super::MemoryStore;

#[async_trait]
impl Archive for MemoryStore {
    async fn memories(&self, scope: &Scope, after: u64, limit: u32) -> Result<Page, MemoryError> {
        self.archive.memories(scope, after, limit).await
    }

    async fn memories_at(
        &self,
        scope: &Scope,
        numbers: Vec<u64>,
    ) -> Result<Vec<Option<Memory>>, MemoryError> {
        self.archive.memories_at(scope, numbers).await
    }

    async fn merge_memories(
        &self,
        scope: &Scope,
        conversation: Option<&str>,
        memories: Vec<Memory>,
    ) -> Result<Merged, MemoryError> {
        self.archive.merge_memories(scope, conversation, memories).await
    }

    async fn unembedded(
        &self,
        scope: &Scope,
        model: &str,
        limit: u32,
    ) -> Result<Vec<(u64, Memory)>, MemoryError> {
        self.archive.unembedded(scope, model, limit).await
    }

    async fn put_vectors(
        &self,
        scope: &Scope,
        model: &str,
        vectors: Vec<(u64, Vec<i8>)>,
    ) -> Result<(), MemoryError> {
        self.archive.put_vectors(scope, model, vectors).await
    }

    async fn vectors(
        &self,
        scope: &Scope,
        model: &str,
        after: u64,
        limit: u32,
    ) -> Result<Vec<(u64, Vec<i8>)>, MemoryError> {
        self.archive.vectors(scope, model, after, limit).await
    }

    async fn scopes(&self, prefix: &str) -> Result<Vec<Tally>, MemoryError> {
        self.archive.scopes(prefix).await
    }

    async fn index_block(
        &self,
        scope: &Scope,
        number: u64,
    ) -> Result<Option<IndexBlock>, MemoryError> {
        self.archive.index_block(scope, number).await
    }

    async fn put_index_block(&self, scope: &Scope, block: IndexBlock) -> Result<(), MemoryError> {
        self.archive.put_index_block(scope, block).await
    }
}
