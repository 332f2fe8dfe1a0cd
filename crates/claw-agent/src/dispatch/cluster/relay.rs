//! Passes a call to the node that has the account's connection. The call and its result are documents in the store.

use std::{sync::Arc, time::Duration};

use claw_protocol::{AccountId, Chat};
use claw_store::{Batch, Document, Id, StoreError};
use tokio::time::{sleep, timeout};

use super::Cluster;
use crate::{
    clock::earlier,
    dispatch::{Call, CallResult},
    journal::Journal,
};

const CALLS: &str = "relay:call:";
const RESULTS: &str = "relay:answer:";
/// How long a caller waits for a result.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);
/// How often it looks for one.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The most calls that one round takes up.
const MAX_CALLS: u32 = 256;

/// Has the node that is connected to `account` make `call`.
pub(super) async fn call(
    journal: &Journal,
    account: &AccountId,
    chat: &Chat,
    call: Call,
) -> CallResult {
    let id = journal.next_id();
    let result = match timeout(CALL_TIMEOUT, ask(journal, id, (account, chat, call))).await {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("the node that has the connection did not answer".into()),
    };
    let mut batch = Batch::default();
    batch.delete(format!("{CALLS}{id}"));
    batch.delete(format!("{RESULTS}{id}"));
    // If this fails, `prune` deletes them later.
    _ = journal.commit(batch).await;
    result.unwrap_or_else(|error| CallResult { error: Some(error), ..CallResult::default() })
}

/// Deletes the documents of callers that died or gave up.
pub(super) async fn prune(journal: &Journal) -> Result<(), StoreError> {
    let oldest_live = Id::at(earlier(journal.now(), 2 * CALL_TIMEOUT));
    let mut batch = Batch::default();
    for document in journal.store.documents("relay:", u32::MAX).await? {
        let id = document.key.rsplit(':').next().and_then(|id| id.parse::<Id>().ok());
        if id.is_none_or(|id| id < oldest_live) {
            batch.delete(document.key);
        }
    }
    journal.commit(batch).await
}

/// Starts the calls for which this node has the connection.
pub(super) async fn take_calls(cluster: &Cluster) -> Result<(), StoreError> {
    let setup = cluster.setup.get();
    if !setup.accounts.values().any(|account| account.is_up()) {
        return Ok(());
    }
    let store = &cluster.journal.store;
    for document in store.documents(CALLS, MAX_CALLS).await? {
        // A call that cannot be read is for a newer release.
        let Ok((id, chat, call)) = document.parse::<(AccountId, Chat, Call)>() else { continue };
        let Some(account) = setup.accounts.get(&id).filter(|account| account.is_up()).cloned()
        else {
            continue;
        };
        // Only one node can create the empty result, and that node makes the call.
        let result_key = document.key.replacen(CALLS, RESULTS, 1);
        let mut batch = Batch::default();
        batch.delete(document.key);
        batch.put(Document::new(result_key.clone(), &None::<CallResult>, 0)?);
        match store.commit(batch.into()).await {
            Err(StoreError::Conflict(_)) => continue,
            taken => taken?,
        };

        let setup = Arc::clone(&setup);
        let journal = Arc::clone(&cluster.journal);
        let busy = cluster.supervisor.busy();
        cluster.supervisor.spawn("a call for another node", async move {
            let _busy = busy;
            let result = call.make(&setup, &journal, &account, &chat).await;
            if let Ok(document) = Document::new(result_key, &result, 1) {
                let mut batch = Batch::default();
                batch.put(document);
                // If this fails, the caller has given up or will report that no result came.
                _ = journal.commit(batch).await;
            }
        });
    }
    Ok(())
}

async fn ask(
    journal: &Journal,
    id: Id,
    call: (&AccountId, &Chat, Call),
) -> Result<CallResult, StoreError> {
    let mut batch = Batch::default();
    batch.put(Document::new(format!("{CALLS}{id}"), &call, 0)?);
    journal.commit(batch).await?;
    let result_key = format!("{RESULTS}{id}");
    loop {
        sleep(POLL_INTERVAL).await;
        let document = journal.read(|store| store.document(&result_key)).await?;
        if let Some(result) = document.as_ref().map(Document::parse).transpose()?.flatten() {
            return Ok(result);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;
    use crate::engine::test_support;

    #[tokio::test(start_paused = true)]
    async fn a_call_that_no_node_answers_fails_and_leaves_nothing() {
        let (stage, engine) = test_support::start().await;
        let journal = &engine.parts().journal;
        let began = Instant::now();
        let react = Call::React("1".into(), "✅".into());
        let result = call(journal, stage.platform.account(), &Chat::group("g"), react).await;
        assert!(result.error.unwrap().contains("did not answer"));
        assert_eq!(began.elapsed().as_secs(), 120);
        assert!(journal.store.documents("relay:", 1).await.unwrap().is_empty());
    }
}
