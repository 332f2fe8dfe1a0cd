//! The model that an admin has chosen for an agent in one chat and its threads.

use claw_protocol::{Address, AgentId};
use claw_store::{Batch, Document, StoreError};

use crate::{journal::Journal, setup::Setup};

/// Returns the chosen model, which the config may have lost since.
pub(crate) async fn read(
    journal: &Journal,
    setup: &Setup,
    agent: &AgentId,
    address: &Address,
) -> Result<Option<String>, StoreError> {
    // Where there is nothing to choose from, no turn pays for a look.
    if setup.model_names.len() < 2 {
        return Ok(None);
    }
    let key = key(agent, address);
    let document = journal.read(|store| store.document(&key)).await?;
    document.map(|document| document.parse()).transpose()
}

/// Adds to `batch` the choice of `model`, or without one the return to the agent's own.
pub(crate) fn write(agent: &AgentId, address: &Address, model: Option<&str>, batch: &mut Batch) {
    batch.delete(key(agent, address));
    if let Some(model) = model {
        batch.put(Document { key: key(agent, address), value: model.into(), version: 0 });
    }
}

fn key(agent: &AgentId, address: &Address) -> String {
    let mut whole_chat = address.clone();
    whole_chat.chat.thread = None;
    format!("model:{agent}:{whole_chat}")
}
