//! Starting, reconfiguring and stopping.

use std::{collections::HashMap, sync::Arc, time::Duration};

use claw_protocol::AccountId;
use claw_store::{Id, Ids, Store, StoreError};
use futures::future::join_all;
use tokio::sync::{Mutex, Semaphore, watch};

use crate::{
    Clock, EngineConfig, Handle, Health, Observer, Report,
    account::Running,
    cluster::{self, Cluster},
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
    /// Sets the clock. The nodes of a deployment go by their store's instead.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets who is told of outcomes, model calls and bad input.
    pub fn observer(self, observer: impl Fn(Report<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Takes up the work that the store holds, and runs the adapters.
    pub async fn start(self, config: EngineConfig) -> Result<Engine, StoreError> {
        let (newest, node) = (self.store.newest_id().await?, self.store.node());
        let (first_id, slot, clock) = match &node {
            Some(node) => (Id::default(), node.slot(), Clock::starting_at(node.now())),
            None => (newest, 0, self.clock),
        };
        let (door, arrivals) = Door::new();
        let core = Arc::new(Core {
            mind: Mind::new(Arc::clone(&self.store)),
            store: self.store,
            cluster: node.map(Cluster::new),
            store_error: Default::default(),
            clock,
            ids: Ids::after(newest).in_slot(slot),
            observer: self.observer,
            setup: watch::Sender::new(Arc::new(Setup::new(config, None))),
            door,
            anchors: Default::default(),
            timers: Default::default(),
            days: Default::default(),
            stopping: Default::default(),
            lanes: Default::default(),
            outbox: Default::default(),
            left_for_newer: Default::default(),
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
        if core.cluster.is_some() {
            // Not fenced, since it is what learns of an eviction.
            let (halted, dispatch) = (core.halted.clone(), cluster::serve(Arc::clone(&core)));
            core.tasks.spawn(halted.run_until_cancelled_owned(dispatch));
        }
        core.spawn(door::serve(Arc::clone(&core), arrivals));
        core.spawn(timers::serve(Arc::clone(&core), core.busy()));
        core.spawn(retention::serve(Arc::clone(&core)));
        engine.run_adapters(&mut *engine.adapters.lock().await);
        Ok(engine)
    }
}

impl Engine {
    /// Begins an engine on `store`, which no other engine may be using unless each has its own [`Store::node`].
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
        self.core.nudge();
    }

    /// Takes up work that another process has put in the store, as `claw resend` does.
    pub async fn scan(&self) -> Result<(), StoreError> {
        let core = &self.core;
        if let Some(cluster) = &core.cluster {
            cluster.ring(core);
            return Ok(());
        }
        let _handover = core.handover.write().await;
        let mut parts = core.store.open_parts().await?;
        let mut jobs = core.store.open_jobs().await?;
        core.left_for_newer.remove_from(&mut jobs, &mut parts);
        let setup = core.setup();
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
        let mut health = Health {
            store_error: lock(&self.core.store_error).clone(),
            accounts: accounts.collect(),
            memory_errors: lock(&self.core.mind.errors).clone(),
            pending: self.pending(),
            left_for_newer: self.core.left_for_newer.count(),
            nodes: Vec::new(),
        };
        cluster::add_health(&self.core, &mut health);
        health
    }

    /// Waits until the engine has stopped. Without a [`shutdown`](Self::shutdown), that means that its node was evicted:
    /// drop it then, and start another on a new node.
    pub async fn stopped(&self) {
        self.core.halted.cancelled().await;
    }

    /// Finishes the work in hand for up to `grace`, and stops. What is left, or arrives meanwhile, stays in the store.
    pub async fn shutdown(&self, grace: Duration) {
        let (core, mut adapters) = (&self.core, self.adapters.lock().await);
        core.draining.cancel();
        if core.halted.is_cancelled() {
            return adapters.clear();
        }
        core.nudge();
        if core.is_handing_over() {
            // The accounts go to other nodes first, and those then send what the last turns here say.
            let sending = async {
                while !core.outbox.current().is_empty() {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
            };
            _ = tokio::time::timeout(grace.min(Duration::from_secs(5)), sending).await;
            join_all(adapters.drain().map(|(_, running)| running.stop()).collect::<Vec<_>>()).await;
        }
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
        let Some(cluster) = &core.cluster else { return lane::excuse(core, cut_off).await };
        if !matches!(
            tokio::time::timeout(Duration::from_secs(5), cluster.node.leave()).await,
            Ok(Ok(()))
        ) {
            tracing::warn!("could not tell the other nodes; they take over within seconds");
        }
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
