//! Work on memory that runs beside the conversation. The store says what is to be done; this keeps it in order and in bounds.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use claw_memory::Scope;
use claw_protocol::AgentId;
use claw_store::{Lease, SessionKey, StoreError};
use tokio::sync::Semaphore;

use super::Memories;
use crate::{context::TurnContext, sync::lock};

/// The most tasks of each kind that run at once.
const MAX_RUNNING: usize = 4;
/// Names this work in the record of a panic.
const PLACE: &str = "work on memory";

#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) enum Task {
    /// Take the notes that are due in this session.
    Notes(SessionKey),
    /// Give vectors to the memories that lack one.
    Embed(AgentId),
    /// Hand the agent's exchanges to its backend, which has failed this often.
    Export(AgentId, u32),
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Kind {
    Notes,
    Embed,
    Export,
}

/// One queue for each kind of task in each scope, so a notebook has one writer.
pub(super) struct Background {
    queues: Mutex<HashMap<(Kind, Scope), VecDeque<Task>>>,
    /// One semaphore for each [`Kind`].
    slots: [Semaphore; 3],
}

impl Default for Background {
    fn default() -> Self {
        Self { queues: Mutex::default(), slots: [MAX_RUNNING; 3].map(Semaphore::new) }
    }
}

impl Task {
    fn kind(&self) -> Kind {
        match self {
            Self::Notes(_) => Kind::Notes,
            Self::Embed(_) => Kind::Embed,
            Self::Export(..) => Kind::Export,
        }
    }
}

impl Kind {
    fn lease(self, scope: &Scope) -> Lease {
        let name = match self {
            Self::Notes => "notes",
            Self::Embed => "vectors",
            Self::Export => "backend",
        };
        Lease::named(name, scope)
    }
}

impl Memories {
    /// Has the memories that `turn` may read embedded, after its reply.
    pub(crate) fn embed_later(self: &Arc<Self>, turn: TurnContext<'_>) {
        let agent = &turn.agent.config.id;
        if turn.setup.embedders.contains_key(agent) {
            for scope in turn.search_scopes() {
                self.queue(scope, Task::Embed(agent.clone()));
            }
        }
    }

    /// Queues `task` unless it waits already. One that is running is queued again, since it may have missed something.
    pub(super) fn queue(self: &Arc<Self>, scope: Scope, task: Task) {
        let kind = task.kind();
        let key = (kind, scope);
        let mut queues = lock(&self.background.queues);
        if let Some(queue) = queues.get_mut(&key) {
            if !queue.contains(&task) {
                queue.push_back(task);
            }
            return;
        }
        queues.insert(key.clone(), [task].into());

        let memories = Arc::clone(self);
        let pending = self.supervisor.pending.count();
        // A shutdown waits only for notes. The rest may take minutes, and loses nothing by being cut off.
        let active = (kind == Kind::Notes).then(|| self.supervisor.active.count());
        self.supervisor.spawn(PLACE, async move {
            let _pending = pending;
            let _active = active;
            memories.serve(&key).await;
        });
    }

    async fn serve(&self, key: &(Kind, Scope)) {
        let (kind, scope) = key;
        let _slot = self.background.slots[*kind as usize].acquire().await;
        let _lease = self.dispatch.lease(kind.lease(scope)).await;
        while let Some(task) = self.next_task(key) {
            // After an error or a panic, the task's timer or the next turn starts it again.
            if let Ok(Err(error)) = self.supervisor.catch(PLACE, self.run(task, scope)).await {
                tracing::error!(%scope, %error, "work on memory failed, and is tried again later");
            }
        }
    }

    /// Returns the next task. After `None` the queue is gone.
    fn next_task(&self, key: &(Kind, Scope)) -> Option<Task> {
        let mut queues = lock(&self.background.queues);
        let task = queues.get_mut(key)?.pop_front();
        let task = task.filter(|_| !self.supervisor.draining.is_cancelled());
        if task.is_none() {
            queues.remove(key);
        }
        task
    }

    async fn run(&self, task: Task, scope: &Scope) -> Result<(), StoreError> {
        match task {
            Task::Notes(session) => self.take_due_notes(&session).await,
            Task::Export(agent, failures) => self.export(&agent, failures).await,
            Task::Embed(agent) => {
                self.embed(&agent, scope).await;
                Ok(())
            }
        }
    }

    async fn embed(&self, agent: &AgentId, scope: &Scope) {
        while let Some(embedder) = self.setup.get().embedders.get(agent).cloned() {
            match self.index.embed_some(scope, &*embedder).await {
                Ok(0) => return,
                Ok(_) => self.report(agent, "embeddings", None),
                Err(error) => return self.report(agent, "embeddings", Some(&error)),
            }
        }
    }
}
