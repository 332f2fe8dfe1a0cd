//! Starts, reconfigures and stops the engine. This is the only module that knows all the others.

mod adapters;
mod conversation;
mod handle;
mod parts;
#[cfg(test)]
pub(crate) mod test_support;

use std::{sync::Arc, time::Duration};

use claw_store::{Store, StoreError};
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use self::{adapters::Adapters, parts::Parts};
pub use self::{
    conversation::{AskError, Conversation},
    handle::{AgentError, Handle},
};
use crate::{
    clock::Clock,
    config::EngineConfig,
    outage::Needed,
    report::{Health, Observer, Report},
    setup::Setup,
    text::cut,
};

/// How long a shutdown waits for the sends under way before it hands its accounts to other nodes.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long it waits for the last events to be stored.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
/// The most bytes in one problem of the health report.
const MAX_PROBLEM_BYTES: usize = 500;

/// Takes events from its accounts, runs the agents' turns and delivers their replies.
///
/// Dropping it stops all work at once, as a crash would. The next engine on the same store goes on from there.
///
/// ```no_run
/// use std::{sync::Arc, time::Duration};
///
/// use claw_agent::{AccountConfig, AgentConfig, AgentSettings, Engine, EngineConfig, Policy};
/// use claw_agent::protocol::{AccountId, adapter::Adapter};
/// use claw_agent::{llm::Providers, store::SqlStore};
///
/// async fn serve(adapter: Arc<dyn Adapter>, stop: impl Future) -> Result<(), Box<dyn std::error::Error>> {
///     let settings = AgentSettings::default().with_model("deepseek/deepseek-flash");
///     let agent = AgentConfig::new("main", "workspace", settings);
///     let account = AccountConfig::new(AccountId::new("mine", "default"), adapter, Policy::default());
///     let config = EngineConfig::new(Arc::new(Providers::from_env()), agent).with_account(account);
///
///     let store = SqlStore::open("claw.db".as_ref())?;
///     let engine = Engine::builder(Arc::new(store)).start(config).await?;
///     stop.await;
///     engine.shutdown(Duration::from_secs(30)).await;
///     Ok(())
/// }
/// ```
pub struct Engine {
    parts: Arc<Parts>,
    adapters: Mutex<Adapters>,
}

/// Chooses what an [`Engine`] keeps for its whole life.
#[must_use]
pub struct EngineBuilder {
    store: Arc<dyn Store>,
    clock: Clock,
    observer: Observer,
}

