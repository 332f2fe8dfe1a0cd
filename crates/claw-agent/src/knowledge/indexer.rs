//! Indexes the agents' folders behind the conversation.
//!
//! A folder is looked at when the engine starts or reloads, and before each search. So a search finds a file that has
//! just changed, and a gateway that nobody asks does no work.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_memory::Scope;
use claw_store::{Lease, Store};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{
    Folder, KnowledgeError, Library, Progress, Shared, Summary,
    folder::{PREFIX, erase},
};
use crate::{
    dispatch::Dispatch,
    failure::with_causes,
    setup::{Agent, CurrentSetup, Setup},
    sync::lock,
    workers::Supervisor,
};

/// How long a search waits for changed files to be read. After that it takes what is there, and says so.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);
/// The most unreadable files that one line of the log names.
const MAX_NAMED: usize = 5;
/// Names this work in the record of a panic.
const PLACE: &str = "indexing knowledge";

pub(crate) struct Indexer {
    setup: Arc<CurrentSetup>,
    supervisor: Arc<Supervisor>,
    dispatch: Arc<dyn Dispatch>,
    shared: Arc<Shared>,
    folders: Mutex<HashMap<Scope, watch::Sender<State>>>,
}

/// The work on one folder.
#[derive(Default)]
struct State {
    path: String,
    /// How many looks at the folder have been asked for, and how many of those a finished pass has served.
    asked: u64,
    served: u64,
    is_embedding: bool,
    progress: Progress,
    summary: Summary,
    index_error: Option<String>,
    embed_error: Option<String>,
}

/// One folder's background work.
#[derive(Clone)]
struct Work {
    folder: Folder,
    state: watch::Sender<State>,
    supervisor: Arc<Supervisor>,
    dispatch: Arc<dyn Dispatch>,
}

impl Indexer {
    pub(crate) fn new(
        setup: Arc<CurrentSetup>,
        supervisor: Arc<Supervisor>,
        store: Arc<dyn Store>,
        dispatch: Arc<dyn Dispatch>,
    ) -> Self {
        Self { setup, supervisor, dispatch, shared: Shared::new(store), folders: Mutex::default() }
    }

    pub(crate) fn library(&self, setup: &Setup, agent: &Agent) -> Library {
        let embedder = setup.embedders.get(&agent.config.id).cloned();
        Library::sharing(Arc::clone(&self.shared), &agent.config.settings.knowledge, embedder)
    }

    /// Starts a look at every folder of the config that is in force.
    pub(crate) fn refresh(&self) {
        let folders = self.configured();
        lock(&self.folders).retain(|scope, _| folders.iter().any(|folder| folder.scope == *scope));
        for folder in &folders {
            self.look_at(folder);
        }
    }

    /// Waits a little for the index to have the files as they are now, and returns a sentence for each gap in it.
    pub(crate) async fn catch_up(&self, library: &Library) -> Vec<String> {
        let deadline = Instant::now() + CATCH_UP_TIMEOUT;
        let looks: Vec<_> = library.folders().iter().map(|folder| self.look_at(folder)).collect();
        let mut gaps = Vec::new();
        for (mut updates, number) in looks {
            let is_done = timeout_at(deadline, updates.wait_for(|state| state.served >= number))
                .await
                .is_ok();
            let state = updates.borrow();
            let Progress { done, total } = state.progress;
            if !is_done {
                gaps.push(format!("The library is still being read, so something may be missing ({done} of {total} files)."));
            } else if let Some(error) = &state.index_error {
                gaps.push(format!("A part of the library may be missing or out of date: {error}."));
            } else if let count @ 1.. = state.summary.unreadable.len() {
                gaps.push(format!("Files in the library that could not be read: {count}."));
            }
        }
        gaps
    }

    /// Returns what is wrong with each folder, for the health report.
    pub(crate) fn errors(&self) -> BTreeMap<String, String> {
        let error_of = |state: &watch::Sender<State>| {
            let state = state.borrow();
            let error = state.index_error.as_ref().or(state.embed_error.as_ref())?;
            Some((format!("knowledge {}", state.path), self.setup.mask(error)))
        };
        lock(&self.folders).values().filter_map(error_of).collect()
    }

    /// Erases the index of each folder that no agent has any more.
    pub(crate) async fn prune(&self) -> Result<(), KnowledgeError> {
        let used: HashSet<Scope> =
            self.configured().into_iter().map(|folder| folder.scope).collect();
        for tally in self.shared.store.scopes(PREFIX).await? {
            if !used.contains(&tally.scope) {
                self.shared.recall.erased(&tally.scope);
                erase(&*self.shared.store, tally.scope).await?;
            }
        }
        Ok(())
    }

