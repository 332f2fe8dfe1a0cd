//! Runs the worlds of all agents, and replaces them when the config changes.

use std::{collections::HashMap, sync::Arc};

use claw_agent::Handle;
use claw_protocol::AgentId;
use futures::future::join_all;
use tokio::{sync::Mutex, task::JoinHandle};
use tracing::Instrument as _;

use crate::{
    BeatOutcome, WorldSettings, control, scheduler,
    world::{Observer, World},
};

/// Runs the worlds of an engine's agents. Dropping it aborts them, as a crash would.
pub struct Worlds {
    engine: Handle,
    observer: Observer,
    running: Mutex<HashMap<AgentId, Running>>,
}

struct Running {
    world: Arc<World>,
    task: JoinHandle<()>,
}

impl Worlds {
    /// Creates a set with no worlds, which [`configure`](Self::configure) then starts. `observer` is told the outcome of each beat.
    pub fn new(
        engine: Handle,
        observer: impl Fn(&AgentId, BeatOutcome) + Send + Sync + 'static,
    ) -> Self {
        Self { engine, observer: Arc::new(observer), running: Mutex::default() }
    }

    /// Runs these agents' worlds, if they are enabled. Call it after each change of the engine's config too.
    ///
    /// A world whose settings have changed is stopped before its replacement starts. A world that is halted because
    /// its provider refused the key tries again, since the key may have changed.
    pub async fn configure(&self, worlds: impl IntoIterator<Item = (AgentId, WorldSettings)>) {
        let mut wanted = HashMap::new();
        for (agent, settings) in worlds.into_iter().filter(|(_, settings)| settings.enabled) {
            let config = self.engine.agent(&agent);
            match config.and_then(|config| control::schedule(&config, &settings)) {
                Ok(schedule) => _ = wanted.insert(agent, (settings, schedule)),
                Err(error) => tracing::error!(%agent, %error, "no world is started"),
            }
        }
        let mut running = self.running.lock().await;
        let outdated = running.extract_if(|agent, Running { world, .. }| {
            wanted.get(agent).is_none_or(|(settings, schedule)| {
                *settings != world.settings || schedule.zone != world.schedule.zone
            })
        });
        join_all(outdated.map(|(_, running)| running.stop()).collect::<Vec<_>>()).await;
        for (agent, (settings, schedule)) in wanted {
            if let Err(error) = control::lift_halt(self.engine.store(), &agent).await {
                tracing::warn!(%agent, %error, "a world's rest could not be ended");
            }
            let entry = running.entry(agent.clone()).or_insert_with(|| {
                let span = tracing::info_span!(parent: None, "world", %agent);
                let world = Arc::new(World {
                    engine: self.engine.clone(),
                    agent,
                    settings,
                    schedule,
                    observer: Arc::clone(&self.observer),
                    poke: Default::default(),
                    end: Default::default(),
                });
                let task = tokio::spawn(scheduler::run(Arc::clone(&world)).instrument(span));
                Running { world, task }
            });
            entry.world.poke.notify_one();
        }
    }

    /// Makes each world read the store again. Call it after a [`pause`](crate::pause) or a [`resume`](crate::resume).
    #[doc(alias = "refresh")]
    pub async fn poke(&self) {
        for running in self.running.lock().await.values() {
            running.world.poke.notify_one();
        }
    }

    /// Stops every world, and waits for its last beat.
    pub async fn shutdown(&self) {
        self.configure([]).await;
    }
}

impl Running {
    async fn stop(mut self) {
        self.world.end.cancel();
        if let Err(error) = (&mut self.task).await {
            tracing::error!(agent = %self.world.agent, %error, "a world ended badly");
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}