impl EngineBuilder {
    /// Sets the clock. The nodes of a deployment use their store's clock instead.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets the function that is told of outcomes, model calls and bad input.
    pub fn observer(self, observer: impl Fn(Report<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Takes up the work that the store holds, and runs the adapters.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read or written. No adapter has run then. An agent whose settings cannot work is no
    /// error here, and shows in [`Engine::health`].
    pub async fn start(self, config: EngineConfig) -> Result<Engine, StoreError> {
        let parts = Parts::build(self.store, self.clock, self.observer, config).await?;
        // If the start fails from here on, dropping the engine ends the tasks that it has started.
        let engine = Engine { parts: Arc::new(parts), adapters: Mutex::default() };
        engine.parts.start().await?;
        engine.adapters.lock().await.start_missing(&engine.parts);
        Ok(engine)
    }
}

impl Engine {
    /// Begins an engine on `store`. No other engine may be using that store, unless each has its own [`Store::node`].
    pub fn builder(store: Arc<dyn Store>) -> EngineBuilder {
        EngineBuilder { store, clock: Clock::default(), observer: Arc::new(|_| ()) }
    }

    /// Changes to `config`. Adapters that it no longer has are stopped and awaited before the new ones run.
    pub async fn configure(&self, config: EngineConfig) {
        let parts = &self.parts;
        let mut adapters = self.adapters.lock().await;
        if parts.supervisor.draining.is_cancelled() {
            return;
        }
        let setup = Setup::new(config, Some(&parts.setup.get()));
        adapters.stop_replaced(&setup).await;
        parts.setup.replace(setup);
        // The parts of memory that failed may be gone or repaired now. Those that still fail will report it again.
        parts.memories.clear_errors();
        parts.indexer.refresh();
        adapters.start_missing(parts);
        parts.dispatch.status_changed();
    }

    /// Takes up work that another process has put in the store, as `claw resend` does.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read.
    pub async fn scan(&self) -> Result<(), StoreError> {
        let parts = &self.parts;
        parts.pauses.refresh().await?;
        parts.dispatch.scan().await?;
        parts.outage_watch.look();
        parts.timers.wake_by(parts.journal.now());
        parts.memories.index.changed_elsewhere();
        Ok(())
    }

    /// Returns a handle for code that runs beside the engine.
    pub fn handle(&self) -> Handle {
        Handle(Arc::clone(&self.parts))
    }

    /// Returns how much work there is, from events that wait to be stored to the last send and the last note.
    pub fn pending(&self) -> usize {
        self.parts.supervisor.pending.get()
    }

    /// Waits until [`pending`](Self::pending) is zero.
    pub async fn drain(&self) {
        self.parts.supervisor.pending.zero().await;
    }

    /// Returns how the store, the connections, the models and the engine's own tasks are doing.
    pub fn health(&self) -> Health {
        let parts = &self.parts;
        let setup = parts.setup.get();
        let accounts =
            setup.accounts.iter().map(|(id, account)| (id.clone(), account.state.link()));
        let damage = parts.journal.store.damage().into_iter();
        let problems = damage.chain(parts.supervisor.incidents.recent()).chain(setup.problems());
        let waiting = parts.outages.counts().into_iter().map(|(cause, count)| {
            format!("agent {} has {count} turns waiting for a model", Needed::of(&cause).agent)
        });
        let shown =
            |problem: String| cut(&setup.masker.mask(&problem), MAX_PROBLEM_BYTES).into_owned();
        let model_health = |name: &String| {
            let mut health = parts.journal.model_states.of(name);
            health.error = health.error.map(shown);
            (name.clone(), health)
        };
        let mut health = Health {
            models: setup.model_names.iter().map(model_health).collect(),
            waiting_for_model: parts.outages.total(),
            store_error: parts.journal.store_error(),
            accounts: accounts.collect(),
            memory_errors: parts
                .memories
                .errors()
                .into_iter()
                .chain(parts.indexer.errors())
                .collect(),
            nodes: Vec::new(),
            pending: self.pending(),
            left_for_newer: parts.queues.left_for_newer.count(),
            problems: problems.chain(waiting).map(shown).collect(),
        };
        parts.dispatch.add_health(&mut health);
        health
    }

    /// Waits until the engine has stopped.
    ///
    /// Without a [`shutdown`](Self::shutdown), that means that its node was evicted. Drop the engine then, and start
    /// another on a new node.
    pub async fn stopped(&self) {
        self.parts.supervisor.halted.cancelled().await;
    }

    /// Finishes the work in hand for up to `grace`, and stops. What is left, or arrives meanwhile, stays in the store.
    pub async fn shutdown(&self, grace: Duration) {
        let Parts { supervisor, dispatch, queues, door, .. } = &*self.parts;
        let mut adapters = self.adapters.lock().await;
        supervisor.draining.cancel();
        if supervisor.halted.is_cancelled() {
            *adapters = Adapters::default();
            return;
        }
        dispatch.status_changed();
        if dispatch.is_handing_over() {
            // The accounts go to other nodes first. Those nodes then send what the last turns here say.
            let sends_ended = async {
                while !queues.outbox.current().is_empty() {
                    sleep(Duration::from_millis(5)).await;
                }
            };
            _ = timeout(grace.min(HANDOVER_TIMEOUT), sends_ended).await;
            adapters.stop_all().await;
        }
        _ = timeout(grace, supervisor.active.zero()).await;
        adapters.stop_all().await;
        if !matches!(timeout(FLUSH_TIMEOUT, door.flush()).await, Ok(Ok(()))) {
            tracing::error!("the last events could not be stored, and were not acknowledged");
        }
        if self.pending() > 0 {
            tracing::warn!(
                pending = self.pending(),
                "stopping with work left; it goes on at the next start"
            );
        }
        supervisor.halt().await;
        dispatch.leave().await;
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.parts.supervisor.halted.cancel();
    }
}
