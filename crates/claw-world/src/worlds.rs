//! All agents' worlds, from one config to the next.

use std::{collections::HashMap, sync::Arc};

use claw_agent::Handle;
use claw_protocol::AgentId;
use futures::future::join_all;
use tokio::{sync::Mutex, task::JoinHandle};
use tracing::Instrument as _;

use crate::{
    BeatOutcome, WorldSettings, control,
    life::{self, Life},
};

pub(crate) type Observer = Arc<dyn Fn(&AgentId, BeatOutcome) + Send + Sync>;

/// Runs the worlds of an engine's agents. Dropping it cuts them off, as a crash would.
pub struct Worlds {
    engine: Handle,
    observer: Observer,
    running: Mutex<HashMap<AgentId, Running>>,
}

struct Running {
    life: Arc<Life>,
    task: JoinHandle<()>,
}

impl Worlds {
    /// No world runs before [`configure`](Self::configure). `observer` is told what comes of each beat.
    pub fn new(
        engine: Handle,
        observer: impl Fn(&AgentId, BeatOutcome) + Send + Sync + 'static,
    ) -> Self {
        Self { engine, observer: Arc::new(observer), running: Mutex::default() }
    }

    /// Runs these agents' worlds, if they are enabled. Call it after each change of the engine's config too.
    ///
    /// A world whose settings have changed is stopped and awaited before its successor starts. One that rests because
    /// its provider refused the key tries again, since the key may be new.
    pub async fn configure(&self, worlds: impl IntoIterator<Item = (AgentId, WorldSettings)>) {
        let mut wanted = HashMap::new();
        for (agent, settings) in worlds.into_iter().filter(|(_, settings)| settings.enabled) {
            match self.engine.agent(&agent).and_then(|config| control::schedule(&config, &settings))
            {
                Ok(schedule) => _ = wanted.insert(agent, (settings, schedule)),
                Err(error) => tracing::error!(%agent, %error, "no world is started"),
            }
        }
        let mut running = self.running.lock().await;
        let outdated = running.extract_if(|agent, Running { life, .. }| {
            wanted.get(agent).is_none_or(|(settings, schedule)| {
                *settings != life.settings || schedule.zone != life.schedule.zone
            })
        });
        join_all(outdated.map(|(_, world)| world.stop()).collect::<Vec<_>>()).await;
        for (agent, (settings, schedule)) in wanted {
            if let Err(error) = control::lift_halt(self.engine.store(), &agent).await {
                tracing::warn!(%agent, %error, "a world's rest could not be ended");
            }
            let world = running.entry(agent.clone()).or_insert_with(|| {
                let span = tracing::info_span!(parent: None, "world", %agent);
                let (engine, observer, (poke, end)) =
                    (self.engine.clone(), Arc::clone(&self.observer), Default::default());
                let life =
                    Arc::new(Life { engine, agent, settings, schedule, observer, poke, end });
                Running { task: tokio::spawn(life::run(Arc::clone(&life)).instrument(span)), life }
            });
            world.life.poke.notify_one();
        }
    }

    /// Has each world look at the store again, as after a [`pause`](crate::pause) or a [`resume`](crate::resume).
    pub async fn poke(&self) {
        self.running.lock().await.values().for_each(|world| world.life.poke.notify_one());
    }

    /// Stops every world, and waits for its last beat.
    pub async fn shutdown(&self) {
        self.configure([]).await;
    }
}

impl Running {
    async fn stop(mut self) {
        self.life.end.cancel();
        if let Err(error) = (&mut self.task).await {
            tracing::error!(agent = %self.life.agent, %error, "a world ended badly");
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}
