//! Prunes old records and received files.

use std::{sync::Arc, time::Duration};

use crate::{clock::earlier, cluster::relay, core::Core};

/// Records deleted in one commit: few enough not to hold up a message.
const AT_ONCE: u32 = 500;

pub(crate) async fn serve(core: Arc<Core>) {
    // The first round waits, so that it does not compete with the work that a restart brings.
    tokio::time::sleep(Duration::from_secs(60)).await;
    loop {
        let setup = core.setup();
        let before = earlier(core.clock.now(), setup.retention);
        loop {
            match core.store.prune(before, AT_ONCE).await {
                Ok(AT_ONCE) => {}
                Ok(_) => break,
                Err(error) => break tracing::warn!(%error, "could not prune the journal"),
            }
        }
        if core.cluster.is_some()
            && let Err(error) = relay::sweep(&core).await
        {
            tracing::warn!(%error, "could not prune the calls between nodes");
        }
        for agent in setup.agents.values() {
            if let Err(error) = agent.workspace.prune_received(before).await {
                tracing::warn!(agent = %agent.config.id, %error, "could not prune received files");
            }
        }
        drop(setup);
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
}
