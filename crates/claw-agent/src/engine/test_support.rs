//! For tests that reach into an engine. A stage's own engine is of another build of this crate, so its insides are closed.

use std::{sync::Arc, time::Duration};

use claw_testkit::Stage;

use super::{Engine, Parts};
use crate::{AccountConfig, AgentConfig, AgentSettings, Clock, EngineConfig, Policy};

impl Engine {
    pub(crate) fn parts(&self) -> &Parts {
        &self.parts
    }
}

/// Returns a stage whose own engine has stopped, and an engine that has taken its place.
pub(crate) async fn start() -> (Stage, Engine) {
    let stage = Stage::start(|config| config.accounts.clear()).await;
    stage.engine.shutdown(Duration::ZERO).await;
    let settings = AgentSettings { model: Some("test/model".into()), ..AgentSettings::default() };
    let agent = AgentConfig::new("main", stage.workspace(), settings);
    let mut config = EngineConfig::new(Arc::new(stage.model.clone()), agent);
    let account = stage.platform.account().clone();
    config.accounts.push(AccountConfig::new(account, stage.platform.clone(), Policy::default()));

    let builder = Engine::builder(stage.store.clone()).clock(Clock::starting_at(stage.clock.now()));
    let engine = builder.start(config).await.unwrap();
    engine.drain().await;
    (stage, engine)
}
