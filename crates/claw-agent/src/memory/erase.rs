//! Erases all that the agents remember of one chat.

use claw_memory::{Isolation, Notebook, Scope};
use claw_protocol::Address;
use claw_store::Batch;

use super::{Memories, blocking, notes};
use crate::failure::Failure;

impl Memories {
    /// Erases the notebooks of the chat at `address`, and adds to `batch` the erasure of its sessions and memories.
    ///
    /// It returns whether notes that are shared between chats may still mention the chat. The caller must hold
    /// [`lock_notebooks`](Self::lock_notebooks) until the batch is committed.
    pub(crate) async fn erase_chat(
        &self,
        address: &Address,
        batch: &mut Batch,
    ) -> Result<bool, Failure> {
        let mut is_in_shared_notes = false;
        for (id, agent) in &self.setup.get().agents {
            let own = Scope::chat(id, address);
            let notebook = Notebook::new(&agent.config.workspace, &own);
            let erased = blocking(move || notebook.erase()).await;
            erased.map_err(|error| Failure::caused_by("workspace_error", &error))?;
            // The key of every session of the chat starts with its scope, and so may those of other chats.
            for session in self.journal.read(|store| store.sessions(own.as_str())).await? {
                if session.address().is_some_and(|other| Scope::chat(id, &other) == own) {
                    is_in_shared_notes |= agent.config.settings.memory.isolation == Isolation::None;
                    batch.forget(Scope::shared(id), Some(session.to_string()));
                    notes::abandon(&session, batch);
                    batch.erase_session(session);
                }
            }
            self.cancel_exports(id, address, batch).await?;
            batch.forget(own, None);
        }
        Ok(is_in_shared_notes)
    }
}
