//! Memory in the engine: what a turn is shown, what it leaves behind, and the work that follows after the reply.

mod background;
mod deferred;
mod erase;
mod export;
mod notebooks;
mod notes;
mod overheard;
mod recall;
mod summariser;
mod summary;
mod timers;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use claw_memory::{MemoryError, Recall, Scope, Stamp};
use claw_protocol::AgentId;
use claw_store::{Change, Lease};
use tokio::time::Instant;

use self::{background::Background, deferred::DeferredNotes};
pub(crate) use self::{
    notebooks::{Notebooks, OWN_NOTEBOOK, SHARED_NOTEBOOK},
    notes::{Unnoted, take_notes_now},
    overheard::{keep_overheard, replace_overheard},
    recall::{DIARY, Recalled, RecalledLine, Search, id_of_message, keep, keep_own, recalled_line},
    summary::{start_summary_afresh, summary_line},
    timers::MemoryTimer,
};
use crate::{
    dispatch::{Dispatch, Held},
    failure::with_causes,
    journal::{Journal, Subscriber},
    setup::CurrentSetup,
    sync::lock,
    workers::Supervisor,
};

/// The memory of all agents.
pub(crate) struct Memories {
    setup: Arc<CurrentSetup>,
    supervisor: Arc<Supervisor>,
    journal: Arc<Journal>,
    dispatch: Arc<dyn Dispatch>,
    pub(crate) index: Recall,
    background: Background,
    deferred_notes: DeferredNotes,
    /// Is held while a notebook is written or erased, and never across a model call.
    notebook_lock: tokio::sync::Mutex<()>,
    /// The state in which each `HISTORY.md` was when it was last indexed.
    indexed: Mutex<HashMap<Scope, Stamp>>,
    /// Until when each agent's backend is not searched, because it has just failed.
    backend_paused_until: Mutex<HashMap<AgentId, Instant>>,
    /// A line that each agent is shown with every message, as a memory that is always recalled.
    briefings: Mutex<HashMap<AgentId, String>>,
    /// The agents whose chats may recall their diaries.
    shared_diaries: Mutex<HashSet<AgentId>>,
    /// What is wrong, by `agent/part`.
    errors: Mutex<BTreeMap<String, String>>,
}

impl Memories {
    pub(crate) fn new(
        setup: Arc<CurrentSetup>,
        supervisor: Arc<Supervisor>,
        journal: Arc<Journal>,
        dispatch: Arc<dyn Dispatch>,
    ) -> Self {
        let index = Recall::new(journal.store.clone());
        Self {
            index: if dispatch.is_shared() { index.shared() } else { index },
            setup,
            supervisor,
            journal,
            dispatch,
            background: Background::default(),
            deferred_notes: DeferredNotes::default(),
            notebook_lock: tokio::sync::Mutex::default(),
            indexed: Mutex::default(),
            backend_paused_until: Mutex::default(),
            briefings: Mutex::default(),
            shared_diaries: Mutex::default(),
            errors: Mutex::default(),
        }
    }

    /// Returns what is wrong with each part of each agent's memory, for the health report.
    pub(crate) fn errors(&self) -> BTreeMap<String, String> {
        lock(&self.errors).clone()
    }

    pub(crate) fn clear_errors(&self) {
        lock(&self.errors).clear();
    }

    /// Waits until no other task, on any node, is writing or erasing a notebook.
    pub(crate) async fn lock_notebooks(&self) -> (tokio::sync::MutexGuard<'_, ()>, Held) {
        let here = self.notebook_lock.lock().await;
        // Nodes of older releases take this lease under the same name.
        let everywhere = self.dispatch.lease(Lease::named("pen", "all")).await;
        (here, everywhere)
    }

    /// Records for the health report whether one `part` of an agent's memory has just failed, and logs a change.
    fn report(&self, agent: &AgentId, part: &str, error: Option<&MemoryError>) {
        let mut errors = lock(&self.errors);
        if let Some(error) = error {
            let error = self.setup.mask(&with_causes(error));
            if errors.insert(format!("{agent}/{part}"), error.clone()).as_ref() != Some(&error) {
                tracing::warn!(%agent, part, "{error}");
            }
        } else if !errors.is_empty() && errors.remove(&format!("{agent}/{part}")).is_some() {
            tracing::info!(%agent, part, "this part of memory works again");
        }
    }
}

/// Keeps what is held in memory in step with the store.
impl Subscriber for Memories {
    fn committed(self: Arc<Self>, change: &Change) {
        match change {
            Change::Remember(scope, memory) => {
                match memory.conversation.as_deref().zip(memory.time) {
                    Some((conversation, time)) => self.index.added_in(scope, conversation, time),
                    None => self.index.added(scope),
                }
            }
            Change::Forget(scope, None) => self.index.erased(scope),
            // Most private chats have nothing in the shared scope, whose index may be large.
            Change::Forget(scope, Some(_)) => self.index.maybe_erased(scope),
            Change::EraseSession(session) => self.deferred_notes.end(session),
            _ => {}
        }
    }
}

/// Runs a notebook's blocking work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, MemoryError> + Send + 'static,
) -> Result<T, MemoryError> {
    let result = tokio::task::spawn_blocking(work).await;
    result.map_err(|error| MemoryError::Notebook(error.to_string()))?
}
