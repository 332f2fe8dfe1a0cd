//! Keeps the store's passages of one folder equal to its files.
//!
//! The passages are memories in a scope of their own, with their file as their conversation. Beside them, one document
//! for each file says in which state it was read. The two change in one commit, so indexing may stop at any point.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read as _},
    path::{Path, PathBuf},
    sync::Arc,
};

use claw_media::{MediaError, Reader, passages};
use claw_memory::{Embedder, Memory, Scope};
use claw_store::{Batch, Document, Store, StoreError};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{
    KnowledgeError, Shared, source,
    walk::{self, Listed},
};
use crate::{failure::with_causes, workspace::blocking};

/// How the scope of each folder begins, and so the key of each of its files' documents.
pub(super) const PREFIX: &str = "%knowledge/";

/// One folder of a [`Library`](super::Library). Agents that have the same folder and embedder share its index.
#[derive(Clone)]
pub struct Folder {
    shared: Arc<Shared>,
    path: PathBuf,
    pub(super) embedder: Option<Arc<dyn Embedder>>,
    pub(super) scope: Scope,
}

/// How far a piece of work has come.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// How many files or passages are done.
    pub done: u64,
    /// How many there are to do, those included.
    pub total: u64,
}

/// What a folder holds once it is indexed.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How many files can be searched.
    pub files: usize,
    /// How many files were new or changed, and have just been read.
    pub read: usize,
    /// Each file that cannot be searched, with the reason.
    pub unreadable: Vec<(String, String)>,
}

/// The state in which a file was read. This is stored, so its names must not change.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Indexed {
    stamp: String,
    /// The hash of its bytes, by which a file that was only touched is known.
    hash: String,
    /// The length of its text.
    bytes: u64,
    /// Why it has no passages.
    problem: Option<String>,
}

impl Folder {
    /// The most files in a folder and the folders below it.
    pub const MAX_FILES: usize = 20_000;
    /// The most bytes of text in all those files.
    pub const MAX_TEXT_BYTES: u64 = 128 << 20;

