//! Finds memories.

mod cache;
mod calendar;
mod extent;
mod index;
mod periods;
mod query;
mod rank;
mod segment;
mod terms;
mod vectors;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use tokio::sync::OwnedRwLockWriteGuard;

pub use self::query::{Found, Query};
use self::{
    cache::{Cache, Slot},
    index::Index,
    rank::{Question, Ranked},
    vectors::Vectors,
};
use crate::{Archive, Embedder, Hit, Memory, MemoryError, Purpose, Scope};

/// How many rows are read at a time. Commits take their turns in between.
const PAGE: u32 = 2048;
/// How many memories are embedded at a time. Some endpoints take no more.
const BATCH: u32 = 10;
/// Work on more memories than this, or on more new text, leaves the async thread. Less is not worth the hand-over.
const LIGHT_MEMORIES: usize = 256;
const LIGHT_BYTES: usize = 8192;

type Exclusive = OwnedRwLockWriteGuard<Index>;

/// Searches the memories in an [`Archive`], through an index in memory for each scope.
///
/// An index is built at its scope's first search. Whoever writes to the archive must then say so, with
/// [`added`](Self::added) and its like. The calls need a Tokio runtime, and a search may be cancelled.
pub struct Recall {
    archive: Arc<dyn Archive>,
    cache: Mutex<Cache>,
    is_shared: bool,
}

impl Recall {
    /// Past this many bytes, the indexes that were searched longest ago are dropped, to be built again when needed.
    pub const MAX_BYTES: usize = 128 << 20;

    /// Reads nothing until a scope is searched.
    pub fn new(archive: Arc<dyn Archive>) -> Self {
        Self { archive, cache: Mutex::new(Cache::new(Self::MAX_BYTES)), is_shared: false }
    }

    /// Sets another limit than [`MAX_BYTES`](Self::MAX_BYTES). The scopes of the latest search stay even past it.
    #[must_use]
    pub fn with_max_bytes(self, max_bytes: usize) -> Self {
        self.cache().max_bytes = max_bytes;
        self
    }

    /// For an archive that other processes write to all the time: each search then asks it what has changed.
    #[must_use]
    pub fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    /// Returns about how much memory the indexes hold.
    pub fn bytes(&self) -> usize {
        self.cache().bytes
    }

    /// Returns the memories that fit `query` best.
    pub async fn search(&self, query: &Query<'_>) -> Result<Found, MemoryError> {
        let mut found = Found::default();
        if query.limit == 0 || query.text.trim().is_empty() {
            return Ok(found);
        }
        let scopes = self.worth_searching(query).await?;
        if scopes.is_empty() {
            return Ok(found);
        }
        let mut question = Question::new(query);
        if let Some(embedder) = query.embedder {
            match embed_query(embedder, query).await {
                Ok(vector) => question.vector = vector,
                Err(error) => found.embedder_error = Some(error),
            }
        }

        let mut indexes = Vec::new();
        for (scope, slot) in &scopes {
            let mut index = Arc::clone(&slot.index).read_owned().await;
            if let Some((embedder, vector)) = query.embedder.zip(question.vector.as_deref()) {
                let current =
                    |v: &Vectors| v.model == embedder.name() && v.seen >= Some(slot.changes);
                let mut usable = Ok(());
                if !index.vectors.as_deref().is_some_and(current) {
                    drop(index);
                    let mut exclusive = Arc::clone(&slot.index).write_owned().await;
                    usable = self.read_vectors(scope, slot, embedder.name(), &mut exclusive).await;
                    self.caught_up(scope, slot, &exclusive, query);
                    index = exclusive.downgrade();
                }
                if let Err(error) =
                    usable.and(index.vectors.iter().try_for_each(|v| v.check(vector)))
                {
                    (question.vector, found.embedder_error) = (None, Some(error));
                }
            }
            indexes.push(index);
        }
        let light =
            indexes.iter().map(|index| index.entries.len()).sum::<usize>() <= LIGHT_MEMORIES;
        let rank = move || question.rank(&indexes.iter().map(|index| &**index).collect::<Vec<_>>());
        found.hits = self.fetch(&scopes, &compute(light, rank).await?).await?;
        Ok(found)
    }

    /// Notes that memories were committed to `scope`. The next search reads them.
    pub fn added(&self, scope: &Scope) {
        self.cache().added(scope, None);
    }

    /// Does as [`added`](Self::added) does, for memories that are all of `conversation` and none older than `since`.
    ///
    /// Prefer it after a turn: a search that excludes all of a scope's memories then makes no call to the archive.
    pub fn added_in(&self, scope: &Scope, conversation: &str, since: Timestamp) {
        self.cache().added(scope, Some((conversation, since)));
    }

    /// Notes that memories were deleted from `scope`, and drops its index.
    pub fn erased(&self, scope: &Scope) {
        self.cache().remove(scope);
    }

    /// Notes that another process has written to the archive. Each scope's next search asks what has changed.
    pub fn changed_elsewhere(&self) {
        self.cache().doubt_all();
    }

