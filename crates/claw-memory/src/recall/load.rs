//! Brings an index up to date with its archive: from stored blocks where there are some, and else from the memories.

use std::sync::Arc;

use tokio::sync::OwnedRwLockWriteGuard;

use super::{Recall, block::Block, cache::Slot, compute, index::Index, vectors::Vectors};
use crate::{IndexBlock, Memory, MemoryError, Scope};

/// How many new memories are asked for at first. If there are this many, the rest of their block may be stored.
pub(super) const FEW_MEMORIES: u32 = 128;
/// How many rows are read at a time otherwise. Commits can run between two pages.
const PAGE_SIZE: u32 = 2048;
/// More new text than this is indexed on a blocking thread.
const MAX_INLINE_BYTES: usize = 8192;

impl Recall {
    /// Adds the memories that the index has not seen. If some were deleted meanwhile, it is loaded afresh.
    pub(super) async fn read_memories(
        &self,
        scope: &Scope,
        slot: &Slot,
    ) -> Result<OwnedRwLockWriteGuard<Index>, MemoryError> {
        let mut index = Arc::clone(&slot.index).write_owned().await;
        while index.seen < Some(slot.changes) {
            // One read also serves the searches that have come since, and wait for this lock.
            let changes = self.cache().changes(scope, slot);
            let page = self.archive.memories(scope, index.last_number(), FEW_MEMORIES).await?;
            if page.revision != index.revision && !index.entries.is_empty() {
                *index = Index::default();
                continue;
            }
            index.revision = page.revision;
            let mut memories = page.memories;
            let mut has_more = memories.len() == FEW_MEMORIES as usize;
            if let Some(number) = memories.first().map(|(first, _)| IndexBlock::number_for(*first))
            {
                if let Some(finished) = index.unstored_block.take_if(|last| *last != number) {
                    // This stores it for the next start, unless another process has done so.
                    self.block(scope, finished).await?;
                }
                let range = IndexBlock::range(number);
                let (block, is_finished) = if has_more && index.last_number() < *range.start() {
                    self.block(scope, number).await?
                } else {
                    has_more |= memories.last().is_some_and(|(last, _)| last > range.end());
                    memories.retain(|(memory, _)| range.contains(memory));
                    (new_block(memories).await?, false)
                };
                index.unstored_block = (!is_finished).then_some(number);
                index.add(block);
            }
            if !has_more {
                index.seen = Some(changes);
            }
        }
        Ok(index)
    }

    /// Returns the block `number` of the scope, and whether it is finished, which means that no memory can be added to it.
    ///
    /// A block that is not stored is made from its memories, and stored if it is finished.
    async fn block(&self, scope: &Scope, number: u64) -> Result<(Block, bool), MemoryError> {
        if let Some(stored) = self.archive.index_block(scope, number).await? {
            if let Some(block) = compute(false, move || Block::decode(&stored)).await? {
                return Ok((block, true));
            }
            tracing::info!(%scope, number, "a block of the index is damaged or from another release, and is made again");
        }
        let range = IndexBlock::range(number);
        let mut memories = Vec::new();
        let mut last = range.start() - 1;
        let mut has_more = true;
        while has_more && last < *range.end() {
            let page = self.archive.memories(scope, last, PAGE_SIZE).await?.memories;
            has_more = page.len() == PAGE_SIZE as usize;
            last = page.last().map_or(last, |(last, _)| *last);
            memories.extend(page.into_iter().filter(|(memory, _)| range.contains(memory)));
        }
        let block = new_block(memories).await?;
        let is_finished = last >= *range.end();
        if is_finished
            && !block.facts.is_empty()
            && let Err(error) = self.archive.put_index_block(scope, block.encode(number)?).await
        {
            // The search is right all the same.
            tracing::warn!(%scope, %error, "a block of the index could not be stored, so the next start makes it again");
        }
        Ok((block, is_finished))
    }

    /// Adds the vectors by `model` that the index has not seen, and drops those by any other model.
    pub(super) async fn read_vectors(
        &self,
        scope: &Scope,
        slot: &Slot,
        model: &str,
        Index { vectors, entries, .. }: &mut Index,
    ) -> Result<(), MemoryError> {
        vectors.take_if(|vectors| vectors.model != model);
        let vectors = vectors.get_or_insert_with(|| Vectors::new(model).into());
        while vectors.seen < Some(slot.changes) {
            let after = vectors.last_number;
            let page = self.archive.vectors(scope, model, after, PAGE_SIZE).await?;
            vectors.extend(entries, &page)?;
            // Vectors of memories that the index has yet to read wait for the search that reads those.
            if page.len() < PAGE_SIZE as usize || vectors.last_number == after {
                vectors.seen = Some(slot.changes);
            }
        }
        Ok(())
    }
}

async fn new_block(memories: Vec<(u64, Memory)>) -> Result<Block, MemoryError> {
    let bytes: usize = memories.iter().map(|(_, memory)| memory.text.len()).sum();
    compute(bytes <= MAX_INLINE_BYTES, move || Block::new(&memories)).await
}
