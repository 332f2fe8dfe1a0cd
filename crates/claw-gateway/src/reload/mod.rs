//! Applies edits of the config. Either all of an edit takes effect, or none of it does.

mod watch;

use std::sync::Arc;

use claw_protocol::{Secret, adapter::SettingsError};

pub(crate) use self::watch::Watch;
use crate::{
    StartError,
    config::{Config, ConfigError, Secrets, default_workspace},
    lock,
    state::{LiveConfig, Shared},
    wiring::Generation,
};

pub(crate) struct Reloader {
    pub(crate) shared: Arc<Shared>,
    pub(crate) running: Generation,
    /// The contents of the file that `running` was read from.
    pub(crate) bytes: Vec<u8>,
    /// The API's token while the config has none.
    pub(crate) generated_token: Secret,
}

#[derive(Debug, thiserror::Error)]
enum ReloadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}: is empty or gone; to run without any settings, write `{{}}` in it")]
    Empty(String),
    #[error(transparent)]
    Account(#[from] SettingsError),
    #[error(transparent)]
    Publish(#[from] StartError),
}

impl Reloader {
    /// Reloads after each save, until the gateway stops. A reload that has begun is finished first.
    pub(crate) async fn follow(mut self, mut watch: Watch) {
        while self.shared.stopping.run_until_cancelled(watch.saved()).await.is_some() {
            if let Err(error) = self.reload().await {
                let problems = error.to_string();
                self.shared.metrics.count_reload("failed");
                lock(&self.shared.live).reload_error = Some(problems.clone());
                for problem in problems.lines() {
                    tracing::error!("{problem}");
                }
                let config = self.shared.wiring.source.path().display();
                tracing::error!(%config, "the edit was not applied; the running config stays");
            }
        }
    }

    async fn reload(&mut self) -> Result<(), ReloadError> {
        let bytes = self.shared.wiring.source.read()?;
        let path = self.shared.wiring.source.path().display();
        let is_unchanged = bytes == self.bytes;
        if is_unchanged
            && Secrets::read(&self.shared.wiring.source)? == self.running.config.secrets_file
        {
            if lock(&self.shared.live).reload_error.take().is_some() {
                tracing::info!(config = %path, "the file is the running config again");
            }
            return Ok(());
        }
        if !is_unchanged && bytes.trim_ascii().is_empty() {
            return Err(ReloadError::Empty(path.to_string()));
        }
        let mut config = self.shared.wiring.parse(&bytes)?;
        let deferred = keep_fixed_keys(&mut config, &self.running.config);
        let next = self.shared.wiring.open(config, Some(&self.running)).await?;
        let shared = &self.shared;
        let live = LiveConfig::new(&next.config, &self.generated_token);
        let has_new_token = live.token != lock(&shared.live).token;
        if has_new_token && let Some(dir_lock) = &*lock(&shared.dir_lock) {
            dir_lock.publish(&shared.endpoint(&live))?;
        }

        self.shared.wiring.apply_to_log(&next.config);
        // A withdrawn token stops working at once. A new agent is offered only later, when the engine has it.
        lock(&shared.live).token = live.token.clone();
        let earlier = lock(&shared.servers).clone();
        let servers = earlier.next(&next.config);
        let channels = [&shared.terminal, &shared.console];
        shared.engine.configure(shared.wiring.engine_config(&next, &servers, channels)).await;
        shared.worlds.configure(next.config.worlds.clone()).await;
        *lock(&shared.live) = live;
        lock(&shared.servers).clone_from(&servers);
        earlier.retire(&servers).await;
        self.running = next;
        self.bytes = bytes;
        for warning in self.running.config.warnings() {
            tracing::warn!("{warning}");
        }
        for key in deferred {
            tracing::warn!("{key} has changed, which takes effect only after a restart");
        }
        shared.metrics.count_reload("applied");
        tracing::info!(config = %path, "reloaded");
        Ok(())
    }
}

/// Undoes changes to the keys that only a start can apply, and returns those that had changed.
pub(crate) fn keep_fixed_keys(config: &mut Config, running: &Config) -> Vec<&'static str> {
    let new = &mut config.gateway;
    let old = &running.gateway;
    let mut deferred = Vec::new();
    if new.listen != old.listen {
        new.listen = old.listen;
        deferred.push("gateway.listen");
    }
    if (&new.store, &new.node) != (&old.store, &old.node) {
        new.store = old.store.clone();
        new.node = old.node.clone();
        deferred.push("gateway.store or gateway.node");
    }
    if new.data_dir != old.data_dir {
        for agent in &mut config.agents {
            if agent.workspace == default_workspace(&new.data_dir, &agent.id) {
                agent.workspace = default_workspace(&old.data_dir, &agent.id);
            }
        }
        new.data_dir.clone_from(&old.data_dir);
        deferred.push("gateway.data_dir");
    }
    deferred
}
