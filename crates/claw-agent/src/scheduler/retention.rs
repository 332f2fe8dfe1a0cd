//! Prunes old records, overheard talk and received files.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use crate::{
    attention, claims, clock::earlier, dispatch::Dispatch, failure::with_causes, journal::Journal,
    knowledge::Indexer, memory::Memories, setup::CurrentSetup, windows,
};

/// The most records that one commit deletes. It is few enough not to hold up a message.
const MAX_PER_COMMIT: u32 = 500;
/// The first round waits this long, so that it does not compete with the work that a restart brings.
const FIRST_DELAY: Duration = Duration::from_secs(60);
const INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct Retention {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) memories: Arc<Memories>,
    pub(crate) indexer: Arc<Indexer>,
}

impl Retention {
    pub(crate) async fn serve(self) {
        sleep(FIRST_DELAY).await;
        loop {
            self.prune().await;
            sleep(INTERVAL).await;
        }
    }

    async fn prune(&self) {
        let setup = self.setup.get();
        let before = earlier(self.journal.now(), setup.retention);
        loop {
            match self.journal.store.prune(before, MAX_PER_COMMIT).await {
                Ok(MAX_PER_COMMIT) => {}
                Ok(_) => break,
                Err(error) => break tracing::warn!(%error, "could not prune the journal"),
            }
        }
        if let Err(error) = self.dispatch.prune().await {
            tracing::warn!(%error, "could not prune the calls between nodes");
        }
        if let Err(error) = self.memories.prune_overheard(before).await {
            tracing::warn!(%error, "could not prune overheard talk");
        }
        if let Err(error) = attention::prune(&self.journal).await {
            tracing::warn!(%error, "could not prune the record of who has the agent's attention");
        }
        if let Err(error) = windows::prune(&self.journal).await {
            tracing::warn!(%error, "could not prune the sending windows that have shut");
        }
        if let Err(error) = claims::prune(&self.journal).await {
            tracing::warn!(%error, "could not prune the record of what has been done once");
        }
        if let Err(error) = self.indexer.prune().await {
            tracing::warn!(
                error = with_causes(&error),
                "could not prune the index of a folder that no agent has"
            );
        }
        for agent in setup.agents.values() {
            if let Err(error) = agent.workspace.prune_received(before).await {
                tracing::warn!(agent = %agent.config.id, %error, "could not prune received files");
            }
        }
    }
}
