//! The calls of a turn that need the account's connection. If another node has that, they go there through the store.

use std::{path::PathBuf, sync::Arc, time::Duration};

use claw_protocol::{
    AccountId, AgentId, Chat, Emoji, Media, Message, MessageId, adapter::CallError,
};
use claw_store::{Batch, Document, Id, StoreError};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use crate::{account::Account, clock::earlier, core::Core, turn::attachments};

const CALLS: &str = "relay:call:";
const ANSWERS: &str = "relay:answer:";
/// How long a caller waits, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_millis(50);
/// The most calls that one round takes up.
const AT_ONCE: u32 = 256;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    Complete(Message),
    React(MessageId, Emoji),
    /// Into the agent's `files/`, which the nodes share.
    Download(AgentId, Media, PathBuf),
}

/// For [`Call::Complete`], the message as far as it was filled in.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Answer {
    pub(crate) message: Option<Message>,
    pub(crate) error: Option<String>,
}

/// Makes `call` on whichever node has the connection.
pub(crate) async fn call(core: &Arc<Core>, account: &Account, chat: &Chat, call: Call) -> Answer {
    if !core.is_elsewhere(&account.id, Some(account)) {
        return make(core, account, chat, call).await;
    }
    let (id, mut batch) = (core.next_id(), Batch::default());
    let answer = match timeout(PATIENCE, ask(core, id, (&account.id, chat, call))).await {
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(_) => Err("the node that has the connection did not answer".into()),
    };
    [CALLS, ANSWERS].into_iter().for_each(|prefix| batch.delete(format!("{prefix}{id}")));
    // What stays is swept later.
    _ = core.commit(batch).await;
    answer.unwrap_or_else(|error| Answer { message: None, error: Some(error) })
}

/// Deletes what callers that died or gave up have left.
pub(crate) async fn sweep(core: &Arc<Core>) -> Result<(), StoreError> {
    let (mut batch, old) = (Batch::default(), Id::at(earlier(core.clock.now(), 2 * PATIENCE)));
    for document in core.store.documents("relay:", u32::MAX).await? {
        if document.key.rsplit(':').next().and_then(|id| id.parse::<Id>().ok()) < Some(old) {
            batch.delete(document.key);
        }
    }
    core.commit(batch).await
}

/// Starts the calls for which this node has the connection.
pub(super) async fn take_calls(core: &Arc<Core>) -> Result<(), StoreError> {
    let setup = core.setup();
    if !setup.accounts.values().any(|account| account.is_up()) {
        return Ok(());
    }
    for document in core.store.documents(CALLS, AT_ONCE).await? {
        // One that cannot be read is for a later release.
        let Ok((id, chat, call)) = document.parse::<(AccountId, Chat, Call)>() else { continue };
        let Some(account) = setup.accounts.get(&id).filter(|it| it.is_up()).cloned() else {
            continue;
        };
        let (key, mut batch) = (document.key.replacen(CALLS, ANSWERS, 1), Batch::default());
        batch.delete(document.key);
        batch.put(Document::new(key.clone(), &None::<Answer>, 0)?);
        match core.store.commit(batch.into()).await {
            Err(StoreError::Conflict(_)) => continue,
            taken => taken?,
        };
        let (task, busy) = (Arc::clone(core), core.busy());
        core.spawn(async move {
            let (_busy, mut batch) = (busy, Batch::default());
            if let Ok(answer) = Document::new(key, &make(&task, &account, &chat, call).await, 1) {
                batch.put(answer);
                // The caller has given up, or says so when it does.
                _ = task.commit(batch).await;
            }
        });
    }
    Ok(())
}

async fn ask(
    core: &Arc<Core>,
    id: Id,
    call: (&AccountId, &Chat, Call),
) -> Result<Answer, StoreError> {
    let (key, mut batch) = (format!("{ANSWERS}{id}"), Batch::default());
    batch.put(Document::new(format!("{CALLS}{id}"), &call, 0)?);
    core.commit(batch).await?;
    loop {
        sleep(LOOK_EVERY).await;
        let document = core.retrying(|store| store.document(&key)).await?;
        if let Some(answer) = document.as_ref().map(Document::parse).transpose()?.flatten() {
            return Ok(answer);
        }
    }
}

async fn make(core: &Core, account: &Account, chat: &Chat, call: Call) -> Answer {
    let (mut answer, failed) = (Answer::default(), |why: &str| Err(CallError::Failed(why.into())));
    let result = match call {
        Call::Complete(message) => {
            account.adapter.complete(chat, answer.message.insert(message)).await
        }
        Call::React(message, emoji) => match account.adapter.reactions(chat) {
            Some(reactions) => reactions.react(chat, &message, &emoji).await,
            None => failed("there are no reactions in this chat"),
        },
        Call::Download(agent, media, path) => match core.setup().agents.get(&agent) {
            Some(agent) => attachments::download(core, account, agent, chat, &media, path).await,
            None => failed("the node that has the connection lacks this agent"),
        },
    };
    Answer { error: result.err().map(|error| error.to_string()), ..answer }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use claw_store::{Lease, Node, Peer, Standing};
    use jiff::Timestamp;
    use serde_json::Value;
    use tokio::time::Instant;

    use super::*;
    use crate::{cluster::Cluster, rig, setup::Setup};

    /// A node whose calls nobody takes up.
    struct Unheard;

    #[async_trait]
    impl Node for Unheard {
        fn name(&self) -> &str {
            "unheard"
        }

        fn slot(&self) -> u8 {
            1
        }

        fn now(&self) -> Timestamp {
            Timestamp::now()
        }

        fn standing(&self) -> Standing {
            Standing::Good
        }

        async fn renewed(&self) {}

        async fn gone(&self) {
            std::future::pending().await
        }

        async fn news(&self) {
            std::future::pending().await
        }

        async fn acquire(&self, wanted: Vec<Lease>, _: u32) -> Result<Vec<Lease>, StoreError> {
            Ok(wanted)
        }

        async fn keep_only(&self, _: Vec<Lease>) -> Result<(), StoreError> {
            Ok(())
        }

        fn publish(&self, _: Value) {}

        fn peers(&self) -> Arc<[Peer]> {
            Arc::new([])
        }

        async fn leave(&self) -> Result<(), StoreError> {
            Ok(())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_no_node_answers_fails_and_leaves_nothing() {
        let (stage, mut config) = rig::stage().await;
        let (whole, id) = (Setup::new(config.clone(), None), stage.platform.account());
        // With no adapter and no task left, nothing else holds the core.
        config.accounts.clear();
        let engine = rig::engine(&stage, config).await;
        engine.shutdown(Duration::ZERO).await;
        let (mut core, cluster) = (Arc::clone(engine.core()), Cluster::new(Arc::new(Unheard)));
        drop(engine);
        cluster.peers.send_modify(|peers| _ = peers.connected.insert(id.clone()));
        Arc::get_mut(&mut core).unwrap().cluster = Some(cluster);

        let (began, react) = (Instant::now(), Call::React("1".into(), "✅".into()));
        let answer = call(&core, &whole.accounts[id], &Chat::group("g"), react).await;
        assert!(answer.error.unwrap().contains("did not answer"));
        assert_eq!(began.elapsed().as_secs(), 120);
        assert!(core.store.documents("relay:", 1).await.unwrap().is_empty());
    }
}
