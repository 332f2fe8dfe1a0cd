//! Hands shared conversations to an agent's memory service. Each is kept until the service confirms it.

use std::time::Duration;

use claw_memory::{Exchange, Scope};
use claw_protocol::{Address, AgentId};
use claw_store::{Batch, Document, SessionKey, StoreError};

use super::{Memories, MemoryTimer};
use crate::clock::later;

/// The pause after a failure doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// A round ends after this many refusals. It takes two, so one exchange that is never taken cannot hold up the rest.
const MAX_REFUSALS: u32 = 2;

impl Memories {
    /// Adds `exchange` to `batch`. It is sent exactly as it is now, however many tries that takes.
    pub(super) fn queue_export(
        &self,
        agent: &AgentId,
        exchange: &Exchange,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        batch.put(Document::new(format!("{}{}", prefix(agent), exchange.id), exchange, 0)?);
        let timer = MemoryTimer::Export { agent: agent.clone(), failures: 0 };
        batch.set_timer(timer.at(self.journal.now()));
        Ok(())
    }

    /// Adds to `batch` the deletion of the agent's waiting exchanges from the chat at `address`.
    pub(super) async fn cancel_exports(
        &self,
        agent: &AgentId,
        address: &Address,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let prefix = prefix(agent);
        let chat = Scope::chat(agent, address);
        for document in self.journal.read(|store| store.documents(&prefix, u32::MAX)).await? {
            let exchange: Exchange = document.parse()?;
            let source = SessionKey::from(exchange.conversation.as_str()).address();
            if source.is_some_and(|source| Scope::chat(agent, &source) == chat) {
                batch.delete(document.key);
            }
        }
        Ok(())
    }

    /// Sends the agent's waiting exchanges, and sets a timer for those that are left.
    pub(super) async fn export(&self, agent: &AgentId, failures: u32) -> Result<(), StoreError> {
        // Without a backend they stay, for the day that the config has one again.
        let Some(backend) = self.setup.get().backends.get(agent).cloned() else { return Ok(()) };
        let prefix = prefix(agent);
        let mut refusals = 0;
        while refusals < MAX_REFUSALS {
            let waiting = self.journal.read(|store| store.documents(&prefix, refusals + 1)).await?;
            let Some(document) = waiting.get(refusals as usize) else { break };
            let result = backend.record(&document.parse()?).await;
            self.report(agent, "backend", result.as_ref().err());
            if result.is_err() {
                refusals += 1;
                continue;
            }
            let mut batch = Batch::default();
            batch.delete(document.key.clone());
            self.journal.commit(batch).await?;
        }

        let timer = MemoryTimer::Export { agent: agent.clone(), failures: failures + 1 };
        if refusals == 0 {
            let mut batch = Batch::default();
            batch.clear_timer(timer.key());
            self.journal.commit(batch).await?;
        }
        // This is read after the timer is cleared, since an exchange that was queued meanwhile has lost its timer.
        if !self.journal.read(|store| store.documents(&prefix, 1)).await?.is_empty() {
            let pause = FIRST_PAUSE.saturating_mul(1 << failures.min(16)).min(LONGEST_PAUSE);
            let mut batch = Batch::default();
            batch.set_timer(timer.at(later(self.journal.now(), pause)));
            self.journal.commit(batch).await?;
        }
        Ok(())
    }
}

fn prefix(agent: &AgentId) -> String {
    format!("exchange:{agent}:")
}
