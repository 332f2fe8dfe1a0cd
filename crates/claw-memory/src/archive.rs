//! Where memories are kept.

use std::ops::RangeInclusive;

use async_trait::async_trait;

use crate::{Memory, MemoryError, Scope};

/// The durable rows from which [`Recall`](crate::Recall) builds its indexes.
///
/// Each memory has a number. Within a scope, numbers start at 1, rise in the order of their commits and are never
/// used twice, so a reader that asks for what follows the last number it saw misses nothing.
///
/// # Errors
///
/// Every method fails with [`MemoryError::Archive`] if the rows cannot be read or written. An unknown scope is empty,
/// and no error.
#[async_trait]
#[doc(alias = "MemoryStore")]
pub trait Archive: Send + Sync {
    /// Returns the first `limit` memories whose numbers are greater than `after`.
    async fn memories(&self, scope: &Scope, after: u64, limit: u32) -> Result<Page, MemoryError>;

    /// Returns for each number its memory, unless that has been deleted.
    async fn memories_at(
        &self,
        scope: &Scope,
        numbers: Vec<u64>,
    ) -> Result<Vec<Option<Memory>>, MemoryError>;

    /// Adds all of `memories`, or none if it fails. Their ids must differ. Each replaces a stored memory with the same
    /// id, unless the two are equal.
    ///
    /// With a `conversation`, only that conversation's memories are compared, and those of them whose ids are not in
    /// `memories` are deleted.
    async fn merge_memories(
        &self,
        scope: &Scope,
        conversation: Option<&str>,
        memories: Vec<Memory>,
    ) -> Result<Merged, MemoryError>;

    /// Returns the first `limit` memories that follow the last one with a vector by `model`.
    async fn unembedded(
        &self,
        scope: &Scope,
        model: &str,
        limit: u32,
    ) -> Result<Vec<(u64, Memory)>, MemoryError>;

    /// Stores the vectors of those memories that still exist, and deletes the scope's vectors by other models.
    async fn put_vectors(
        &self,
        scope: &Scope,
        model: &str,
        vectors: Vec<(u64, Vec<i8>)>,
    ) -> Result<(), MemoryError>;

    /// Returns the first `limit` vectors by `model` whose memories' numbers are greater than `after`.
    async fn vectors(
        &self,
        scope: &Scope,
        model: &str,
        after: u64,
        limit: u32,
    ) -> Result<Vec<(u64, Vec<i8>)>, MemoryError>;

    /// Returns the scopes that hold memories and start with `prefix`, in order.
    async fn scopes(&self, prefix: &str) -> Result<Vec<Tally>, MemoryError>;

    /// Returns the stored block of the scope's index that has this `number`.
    ///
    /// By default an archive stores none, and each index is built from the memories at its first search.
    async fn index_block(
        &self,
        _scope: &Scope,
        _number: u64,
    ) -> Result<Option<IndexBlock>, MemoryError> {
        Ok(None)
    }

    /// Stores `block` in place of any with its number, unless one of its memories has been deleted meanwhile.
    ///
    /// A block tells which words its memories had. So an archive must delete it together with any one of them.
    async fn put_index_block(&self, _scope: &Scope, _block: IndexBlock) -> Result<(), MemoryError> {
        Ok(())
    }
}

/// The index of those memories of a scope whose numbers lie in one [range](Self::range), as it is stored.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct IndexBlock {
    /// Its place in the index, counted from zero.
    pub number: u64,
    /// How many memories it was made of. An archive that has fewer in its range has deleted some.
    pub memories: u64,
    /// Its content, which only [`Recall`](crate::Recall) reads.
    pub bytes: Vec<u8>,
}

impl IndexBlock {
    /// How many numbers of memories each block covers. Stores rely on this, so it must not change.
    pub const SPAN: u64 = 4096;

    /// Returns the block `number`, which was made of this many `memories`.
    pub fn new(number: u64, memories: u64, bytes: Vec<u8>) -> Self {
        Self { number, memories, bytes }
    }

    /// Returns the number of the block that covers the memory with the number `memory`.
    pub fn number_for(memory: u64) -> u64 {
        memory.saturating_sub(1) / Self::SPAN
    }

    /// Returns the numbers of the memories that the block `number` covers.
    pub fn range(number: u64) -> RangeInclusive<u64> {
        let before = number.saturating_mul(Self::SPAN);
        before.saturating_add(1)..=before.saturating_add(Self::SPAN)
    }
}

/// Some of a scope's memories.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Page {
    /// Changes whenever memories of the scope are deleted, which makes earlier pages out of date.
    ///
    /// It may stay the same when a single memory is deleted. A search reads each hit, and leaves out one that is gone.
    pub revision: u64,
    /// The memories with their numbers, in order.
    pub memories: Vec<(u64, Memory)>,
}

/// What [`Archive::merge_memories`] did. A memory that was replaced counts as one added and one deleted.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Merged {
    /// How many memories were written.
    pub added: usize,
    /// How many were deleted.
    pub deleted: usize,
}

/// How much one scope holds.
#[derive(Clone, Debug, Eq, PartialEq)]
#[doc(alias = "ScopeStats")]
pub struct Tally {
    /// The scope.
    pub scope: Scope,
    /// How many memories.
    pub memories: u64,
    /// How many of them have a vector.
    pub vectors: u64,
    /// The model that made the vectors.
    pub model: Option<String>,
}
