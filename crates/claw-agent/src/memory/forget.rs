//! `/forget`: erases a private chat from the logs, the journal, the index and the notebooks of every agent.

use std::sync::Arc;

use claw_memory::{Isolation, Notebook, Scope};
use claw_store::{Batch, Job};

use super::{blocking, notes};
use crate::{core::Core, failure::Failure, notice::Notice};

/// Returns what the sender is told. Running it again after a crash finishes the work.
pub(crate) async fn run(core: &Arc<Core>, job: &Job) -> Result<String, Failure> {
    let (setup, address) = (core.setup(), &job.event.address);
    if !address.chat.is_private() {
        return Ok(core.say(Notice::ForgetInPrivate));
    }
    let (_pen, mut batch) = (super::pen(core).await, Batch::default());
    let mut is_in_shared_notes = false;
    for agent in setup.agents.values() {
        let (id, failed) =
            (&agent.config.id, |error: String| Failure::new("workspace_error", error));
        let own = Scope::chat(id, address);
        let notebook = Notebook::new(&agent.config.workspace, &own);
        blocking(move || notebook.erase()).await.map_err(|error| failed(error.to_string()))?;
        agent.workspace.erase_received(address).await.map_err(|error| failed(error.to_string()))?;
        // A scope is written as the session of its chat is, and those of the chat's threads go on after a `#`.
        for session in core.retrying(|store| store.sessions(own.as_str())).await? {
            if session
                .as_str()
                .strip_prefix(own.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
            {
                is_in_shared_notes |= agent.config.settings.memory.isolation == Isolation::None;
                batch.forget(Scope::shared(id), Some(session.to_string()));
                notes::abandon(&session, &mut batch);
                batch.erase_session(session);
            }
        }
        batch.forget(own, None);
    }
    batch.redact(address.clone());
    core.commit(batch).await?;
    let rest = is_in_shared_notes.then(|| core.say(Notice::SharedNotesRemain));
    Ok(core.say(Notice::Forgotten) + &rest.unwrap_or_default())
}
