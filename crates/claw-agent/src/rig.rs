//! For tests that reach into an engine. A stage's own is of another build of this crate, so its insides are closed.

use std::{sync::Arc, time::Duration};

use claw_testkit::Stage;

use crate::{AccountConfig, AgentConfig, AgentSettings, Clock, Engine, EngineConfig, Policy};

/// Returns a stage whose engine has stopped, and the config for one to take its place.
pub(crate) async fn stage() -> (Stage, EngineConfig) {
    let stage = Stage::start(|config| config.accounts.clear()).await;
    stage.engine.shutdown(Duration::ZERO).await;
    let settings = AgentSettings { model: Some("test/model".into()), ..AgentSettings::default() };
    let agent = AgentConfig::new("main", stage.workspace(), settings);
    let mut config = EngineConfig::new(Arc::new(stage.model.clone()), agent);
    let account = stage.platform.account().clone();
    config.accounts.push(AccountConfig::new(account, stage.platform.clone(), Policy::default()));
    (stage, config)
}

pub(crate) async fn engine(stage: &Stage, config: EngineConfig) -> Engine {
    let builder = Engine::builder(stage.store.clone()).clock(Clock::starting_at(stage.clock.now()));
    let engine = builder.start(config).await.unwrap();
    engine.drain().await;
    engine
}
