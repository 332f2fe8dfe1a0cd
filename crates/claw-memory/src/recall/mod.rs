//! Searches memories, and keeps the indexes for that up to date.

mod block;
mod cache;
mod calendar;
mod context;
mod coverage;
mod floor;
mod index;
mod load;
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

use jiff::{Timestamp, tz::TimeZone};
use tokio::sync::Semaphore;

pub use self::query::{Found, Query};
use self::{
    cache::{Cache, Slot},
    index::Index,
    rank::{Ranked, Ranker},
};
use crate::{Archive, Embedder, Hit, InMemoryArchive, Memory, MemoryError, Purpose, Scope};

/// How many memories are embedded at a time. Some endpoints take no more.
const EMBEDDING_BATCH: u32 = 10;
/// Work on more memories than this moves to a blocking thread. For less, the hand-over costs more than it saves.
const MAX_INLINE_MEMORIES: usize = 256;
/// How many larger searches are ranked at a time, while the others wait. Each takes up to ten bytes for every memory.
const MAX_RANKING: usize = 4;

/// Searches the memories in an [`Archive`], through an index in memory for each scope.
///
/// An index is loaded at its scope's first search, mostly from the [blocks](crate::IndexBlock) that earlier searches have
/// stored in the archive. Whoever writes to the archive other than through this type must then say so, with
/// [`added`](Self::added), [`erased`](Self::erased) or a similar method. The calls need a Tokio
/// runtime, and a search may be cancelled.
///
/// ```
/// use claw_memory::{Memory, Query, Recall, Scope};
/// use jiff::{Timestamp, tz::TimeZone};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), claw_memory::MemoryError> {
/// let recall = Recall::in_memory();
/// let scopes = [Scope::from("main")];
/// recall.add(&scopes[0], Memory::new("1", "我申请了调休。").with_speaker("小梅")).await?;
///
/// let zone = TimeZone::UTC;
/// let query = Query::new(&scopes, "谁要调休？", Timestamp::now(), &zone).with_limit(3);
/// assert_eq!(recall.search(&query).await?.hits[0].memory.id, "1");
/// # Ok(()) }
/// ```
#[doc(alias = "MemorySearch")]
pub struct Recall {
    archive: Arc<dyn Archive>,
    cache: Mutex<Cache>,
    ranking: Arc<Semaphore>,
    is_shared: bool,
}

impl Recall {
    /// Past this many bytes, the indexes that were searched longest ago are dropped, to be loaded again when needed.
    pub const MAX_BYTES: usize = 128 << 20;

    /// Reads nothing until a scope is searched.
    pub fn new(archive: Arc<dyn Archive>) -> Self {
        Self {
            archive,
            cache: Mutex::new(Cache::new(Self::MAX_BYTES)),
            ranking: Arc::new(Semaphore::new(MAX_RANKING)),
            is_shared: false,
        }
    }

    /// Returns a search over an empty [`InMemoryArchive`], which needs no database and ends with the process.
    pub fn in_memory() -> Self {
        Self::new(Arc::new(InMemoryArchive::new()))
    }

    /// Sets another limit than [`MAX_BYTES`](Self::MAX_BYTES). The scopes of the latest search stay even past it.
    #[must_use]
    pub fn with_max_bytes(self, max_bytes: usize) -> Self {
        self.cache().max_bytes = max_bytes;
        self
    }

    /// Makes each search ask the archive what has changed. Use it if other processes write to the archive all the time.
    #[must_use]
    pub fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    /// Returns about how much memory the indexes hold.
    pub fn bytes(&self) -> usize {
        self.cache().bytes
    }

    /// Stores a memory, in place of any with its id. The next search can find it.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Archive`] if the archive cannot be written. Nothing is stored then.
    pub async fn add(&self, scope: &Scope, memory: impl Into<Memory>) -> Result<(), MemoryError> {
        self.add_all(scope, vec![memory.into()]).await
    }

    /// Like [`add`](Self::add) for many memories, in one write. Of several with one id, the first counts.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Archive`] if the archive cannot be written. None is stored then.
    pub async fn add_all(&self, scope: &Scope, memories: Vec<Memory>) -> Result<(), MemoryError> {
        let is_many = memories.len() >= load::FEW_MEMORIES as usize;
        self.merge(scope, None, memories).await?;
        if is_many && let Err(error) = self.prepare(scope).await {
            tracing::warn!(%scope, %error, "the new memories are stored, but not yet indexed");
        }
        Ok(())
    }