    /// Returns where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the files that are new or have changed, and drops those that are gone. It reports each one to `progress`.
    ///
    /// # Errors
    ///
    /// Fails if the folder cannot be listed or is over a limit, or if the store fails.
    pub async fn index(
        &self,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Summary, KnowledgeError> {
        let root = self.path.clone();
        let listed =
            blocking(move || Ok(walk::list(&root))).await.map_err(KnowledgeError::Folder)??;
        let mut stored = self.stored().await?;
        let mut summary = Summary::default();
        let mut states = Vec::new();
        let mut changed = Vec::new();
        for Listed { name, path, stamp } in listed {
            match stamp.map(|stamp| (stamp, stored.remove(&name))) {
                Ok((stamp, Some((old, _)))) if old.stamp == stamp => states.push((name, old)),
                Ok((stamp, old)) => changed.push((name, path, stamp, old)),
                Err(why) => summary.unreadable.push((name, why)),
            }
        }
        for name in stored.into_keys() {
            let mut batch = Batch::default();
            batch.delete(self.key(&name));
            batch.forget(self.scope.clone(), Some(name));
            self.shared.store.commit(batch.into()).await?;
        }

        let total = changed.len() as u64;
        let mut text_bytes: u64 = states.iter().map(|(_, state)| state.bytes).sum();
        for ((name, path, stamp, old), done) in changed.into_iter().zip(0..) {
            if text_bytes > Self::MAX_TEXT_BYTES {
                return Err(KnowledgeError::TooMuchText);
            }
            progress(Progress { done, total });
            let state = self.index_file(&name, path, stamp, old).await?;
            text_bytes += state.bytes;
            summary.read += 1;
            states.push((name, state));
        }
        for (name, state) in states {
            match state.problem {
                Some(why) => summary.unreadable.push((name, why)),
                None => summary.files += 1,
            }
        }
        summary.unreadable.sort();
        Ok(summary)
    }

    /// Gives a vector to each passage that lacks one, if the library has an embedder.
    ///
    /// # Errors
    ///
    /// Fails if the embedder or the store does. The next call goes on from there.
    pub async fn embed(&self, progress: &(dyn Fn(Progress) + Sync)) -> Result<(), KnowledgeError> {
        let Some(embedder) = self.embedder.as_deref() else { return Ok(()) };
        let Shared { store, recall, .. } = &*self.shared;
        // The first batch may download a model, which shows progress of its own.
        if recall.embed_some(&self.scope, embedder).await? == 0 {
            return Ok(());
        }
        let tally = store.scopes(self.scope.as_str()).await?.pop();
        let mut state = tally.map_or_else(Progress::default, |tally| Progress {
            done: tally.vectors,
            total: tally.memories,
        });
        loop {
            progress(state);
            match recall.embed_some(&self.scope, embedder).await? {
                0 => return Ok(()),
                embedded => state.done += embedded as u64,
            }
        }
    }

    pub(super) fn new(
        shared: &Arc<Shared>,
        path: PathBuf,
        embedder: Option<Arc<dyn Embedder>>,
    ) -> Self {
        // A scope has the vectors of one model. The hash has a fixed length, so no scope is the start of another.
        let model = embedder.as_ref().map_or("", |embedder| embedder.name());
        let spelling: PathBuf = path.components().collect();
        let scope =
            format!("{PREFIX}{}", hash(format!("{model}\n{}", spelling.display()).as_bytes()));
        Self { shared: Arc::clone(shared), path, embedder, scope: scope.as_str().into() }
    }

    /// Returns the state of each file that has been read, with the version of its document.
    async fn stored(&self) -> Result<HashMap<String, (Indexed, u64)>, StoreError> {
        let prefix = self.key("");
        let mut stored = HashMap::new();
        for document in self.shared.store.documents(&prefix, u32::MAX).await? {
            let name = document.key.strip_prefix(&prefix).unwrap_or_default().to_owned();
            stored.insert(name, (document.parse()?, document.version));
        }
        Ok(stored)
    }

    /// Reads one file, and replaces its passages.
    async fn index_file(
        &self,
        name: &str,
        path: PathBuf,
        stamp: String,
        old: Option<(Indexed, u64)>,
    ) -> Result<Indexed, StoreError> {
        let (old, version) = old.unwrap_or_default();
        let mut batch = Batch::default();
        let state = match blocking(move || read(&path)).await {
            Ok((hash, _)) if hash == old.hash => Indexed { stamp, ..old },
            file => {
                if old.bytes > 0 {
                    batch.forget(self.scope.clone(), Some(name.into()));
                }
                match file {
                    Ok((hash, bytes)) => {
                        self.parse(
                            name,
                            bytes,
                            Indexed { stamp, hash, ..Indexed::default() },
                            &mut batch,
                        )
                        .await
                    }
                    // Without a stamp it is tried again each time, since a change of its permissions would not show.
                    Err(error) => {
                        Indexed { problem: Some(error.to_string()), ..Indexed::default() }
                    }
                }
            }
        };
        batch.put(Document::new(self.key(name), &state, version)?);
        match self.shared.store.commit(batch.into()).await {
            // Another process has just read the same file.
            Ok(_) | Err(StoreError::Conflict(_)) => Ok(state),
            Err(error) => Err(error),
        }
    }

    /// Adds the file's passages to `batch`, and returns `state` with what came of it.
    async fn parse(
        &self,
        name: &str,
        bytes: Vec<u8>,
        state: Indexed,
        batch: &mut Batch,
    ) -> Indexed {
        match self.shared.reader.document(name, bytes).await {
            Ok(text) => {
                for (index, passage) in passages(name, &text).into_iter().enumerate() {
                    // The words of a speaker's name are indexed too, so a passage is found by its file and its headings.
                    let memory = Memory::new(format!("{name}#{index}"), passage.text)
                        .with_speaker(source(name, &passage.place))
                        .with_conversation(name);
                    batch.remember(self.scope.clone(), memory);
                }
                Indexed { bytes: text.len() as u64, ..state }
            }
            Err(error) => {
                let problem = Some(with_causes(&error));
                match error {
                    // The fault was the machine's, so the file is tried again next time.
                    MediaError::Process(_) => Indexed { problem, ..Indexed::default() },
                    // A busy machine may have been the cause, so touching the file has it tried again.
                    MediaError::Timeout => Indexed { problem, hash: String::new(), ..state },
                    _ => Indexed { problem, ..state },
                }
            }
        }
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.scope)
    }
}

/// Erases the index of a folder that is no longer used.
pub(super) async fn erase(store: &dyn Store, scope: Scope) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    for document in store.documents(scope.as_str(), u32::MAX).await? {
        batch.delete(document.key);
    }
    batch.forget(scope, None);
    store.commit(batch.into()).await.map(drop)
}

/// Returns the hash and the bytes of a file. Of one that is too large, it reads just enough for the reader to refuse it.
fn read(path: &Path) -> io::Result<(String, Vec<u8>)> {
    let mut bytes = Vec::new();
    File::open(path)?.take(Reader::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((hash(&bytes), bytes))
}

fn hash(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}