    fn configured(&self) -> Vec<Folder> {
        let setup = self.setup.get();
        setup.agents.values().flat_map(|agent| self.library(&setup, agent).folders).collect()
    }

    /// Asks for a pass over `folder` that begins from now on, and returns the count of served looks that will mean it.
    fn look_at(&self, folder: &Folder) -> (watch::Receiver<State>, u64) {
        let new = || {
            watch::Sender::new(State {
                path: folder.path().display().to_string(),
                ..State::default()
            })
        };
        let state = lock(&self.folders).entry(folder.scope.clone()).or_insert_with(new).clone();
        let mut number = 0;
        let mut is_idle = false;
        state.send_modify(|state| {
            is_idle = state.asked == state.served;
            state.asked += 1;
            number = state.asked;
        });
        let updates = state.subscribe();
        if is_idle {
            let supervisor = Arc::clone(&self.supervisor);
            let work = Work {
                folder: folder.clone(),
                state,
                supervisor,
                dispatch: Arc::clone(&self.dispatch),
            };
            work.spawn(Work::index);
        }
        (updates, number)
    }
}

impl Work {
    /// A shutdown does not wait for the task, which loses nothing by being cut off.
    fn spawn<F: Future<Output = ()> + Send + 'static>(&self, task: fn(Self) -> F) {
        let pending = self.supervisor.pending.count();
        let task = task(self.clone());
        self.supervisor.spawn(PLACE, async move {
            let _pending = pending;
            task.await;
        });
    }

    /// Makes passes until each look has been served, and then starts the embedding.
    async fn index(self) {
        let lease = self.dispatch.lease(Lease::named("knowledge", &self.folder.scope)).await;
        let mut is_done = false;
        while !is_done {
            let asked = self.state.borrow().asked;
            let progress = |progress| self.state.send_modify(|state| state.progress = progress);
            let result = self.attempt(self.folder.index(&progress)).await;
            self.state.send_modify(|state| {
                match result {
                    Ok(summary) => {
                        log(state, &summary);
                        state.summary = summary;
                        state.index_error = None;
                    }
                    Err(error) => record(&state.path, &mut state.index_error, error),
                }
                state.progress = Progress::default();
                state.served = asked;
                is_done = state.asked == asked;
            });
        }
        drop(lease);
        let starts = |state: &mut State| !std::mem::replace(&mut state.is_embedding, true);
        if self.folder.embedder.is_some() && self.state.send_if_modified(starts) {
            self.spawn(Self::embed);
        }
    }

    async fn embed(self) {
        let _lease = self.dispatch.lease(Lease::named("vectors", &self.folder.scope)).await;
        let result = self.attempt(self.folder.embed(&|_| {})).await;
        self.state.send_modify(|state| {
            state.is_embedding = false;
            match result {
                Ok(()) => state.embed_error = None,
                Err(error) => record(&state.path, &mut state.embed_error, error),
            }
        });
    }

    /// Runs `work`, and returns an error or a panic as text.
    async fn attempt<T>(
        &self,
        work: impl Future<Output = Result<T, KnowledgeError>>,
    ) -> Result<T, String> {
        let result = self.supervisor.catch(PLACE, work).await.map_err(|panic| panic.to_string())?;
        result.map_err(|error| with_causes(&error))
    }
}

/// Keeps `error` in `slot`, and logs it if it is new.
fn record(folder: &str, slot: &mut Option<String>, error: String) {
    if slot.as_ref() != Some(&error) {
        tracing::warn!(folder, "knowledge could not be indexed: {error}");
    }
    *slot = Some(error);
}

/// Logs what a pass has changed since the one that `state` has the summary of.
fn log(state: &State, summary: &Summary) {
    let folder = &state.path;
    if summary.files != state.summary.files {
        tracing::info!(folder, files = summary.files, read = summary.read, "knowledge is indexed");
    }
    if !summary.unreadable.is_empty() && summary.unreadable != state.summary.unreadable {
        let first =
            summary.unreadable.iter().take(MAX_NAMED).map(|(file, why)| format!("{file}: {why}"));
        let first = first.collect::<Vec<_>>().join("; ");
        let count = summary.unreadable.len();
        tracing::warn!(
            folder,
            count,
            "some files cannot be searched, which `claw knowledge index` lists: {first}"
        );
    }
}
