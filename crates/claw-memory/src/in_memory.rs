//! An archive that needs no database.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Bound::{Excluded, Unbounded},
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;

use crate::{Archive, IndexBlock, Memory, MemoryError, Merged, Page, Scope, Tally};

/// An [`Archive`] that lasts as long as the value does. `claw-store` has one that lasts longer.
///
/// It holds [`MAX_BYTES`](Self::MAX_BYTES) of text, with its index and one vector for each memory. When it is full it refuses more, and
/// forgets nothing.
pub struct InMemoryArchive {
    scopes: Mutex<BTreeMap<Scope, ScopeRows>>,
    max_bytes: usize,
}

/// The memories of one scope.
#[derive(Default)]
struct ScopeRows {
    memories: BTreeMap<u64, Memory>,
    /// Each memory's id and number, so that adding one does not read them all.
    ids: BTreeSet<(String, u64)>,
    /// The greatest number that was ever used.
    last_number: u64,
    revision: u64,
    bytes: usize,
    /// The model that made `vectors`.
    model: String,
    vectors: BTreeMap<u64, Vec<i8>>,
    index: BTreeMap<u64, IndexBlock>,
}

impl InMemoryArchive {
    /// The most bytes in the ids, texts, speakers and conversations of all memories together.
    pub const MAX_BYTES: usize = 256 << 20;

    /// Returns an empty archive.
    pub fn new() -> Self {
        Self { scopes: Mutex::default(), max_bytes: Self::MAX_BYTES }
    }

