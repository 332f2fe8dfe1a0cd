//! Work behind the conversation. What is to be done is in the store; this only keeps it in order and in bounds.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use claw_memory::Scope;
use claw_protocol::AgentId;
use claw_store::{Lease, SessionKey};
use tokio::sync::Semaphore;

use super::{fared, forward, notes};
use crate::{core::Core, lock};

/// The most chores of each kind that run at once.
const AT_ONCE: usize = 4;

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Chore {
    /// Take the notes that are due in this session.
    Notes(SessionKey),
    /// Give vectors to the memories that lack one.
    Embed(AgentId),
    /// Hand the agent's frozen exchanges to its backend, which has failed this often.
    Forward(AgentId, u32),
}

/// One queue for each kind of chore in each scope, so a notebook has one writer.
pub(super) struct Chores {
    queues: Mutex<HashMap<(usize, Scope), VecDeque<Chore>>>,
    slots: [Semaphore; 3],
}

impl Default for Chores {
    fn default() -> Self {
        Self { queues: Mutex::default(), slots: [AT_ONCE; 3].map(Semaphore::new) }
    }
}

/// Queues `chore` unless it waits already. One that is running is queued again, since it may have missed something.
pub(crate) fn push(core: &Arc<Core>, scope: Scope, chore: Chore) {
    let kind = match chore {
        Chore::Notes(_) => 0,
        Chore::Embed(_) => 1,
        Chore::Forward(..) => 2,
    };
    let (key, mut queues) = ((kind, scope), lock(&core.mind.chores.queues));
    if let Some(queue) = queues.get_mut(&key) {
        return queue.extend((!queue.contains(&chore)).then_some(chore));
    }
    queues.insert(key.clone(), [chore].into());
    // A stop waits only for notes. The rest may take minutes, and loses nothing by being cut off.
    let (task, counted) =
        (Arc::clone(core), (core.pending.count(), (kind == 0).then(|| core.active.count())));
    core.spawn(async move {
        let (core, _counted) = (task, counted);
        let _slot = core.mind.chores.slots[kind].acquire().await;
        let _lease = core.lease(Lease::named(["notes", "vectors", "backend"][kind], &key.1)).await;
        while let Some(chore) = next(&core, &key) {
            let result = match chore {
                Chore::Notes(session) => notes::catch_up(&core, &session).await,
                Chore::Embed(agent) => {
                    embed(&core, &agent, &key.1).await;
                    Ok(())
                }
                Chore::Forward(agent, failures) => forward::run(&core, &agent, failures).await,
            };
            if let Err(error) = result {
                tracing::error!(scope = %key.1, %error, "work on memory failed, and is tried again later");
            }
        }
    });
}

fn next(core: &Core, key: &(usize, Scope)) -> Option<Chore> {
    let mut queues = lock(&core.mind.chores.queues);
    let chore = queues.get_mut(key)?.pop_front().filter(|_| !core.draining.is_cancelled());
    if chore.is_none() {
        queues.remove(key);
    }
    chore
}

async fn embed(core: &Core, agent: &AgentId, scope: &Scope) {
    while let Some(embedder) = core.setup().embedders.get(agent).cloned() {
        match core.mind.recall.embed_some(scope, &*embedder).await {
            Ok(0) => return,
            Ok(_) => fared(core, agent, "embeddings", None),
            Err(error) => return fared(core, agent, "embeddings", Some(&error)),
        }
    }
}
