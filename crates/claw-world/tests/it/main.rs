//! Worlds on a real engine and a paused clock.

mod company;
mod living;
mod month;
mod time;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_testkit::{Asked, Stage};
use claw_world::{BeatOutcome, Status, WorldSettings, Worlds};

/// A stage whose agent has a window from 10:00 to 12:00 in its own time zone. The stage's clock starts at 10:00.
struct Fixture {
    stage: Stage,
    settings: WorldSettings,
    worlds: Option<Worlds>,
    beats: Arc<Mutex<Vec<BeatOutcome>>>,
}

impl Fixture {
    async fn new() -> Self {
        let mut settings = WorldSettings::default();
        settings.enabled = true;
        settings.windows = vec!["10:00-12:00".parse().unwrap()];
        settings.speak_to = ["test:default:group:g", "test:default:private:mei"]
            .map(|chat| chat.parse().unwrap())
            .into();
        Self { stage: Stage::start(|_| ()).await, settings, worlds: None, beats: Arc::default() }
    }

    /// Starts the world, or reconfigures it with the current settings.
    async fn start_world(&mut self) {
        let beats = Arc::clone(&self.beats);
        let observer = move |_: &_, outcome| beats.lock().unwrap().push(outcome);
        let worlds =
            self.worlds.get_or_insert_with(|| Worlds::new(self.stage.engine.handle(), observer));
        worlds.configure([("main".into(), self.settings.clone())]).await;
    }

    async fn crash(&mut self, down_s: u64) {
        self.worlds = None;
        self.stage.crash(Duration::from_secs(down_s)).await;
        self.start_world().await;
    }

    fn count(&self, outcome: BeatOutcome) -> usize {
        self.beats.lock().unwrap().iter().filter(|beat| **beat == outcome).count()
    }

    fn calls(&self) -> usize {
        self.stage.model.requests().len()
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.stage.workspace().join("persona")).unwrap();
        std::fs::write(self.stage.workspace().join("persona").join(name), text).unwrap();
    }

    async fn status(&self) -> Status {
        claw_world::status(
            &*self.stage.store,
            &self.stage.config.agents[0],
            &self.settings,
            self.stage.clock.now(),
        )
        .await
        .unwrap()
    }
}

/// Advances the paused clock, and runs everything that becomes due on the way.
async fn advance(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

fn is_settling(asked: &Asked) -> bool {
    asked.tools == ["change_world"]
}