    /// Sets another limit than [`MAX_BYTES`](Self::MAX_BYTES).
    #[must_use]
    pub fn with_max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Adds a memory, in place of any with its id. Tell a [`Recall`](crate::Recall) that reads this archive with
    /// [`added`](crate::Recall::added).
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Archive`] if the archive is full.
    pub fn remember(&self, scope: &Scope, memory: Memory) -> Result<(), MemoryError> {
        self.merge(scope, None, vec![memory]).map(drop)
    }

    /// Deletes the memories of one conversation in a scope, or all of the scope's. Tell a [`Recall`](crate::Recall) that
    /// reads this archive with [`erased`](crate::Recall::erased).
    pub fn forget(&self, scope: &Scope, conversation: Option<&str>) {
        if let Some(rows) = self.lock().get_mut(scope) {
            rows.delete(&rows.numbers_in(conversation));
        }
    }

    /// Deletes the memory `id` from a scope, if it is there.
    pub fn remove(&self, scope: &Scope, id: &str) {
        if let Some(rows) = self.lock().get_mut(scope) {
            rows.delete(&rows.numbers_of(id).collect());
        }
    }

    fn merge(
        &self,
        scope: &Scope,
        conversation: Option<&str>,
        mut memories: Vec<Memory>,
    ) -> Result<Merged, MemoryError> {
        let mut scopes = self.lock();
        let used: usize = scopes.values().map(|rows| rows.bytes).sum();
        let rows = scopes.entry(scope.clone()).or_default();

        // The stored memories that are compared. Those that turn out equal to a given one are taken off this list.
        let mut outdated: BTreeSet<u64> = match conversation {
            Some(_) => rows.numbers_in(conversation),
            None => memories.iter().flat_map(|memory| rows.numbers_of(&memory.id)).collect(),
        };
        memories.retain(|memory| {
            let mut equal = rows.numbers_of(&memory.id).filter(|at| rows.memories[at] == *memory);
            !equal.any(|number| outdated.remove(&number))
        });

        let freed: usize = outdated.iter().map(|number| size(&rows.memories[number])).sum();
        let needed: usize = memories.iter().map(size).sum();
        if used - freed + needed > self.max_bytes {
            let message = format!("the archive is full: it holds at most {} bytes", self.max_bytes);
            return Err(MemoryError::Archive(message));
        }
        let merged = Merged { added: memories.len(), deleted: outdated.len() };
        rows.delete(&outdated);
        memories.into_iter().for_each(|memory| rows.push(memory));
        Ok(merged)
    }

    /// Reads a scope, which is empty if it was never written.
    fn read<T: Default>(&self, scope: &Scope, read: impl FnOnce(&ScopeRows) -> T) -> T {
        self.lock().get(scope).map(read).unwrap_or_default()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Scope, ScopeRows>> {
        self.scopes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Archive for InMemoryArchive {
    async fn memories(&self, scope: &Scope, after: u64, limit: u32) -> Result<Page, MemoryError> {
        Ok(self.read(scope, |rows| Page {
            revision: rows.revision,
            memories: page(&rows.memories, after, limit),
        }))
    }

    async fn memories_at(
        &self,
        scope: &Scope,
        numbers: Vec<u64>,
    ) -> Result<Vec<Option<Memory>>, MemoryError> {
        let scopes = self.lock();
        let find = |number| scopes.get(scope)?.memories.get(number).cloned();
        Ok(numbers.iter().map(find).collect())
    }

    async fn merge_memories(
        &self,
        scope: &Scope,
        conversation: Option<&str>,
        memories: Vec<Memory>,
    ) -> Result<Merged, MemoryError> {
        self.merge(scope, conversation, memories)
    }

    async fn unembedded(
        &self,
        scope: &Scope,
        model: &str,
        limit: u32,
    ) -> Result<Vec<(u64, Memory)>, MemoryError> {
        Ok(self.read(scope, |rows| {
            let last = rows.vectors.keys().next_back().filter(|_| rows.model == model);
            page(&rows.memories, last.copied().unwrap_or(0), limit)
        }))
    }

    async fn put_vectors(
        &self,
        scope: &Scope,
        model: &str,
        mut vectors: Vec<(u64, Vec<i8>)>,
    ) -> Result<(), MemoryError> {
        if let Some(rows) = self.lock().get_mut(scope) {
            if rows.model != model {
                rows.vectors.clear();
                rows.model = model.into();
            }
            vectors.retain(|(number, _)| rows.memories.contains_key(number));
            rows.vectors.extend(vectors);
        }
        Ok(())
    }

    async fn vectors(
        &self,
        scope: &Scope,
        model: &str,
        after: u64,
        limit: u32,
    ) -> Result<Vec<(u64, Vec<i8>)>, MemoryError> {
        Ok(self.read(scope, |rows| match rows.model == model {
            true => page(&rows.vectors, after, limit),
            false => Vec::new(),
        }))
    }

    async fn scopes(&self, prefix: &str) -> Result<Vec<Tally>, MemoryError> {
        let scopes = self.lock();
        let listed = scopes.iter().filter(|(scope, rows)| {
            scope.as_str().starts_with(prefix) && !rows.memories.is_empty()
        });
        let tallies = listed.map(|(scope, rows)| Tally {
            scope: scope.clone(),
            memories: rows.memories.len() as u64,
            vectors: rows.vectors.len() as u64,
            model: (!rows.vectors.is_empty()).then(|| rows.model.clone()),
        });
        Ok(tallies.collect())
    }

    async fn index_block(
        &self,
        scope: &Scope,
        number: u64,
    ) -> Result<Option<IndexBlock>, MemoryError> {
        Ok(self.read(scope, |rows| rows.index.get(&number).cloned()))
    }

    async fn put_index_block(&self, scope: &Scope, block: IndexBlock) -> Result<(), MemoryError> {
        if let Some(rows) = self.lock().get_mut(scope)
            && rows.memories.range(IndexBlock::range(block.number)).count() as u64 == block.memories
        {
            rows.index.insert(block.number, block);
        }
        Ok(())
    }
}

impl Default for InMemoryArchive {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for InMemoryArchive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InMemoryArchive")
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}

impl ScopeRows {
    /// Returns the numbers of the memories with this id.
    fn numbers_of(&self, id: &str) -> impl Iterator<Item = u64> {
        let same_id = (id.to_owned(), 0)..=(id.to_owned(), u64::MAX);
        self.ids.range(same_id).map(|(_, number)| *number)
    }

    /// Returns the numbers of the memories of `conversation`, or of all memories.
    fn numbers_in(&self, conversation: Option<&str>) -> BTreeSet<u64> {
        let belongs = |memory: &Memory| {
            conversation.is_none() || memory.conversation.as_deref() == conversation
        };
        self.memories
            .iter()
            .filter(|(_, memory)| belongs(memory))
            .map(|(number, _)| *number)
            .collect()
    }

    fn push(&mut self, memory: Memory) {
        self.last_number += 1;
        self.bytes += size(&memory);
        self.ids.insert((memory.id.clone(), self.last_number));
        self.memories.insert(self.last_number, memory);
    }

    fn delete(&mut self, numbers: &BTreeSet<u64>) {
        for number in numbers {
            if let Some(memory) = self.memories.remove(number) {
                self.bytes -= size(&memory);
                self.ids.remove(&(memory.id, *number));
                self.vectors.remove(number);
                self.index.remove(&IndexBlock::number_for(*number));
                self.revision += 1;
            }
        }
    }
}

/// Returns the first `limit` rows whose numbers are greater than `after`.
fn page<T: Clone>(rows: &BTreeMap<u64, T>, after: u64, limit: u32) -> Vec<(u64, T)> {
    let following = rows.range((Excluded(after), Unbounded)).take(limit as usize);
    following.map(|(number, row)| (*number, row.clone())).collect()
}

fn size(memory: &Memory) -> usize {
    let optional = memory.speaker.iter().chain(&memory.conversation);
    [&memory.id, &memory.text].into_iter().chain(optional).map(String::len).sum()
}