    /// Loads the scope's index, and stores the blocks of it that the archive lacks, as its first search would.
    ///
    /// Call it after writing many memories to the archive directly, so that no later search has to wait for that.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Archive`] if the archive cannot be read.
    pub async fn prepare(&self, scope: &Scope) -> Result<(), MemoryError> {
        let slot = self.cache().touch(scope).clone();
        let index = self.read_memories(scope, &slot).await?;
        self.caught_up(scope, &slot, &index, std::slice::from_ref(scope));
        Ok(())
    }

    /// Returns the ten memories of `scope` whose words fit `text` best, the best first.
    ///
    /// Words such as `yesterday` go by the system's clock and time zone. [`search`](Self::search) has the other choices.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Archive`] if the archive cannot be read.
    pub async fn find(&self, scope: &Scope, text: &str) -> Result<Vec<Hit>, MemoryError> {
        let zone = TimeZone::system();
        let query = Query::new(std::slice::from_ref(scope), text, Timestamp::now(), &zone);
        Ok(self.search(&query).await?.hits)
    }

    /// Returns the memories that fit `query` best.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Archive`] if the archive cannot be read. If only the embedder fails, the search goes
    /// on by words, and says so in [`Found::embedder_error`].
    pub async fn search(&self, query: &Query<'_>) -> Result<Found, MemoryError> {
        let mut found = Found::default();
        if query.limit == 0 || query.text.trim().is_empty() {
            return Ok(found);
        }
        let scopes = self.worth_searching(query).await?;
        if scopes.is_empty() {
            return Ok(found);
        }
        let mut ranker = Ranker::new(query);
        if ranker.is_small_talk() {
            return Ok(found);
        }
        if let Some(embedder) = query.embedder {
            match embed_query(embedder, query).await {
                Ok(vector) => ranker.vector = vector,
                Err(error) => found.embedder_error = Some(error),
            }
        }

        // Locks each index for reading, after bringing its vectors up to date if the query has a vector.
        let mut indexes = Vec::new();
        for (scope, slot) in &scopes {
            let mut index = Arc::clone(&slot.index).read_owned().await;
            if let Some((embedder, vector)) = query.embedder.zip(ranker.vector.as_deref()) {
                let is_current = index.vectors.as_deref().is_some_and(|vectors| {
                    vectors.model == embedder.name() && vectors.seen >= Some(slot.changes)
                });
                let mut usable = Ok(());
                if !is_current {
                    drop(index);
                    let mut write_guard = Arc::clone(&slot.index).write_owned().await;
                    usable =
                        self.read_vectors(scope, slot, embedder.name(), &mut write_guard).await;
                    self.caught_up(scope, slot, &write_guard, query.scopes);
                    index = write_guard.downgrade();
                }
                let comparable =
                    index.vectors.as_ref().map_or(Ok(()), |stored| stored.check(vector));
                if let Err(error) = usable.and(comparable) {
                    // The search goes on by words alone.
                    ranker.vector = None;
                    found.embedder_error = Some(error);
                }
            }
            indexes.push(index);
        }
        let is_small =
            indexes.iter().map(|index| index.entries.len()).sum::<usize>() <= MAX_INLINE_MEMORIES;
        // The semaphore is never closed.
        let turn = match is_small {
            true => None,
            false => Arc::clone(&self.ranking).acquire_owned().await.ok(),
        };
        let rank = move || {
            let _turn = turn;
            let indexes: Vec<&Index> = indexes.iter().map(|guard| &**guard).collect();
            ranker.rank(&indexes)
        };
        let ranked = compute(is_small, rank).await?;
        found.hits = self.fetch(&scopes, &ranked).await?;
        Ok(found)
    }

    /// Notes that memories were committed to `scope`. The next search reads them.
    pub fn added(&self, scope: &Scope) {
        self.cache().added(scope, None);
    }

    /// Like [`added`](Self::added), for memories that are all of `conversation` and none older than `since`.
    ///
    /// Prefer it after a turn: a search that excludes all of a scope's memories then makes no call to the archive.
    pub fn added_in(&self, scope: &Scope, conversation: &str, since: Timestamp) {
        self.cache().added(scope, Some(coverage::since((conversation, since))));
    }

    /// Notes that memories were deleted from `scope`, and drops its index.
    pub fn erased(&self, scope: &Scope) {
        self.cache().remove(scope);
    }

    /// Notes that memories may have been deleted from `scope`. Its next search asks, and keeps the index if none was.
    pub fn maybe_erased(&self, scope: &Scope) {
        self.cache().added(scope, None);
    }

    /// Notes that another process has written to the archive. Each scope's next search asks what has changed.
    pub fn changed_elsewhere(&self) {
        self.cache().invalidate_all();
    }