    /// Makes the memories of `conversation` equal to `memories`, by id. Of several with one id, the first counts.
    pub async fn sync(
        &self,
        scope: &Scope,
        conversation: &str,
        mut memories: Vec<Memory>,
    ) -> Result<(), MemoryError> {
        let mut ids = HashSet::new();
        memories.retain(|memory| ids.insert(memory.id.clone()));
        memories.iter_mut().for_each(|memory| memory.conversation = Some(conversation.into()));
        let merged = self.archive.merge_memories(scope, Some(conversation), memories).await?;
        if merged.deleted > 0 {
            self.erased(scope);
        } else if merged.added > 0 {
            self.added(scope);
        }
        Ok(())
    }

    /// Embeds one batch of the memories that have no vector by `embedder`, and returns how many: none when all have.
    pub async fn embed_some(
        &self,
        scope: &Scope,
        embedder: &dyn Embedder,
    ) -> Result<usize, MemoryError> {
        let memories = self.archive.unembedded(scope, embedder.name(), BATCH).await?;
        if !memories.is_empty() {
            let texts = memories.iter().map(|(_, memory)| vectors::passage(memory)).collect();
            let vectors = vectors::embed(embedder, texts, Purpose::Memory).await?;
            let numbered = memories.iter().map(|(number, _)| *number).zip(vectors).collect();
            self.archive.put_vectors(scope, embedder.name(), numbered).await?;
            self.cache().embedded(scope);
        }
        Ok(memories.len())
    }

    /// Returns the scopes in which `query` may find something, with their indexes up to date.
    ///
    /// They are sorted, so that all searches take their locks in one order.
    async fn worth_searching<'a>(
        &self,
        query: &Query<'a>,
    ) -> Result<Vec<(&'a Scope, Slot)>, MemoryError> {
        let mut scopes = Vec::new();
        for scope in query.scopes {
            if self.is_shared {
                self.added(scope);
            }
            let slot = self.cache().touch(scope).clone();
            if !slot.extent.exceeds(query.exclude) {
                continue;
            }
            let mut index = Arc::clone(&slot.index).read_owned().await;
            if index.seen < Some(slot.changes) {
                drop(index);
                let exclusive = self.read_memories(scope, &slot).await?;
                self.caught_up(scope, &slot, &exclusive, query);
                index = exclusive.downgrade();
            }
            if index.extent.exceeds(query.exclude) {
                scopes.push((scope, slot));
            }
        }
        scopes.sort_unstable_by_key(|(scope, _)| *scope);
        scopes.dedup_by_key(|(scope, _)| *scope);
        Ok(scopes)
    }

    async fn read_memories(&self, scope: &Scope, slot: &Slot) -> Result<Exclusive, MemoryError> {
        let mut index = Arc::clone(&slot.index).write_owned().await;
        while index.seen < Some(slot.changes) {
            let page = self.archive.memories(scope, index.last_number(), PAGE).await?;
            if page.revision != index.revision && !index.entries.is_empty() {
                *index = Index::default();
                continue;
            }
            index.revision = page.revision;
            let is_last = page.memories.len() < PAGE as usize;
            let bytes: usize = page.memories.iter().map(|(_, memory)| memory.text.len()).sum();
            let light = index.entries.len() <= LIGHT_MEMORIES && bytes <= LIGHT_BYTES;
            let extend = move || {
                index.extend(&page.memories);
                index
            };
            index = compute(light, extend).await?;
            if is_last {
                index.seen = Some(slot.changes);
            }
        }
        Ok(index)
    }

    async fn read_vectors(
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
            let page = self.archive.vectors(scope, model, after, PAGE).await?;
            vectors.extend(entries, &page)?;
            // Vectors of memories that the index has yet to read wait for the search that reads those.
            if page.len() < PAGE as usize || vectors.last_number == after {
                vectors.seen = Some(slot.changes);
            }
        }
        Ok(())
    }

    /// Reads the words of the hits. One that was deleted meanwhile is left out.
    async fn fetch(
        &self,
        scopes: &[(&Scope, Slot)],
        ranked: &[Ranked],
    ) -> Result<Vec<Hit>, MemoryError> {
        let mut hits = Vec::new();
        for (which, (scope, _)) in scopes.iter().enumerate() {
            let here = ranked.iter().filter(|ranked| ranked.index == which);
            let (numbers, scores): (Vec<_>, Vec<_>) = here.map(|r| (r.number, r.score)).unzip();
            if !numbers.is_empty() {
                let memories = self.archive.memories_at(scope, numbers).await?.into_iter();
                hits.extend(
                    memories.zip(scores).filter_map(|(m, score)| Some(Hit { memory: m?, score })),
                );
            }
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(hits)
    }

    fn caught_up(&self, scope: &Scope, slot: &Slot, index: &Index, query: &Query<'_>) {
        let mut cache = self.cache();
        cache.caught_up(scope, slot, index);
        cache.trim(query.scopes);
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn embed_query(
    embedder: &dyn Embedder,
    query: &Query<'_>,
) -> Result<Option<Vec<i8>>, MemoryError> {
    let embed = vectors::embed(embedder, vec![query.text.into()], Purpose::Query);
    let late = |_| MemoryError::Embedder(format!("no answer within {:?}", query.patience));
    Ok(tokio::time::timeout(query.patience, embed).await.map_err(late)??.pop())
}

/// Does `work` here if it is `light`, and else on a blocking thread.
async fn compute<T: Send + 'static>(
    light: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, MemoryError> {
    if light {
        return Ok(work());
    }
    let stopped = |error| MemoryError::Archive(format!("the search stopped: {error}"));
    tokio::task::spawn_blocking(work).await.map_err(stopped)
}
