//! Folders of documents that an agent can search.
//!
//! Each file is parsed once, and its passages are kept in the store. An engine indexes its agents' folders by itself,
//! so only a program that works without one needs this module.
//!
//! ```
//! use claw_agent::{knowledge::Library, store::SqlStore};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! std::fs::write(folder.join("deploy.md"), "# Rollback\n\nFreeze the queue first.")?;
//! let library = Library::new(std::sync::Arc::new(SqlStore::in_memory()?), [folder], None);
//! for folder in library.folders() {
//!     folder.index(&|_| {}).await?;
//! }
//! assert_eq!(library.search("how to freeze", 5).await?.hits[0].source(), "deploy.md > Rollback");
//! # Ok(()) }
//! ```

mod folder;
mod indexer;
mod walk;

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use claw_media::Reader;
use claw_memory::{Embedder, MemoryError, Query, Recall};
use claw_store::{Store, StoreError};
use jiff::{Timestamp, tz::TimeZone};

pub use self::folder::{Folder, Progress, Summary};
pub(crate) use self::indexer::Indexer;

/// How long a query may take to embed.
const EMBED_TIMEOUT: Duration = Duration::from_secs(30);
/// Stands between a file's name and a place in the file.
const SEPARATOR: &str = " > ";

/// One agent's folders.
pub struct Library {
    shared: Arc<Shared>,
    folders: Vec<Folder>,
    embedder: Option<Arc<dyn Embedder>>,
}

/// What all the libraries of one process use.
struct Shared {
    store: Arc<dyn Store>,
    recall: Recall,
    reader: Reader,
}

/// What a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// The passages, the best first.
    pub hits: Vec<Hit>,
    /// Why only words were searched, although the library has an embedder.
    pub embedder_error: Option<MemoryError>,
}

/// A passage of a document.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The file's path within its folder, with `/` between its parts.
    pub file: String,
    /// The passage's page and headings. It is empty if there are none.
    pub place: String,
    /// Its text.
    pub text: String,
    /// How well it fits. Scores can be compared only within one search.
    pub score: f32,
}

/// Why a folder could not be indexed or searched. A single file that cannot be read is no error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KnowledgeError {
    /// The folder cannot be listed. What was indexed of it stays.
    #[error("the folder cannot be read")]
    Folder(#[source] io::Error),
    /// The folder has more than [`Folder::MAX_FILES`] files.
    #[error("the folder has more than {} files", Folder::MAX_FILES)]
    TooManyFiles,
    /// The folder's files have more than [`Folder::MAX_TEXT_BYTES`] of text. Those that fit are indexed.
    #[error("the folder has more than {} bytes of text", Folder::MAX_TEXT_BYTES)]
    TooMuchText,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The index or the embedder failed.
    #[error(transparent)]
    Memory(#[from] MemoryError),
}

impl Library {
    /// Returns the library of `folders`. With an `embedder`, it is searched by meaning as well as by words.
    pub fn new(
        store: Arc<dyn Store>,
        folders: impl IntoIterator<Item = impl Into<PathBuf>>,
        embedder: Option<Arc<dyn Embedder>>,
    ) -> Self {
        Self::sharing(Shared::new(store), folders, embedder)
    }

    /// Returns its folders, each of which is indexed by itself.
    pub fn folders(&self) -> &[Folder] {
        &self.folders
    }

    /// Returns the `limit` passages that fit `text` best, among those that have been indexed.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read.
    pub async fn search(&self, text: &str, limit: usize) -> Result<Found, KnowledgeError> {
        let scopes: Vec<_> = self.folders.iter().map(|folder| folder.scope.clone()).collect();
        let zone = TimeZone::UTC;
        let mut query = Query::new(&scopes, text, Timestamp::UNIX_EPOCH, &zone)
            .with_limit(limit)
            .with_patience(EMBED_TIMEOUT)
            .with_is_for_documents(true);
        query.embedder = self.embedder.as_deref();
        let found = self.shared.recall.search(&query).await?;
        let hits = found.hits.into_iter().map(|hit| {
            let file = hit.memory.conversation.unwrap_or_default();
            let source = hit.memory.speaker.unwrap_or_default();
            let place = source.strip_prefix(&file).and_then(|rest| rest.strip_prefix(SEPARATOR));
            Hit {
                place: place.unwrap_or_default().into(),
                file,
                text: hit.memory.text,
                score: hit.score,
            }
        });
        Ok(Found { hits: hits.collect(), embedder_error: found.embedder_error })
    }

    fn sharing(
        shared: Arc<Shared>,
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
        embedder: Option<Arc<dyn Embedder>>,
    ) -> Self {
        let folders =
            paths.into_iter().map(|path| Folder::new(&shared, path.into(), embedder.clone()));
        Self { folders: folders.collect(), shared, embedder }
    }
}

impl Shared {
    fn new(store: Arc<dyn Store>) -> Arc<Self> {
        // The command line and other nodes index the same folders, so each search asks the store what is new.
        let recall = Recall::new(store.clone()).shared();
        Arc::new(Self { store, recall, reader: Reader::new() })
    }
}

impl Hit {
    /// Returns the file and the place in it, such as `deploy.md > Release > Rollback`.
    pub fn source(&self) -> String {
        source(&self.file, &self.place)
    }
}

fn source(file: &str, place: &str) -> String {
    if place.is_empty() { file.to_owned() } else { format!("{file}{SEPARATOR}{place}") }
}