    /// Makes the memories of `conversation` equal to `memories`, by id. Of several with one id, the first counts.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Archive`] if the archive cannot be written. Nothing is changed then.
    pub async fn sync(
        &self,
        scope: &Scope,
        conversation: &str,
        mut memories: Vec<Memory>,
    ) -> Result<(), MemoryError> {
        memories.iter_mut().for_each(|memory| memory.conversation = Some(conversation.into()));
        self.merge(scope, Some(conversation), memories).await
    }

    /// Embeds one batch of the memories that have no vector by `embedder`, and returns how many it embedded. Zero means
    /// that all have one.
    ///
    /// # Errors
    ///
    /// Fails if the embedder or the archive does. The next call takes the same batch.
    pub async fn embed_some(
        &self,
        scope: &Scope,
        embedder: &dyn Embedder,
    ) -> Result<usize, MemoryError> {
        let memories = self.archive.unembedded(scope, embedder.name(), EMBEDDING_BATCH).await?;
        if !memories.is_empty() {
            let texts = memories.iter().map(|(_, memory)| vectors::passage(memory)).collect();
            let vectors = vectors::embed(embedder, texts, Purpose::Memory).await?;
            let numbered = memories.iter().map(|(number, _)| *number).zip(vectors).collect();
            self.archive.put_vectors(scope, embedder.name(), numbered).await?;
            self.cache().embedded(scope);
        }
        Ok(memories.len())
    }

    /// Writes `memories` as [`Archive::merge_memories`] does, and notes what that changed.
    async fn merge(
        &self,
        scope: &Scope,
        conversation: Option<&str>,
        mut memories: Vec<Memory>,
    ) -> Result<(), MemoryError> {
        let mut ids = HashSet::new();
        memories.retain(|memory| ids.insert(memory.id.clone()));
        let merged = self.archive.merge_memories(scope, conversation, memories).await?;
        if merged.deleted > 0 {
            self.erased(scope);
        } else if merged.added > 0 {
            self.added(scope);
        }
        Ok(())
    }

    /// Returns the scopes in which `query` may find something, with their indexes up to date.
    ///
    /// They are sorted, so that all searches take their locks in one order.
    async fn worth_searching<'a>(
        &self,
        query: &Query<'a>,
    ) -> Result<Vec<(&'a Scope, Slot)>, MemoryError> {
        let excluded = query.exclude.map(coverage::since);
        let mut scopes = Vec::new();
        for scope in query.scopes {
            if self.is_shared {
                self.added(scope);
            }
            let slot = self.cache().touch(scope).clone();
            if !slot.coverage.has_any_outside(excluded) {
                continue;
            }
            let mut index = Arc::clone(&slot.index).read_owned().await;
            if index.seen < Some(slot.changes) {
                drop(index);
                let write_guard = self.read_memories(scope, &slot).await?;
                self.caught_up(scope, &slot, &write_guard, query.scopes);
                index = write_guard.downgrade();
            }
            if index.coverage.has_any_outside(excluded) {
                scopes.push((scope, slot));
            }
        }
        scopes.sort_unstable_by_key(|(scope, _)| *scope);
        scopes.dedup_by_key(|(scope, _)| *scope);
        Ok(scopes)
    }

    /// Reads the memories that were ranked. One that was deleted meanwhile is left out.
    async fn fetch(
        &self,
        scopes: &[(&Scope, Slot)],
        ranked: &[Ranked],
    ) -> Result<Vec<Hit>, MemoryError> {
        let mut hits = Vec::new();
        for (scope_index, (scope, _)) in scopes.iter().enumerate() {
            let in_scope = ranked.iter().filter(|ranked| ranked.index == scope_index);
            let numbers: Vec<_> = in_scope.clone().map(|hit| hit.number).collect();
            if !numbers.is_empty() {
                let memories = self.archive.memories_at(scope, numbers).await?.into_iter();
                hits.extend(memories.zip(in_scope).filter_map(|(memory, hit)| {
                    let place = Some((Scope::clone(scope), hit.number));
                    Some(Hit { memory: memory?, score: hit.score, place })
                }));
            }
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(hits)
    }

    fn caught_up(&self, scope: &Scope, slot: &Slot, index: &Index, in_use: &[Scope]) {
        let mut cache = self.cache();
        cache.caught_up(scope, slot, index);
        cache.trim(in_use);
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
    let timed_out = |_| MemoryError::Embedder(format!("no answer within {:?}", query.patience));
    let embedded = tokio::time::timeout(query.patience, embed).await.map_err(timed_out)?;
    Ok(embedded?.pop())
}

/// Runs `work` on this thread if it `is_small`, and otherwise on a blocking thread.
async fn compute<T: Send + 'static>(
    is_small: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, MemoryError> {
    if is_small {
        return Ok(work());
    }
    let stopped = |error| MemoryError::Archive(format!("the search stopped: {error}"));
    tokio::task::spawn_blocking(work).await.map_err(stopped)
}
