//! Starting, reconfiguring and stopping.

use std::{collections::HashMap, sync::Arc, time::Duration};

use claw_protocol::AccountId;
use claw_store::{Ids, Store, StoreError};
use futures::future::join_all;
use tokio::sync::{Mutex, Semaphore, watch};

use crate::{
    Clock, EngineConfig, Handle, Health, Observer, Report,
    account::Running,
    core::Core,
    door::{self, Door},
    lane, lock,
    memory::Mind,
    outbox, retention,
    setup::Setup,
    timers,
    turn::attachments,
};

/// Takes events from its accounts, runs the agents' turns and delivers their replies.
///
/// Dropping it stops all work at once, as a crash would; the next engine on the same store goes on from there.
pub struct Engine {
    core: Arc<Core>,
    adapters: Mutex<HashMap<AccountId, Running>>,
}

/// Chooses what an [`Engine`] keeps for its whole life.
#[must_use]
pub struct EngineBuilder {
    store: Arc<dyn Store>,
    clock: Clock,
    observer: Observer,
}

impl EngineBuilder {
    /// Sets the clock.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets who is told of outcomes, model calls and bad input.
    pub fn observer(self, observer: impl Fn(Report<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Takes up the work that the store holds, and runs the adapters.
    pub async fn start(self, config: EngineConfig) -> Result<Engine, StoreError> {
        let first_id = self.store.newest_id().await?;
        let (door, arrivals) = Door::new();
        let core = Arc::new(Core {
            mind: Mind::new(Arc::clone(&self.store)),
            store: self.store,
            store_error: Default::default(),
            clock: self.clock,
            ids: Ids::after(first_id),
            observer: self.observer,
            setup: watch::Sender::new(Arc::new(Setup::new(config, None))),
            door,
            anchors: Default::default(),
            timers: Default::default(),
            days: Default::default(),
            stopping: Default::default(),
            lanes: Default::default(),
            outbox: Default::default(),
            pending: Default::default(),
            active: Default::default(),
            handover: Default::default(),
            company: Default::default(),
            downloads: Semaphore::new(attachments::AT_ONCE),
            first_id,
            draining: Default::default(),
            halted: Default::default(),
            tasks: Default::default(),
        });
        let engine = Engine { core: Arc::clone(&core), adapters: Mutex::default() };
        engine.scan().await?;
        core.spawn(door::serve(Arc::clone(&core), arrivals));
        core.spawn(timers::serve(Arc::clone(&core), core.busy()));
        core.spawn(retention::serve(Arc::clone(&core)));
        engine.run_adapters(&mut *engine.adapters.lock().await);
        Ok(engine)
    }
}

impl Engine {
    /// Begins an engine on `store`, which no other engine may be using.
    pub fn builder(store: Arc<dyn Store>) -> EngineBuilder {
        EngineBuilder { store, clock: Clock::default(), observer: Arc::new(|_| ()) }
    }

    /// Changes to `config`. Adapters that it no longer has are stopped and awaited before the new ones run.
    pub async fn configure(&self, config: EngineConfig) {
        let mut adapters = self.adapters.lock().await;
        if self.core.draining.is_cancelled() {
            return;
        }
        let setup = Setup::new(config, Some(&self.core.setup()));
        let replaced = adapters.extract_if(|id, running| {
            setup
                .accounts
                .get(id)
                .is_none_or(|new| !Arc::ptr_eq(&new.adapter, &running.account.adapter))
        });
        join_all(replaced.map(|(_, running)| running.stop()).collect::<Vec<_>>()).await;
        self.core.setup.send_replace(Arc::new(setup));
        // The parts that failed may be gone or mended, and those that are not will say so again.
        lock(&self.core.mind.errors).clear();
        self.run_adapters(&mut adapters);
    }

    /// Takes up work that another process has put in the store, as `claw resend` does.
    pub async fn scan(&self) -> Result<(), StoreError> {
        let core = &self.core;
        let _handover = core.handover.write().await;
        let (parts, jobs, setup) =
            (core.store.open_parts().await?, core.store.open_jobs().await?, core.setup());
        for (key, address) in
            parts.iter().filter(|(_, address)| setup.answers_for(&address.account))
        {
            outbox::push(core, address, *key, None);
        }
        for job in jobs.iter().filter(|job| setup.answers_for(&job.address.account)) {
            lane::push(core, &job.session, job.id, None);
        }
        core.timers.ring(core, core.clock.now());
        core.mind.recall.changed_elsewhere();
        Ok(())
    }

    /// Returns a handle for code that runs beside the engine.
    pub fn handle(&self) -> Handle {
        Handle(Arc::clone(&self.core))
    }

    /// Returns how much work there is, from events at the door to the last send and the last note.
    pub fn pending(&self) -> usize {
        self.core.pending.get()
    }

    /// Waits until [`pending`](Self::pending) is zero.
    pub async fn drain(&self) {
        self.core.pending.zero().await;
    }

    /// Returns how the store and the connections are doing.
    pub fn health(&self) -> Health {
        let setup = self.core.setup();
        let accounts = setup
            .accounts
            .iter()
            .map(|(id, account)| (id.clone(), account.state.link.borrow().clone()));
        Health {
            store_error: lock(&self.core.store_error).clone(),
            accounts: accounts.collect(),
            memory_errors: lock(&self.core.mind.errors).clone(),
            pending: self.pending(),
        }
    }

    /// Finishes the work in hand for up to `grace`, and stops. What is left, or arrives meanwhile, stays in the store.
    pub async fn shutdown(&self, grace: Duration) {
        let (core, mut adapters) = (&self.core, self.adapters.lock().await);
        core.draining.cancel();
        _ = tokio::time::timeout(grace, core.active.zero()).await;
        join_all(adapters.drain().map(|(_, running)| running.stop()).collect::<Vec<_>>()).await;
        if !matches!(
            tokio::time::timeout(Duration::from_secs(5), core.door.flush()).await,
            Ok(Ok(()))
        ) {
            tracing::error!("the last events could not be stored, and were not acknowledged");
        }
        if self.pending() > 0 {
            tracing::warn!(
                pending = self.pending(),
                "stopping with work left; it goes on at the next start"
            );
        }
        let cut_off = lane::cut_off(core);
        core.halted.cancel();
        core.tasks.close();
        core.tasks.wait().await;
        lane::excuse(core, cut_off).await;
    }

    pub(crate) fn core(&self) -> &Arc<Core> {
        &self.core
    }

    fn run_adapters(&self, adapters: &mut HashMap<AccountId, Running>) {
        for (id, account) in &self.core.setup().accounts {
            adapters
                .entry(id.clone())
                .or_insert_with(|| Running::start(&self.core, Arc::clone(account)));
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.core.halted.cancel();
    }
}
