//! Memory in the engine: what a turn is shown and leaves behind, and the work that follows behind the reply.

pub(crate) mod chores;
pub(crate) mod forget;
mod forward;
pub(crate) mod notes;
pub(crate) mod recall;
mod scribe;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use claw_memory::{MemoryError, Recall, Scope, Stamp};
use claw_protocol::AgentId;
use claw_store::{Lease, Store};
use tokio::time::Instant;

use self::chores::Chores;
use crate::{Held, core::Core, lock};

/// The state that all agents' memory shares.
pub(crate) struct Mind {
    pub(crate) recall: Recall,
    chores: Chores,
    /// Held while a notebook is written or erased, and never across a model call.
    pen: tokio::sync::Mutex<()>,
    /// How each `HISTORY.md` was when it was last indexed.
    stamps: Mutex<HashMap<Scope, Stamp>>,
    /// Until when an agent's backend is not searched, because it has just failed.
    resting: Mutex<HashMap<AgentId, Instant>>,
    pub(crate) errors: Mutex<BTreeMap<String, String>>,
}

impl Mind {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        let (chores, pen, stamps, resting, errors) = Default::default();
        let recall = match store.node() {
            Some(_) => Recall::new(store).shared(),
            None => Recall::new(store),
        };
        Self { recall, chores, pen, stamps, resting, errors }
    }
}

/// Waits until no other task, on any node, is writing or erasing a notebook.
pub(crate) async fn pen(core: &Core) -> (tokio::sync::MutexGuard<'_, ()>, Held) {
    (core.mind.pen.lock().await, core.lease(Lease::named("pen", "all")).await)
}

/// Records for the health report how one `part` of an agent's memory last fared, and logs a change.
fn fared(core: &Core, agent: &AgentId, part: &str, error: Option<&MemoryError>) {
    let mut errors = lock(&core.mind.errors);
    match error.map(|error| core.setup().masker.mask(&error.to_string()).into_owned()) {
        Some(error)
            if errors.insert(format!("{agent}/{part}"), error.clone()).as_ref() != Some(&error) =>
        {
            tracing::warn!(%agent, part, "{error}");
        }
        None if !errors.is_empty() && errors.remove(&format!("{agent}/{part}")).is_some() => {
            tracing::info!(%agent, part, "this part of memory works again");
        }
        _ => {}
    }
}

/// Runs a notebook's blocking work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, MemoryError> + Send + 'static,
) -> Result<T, MemoryError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| MemoryError::Notebook(error.to_string()))?
}
