//! The settings of the running logger.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use claw_protocol::{Masker, Secret};

use super::{
    LogFormat, LogLevel,
    recent::{Line, RecentLines},
};
use crate::config::Config;

/// How many secrets of earlier configs stay masked. Beyond that number, the oldest are forgotten.
pub(super) const MAX_RETIRED_SECRETS: usize = 256;

/// Changes the running logger.
#[derive(Clone, Debug)]
pub struct LogHandle {
    state: Arc<RwLock<State>>,
    pub(super) recent: Arc<RecentLines>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) level: LogLevel,
    pub(super) format: LogFormat,
    /// The secrets that are masked, newest first.
    pub(super) secrets: Vec<Secret>,
    pub(super) masker: Masker,
}

impl LogHandle {
    /// Takes on the level, format and secrets of `config`.
    ///
    /// Earlier secrets stay masked, since work that began under the old config may still report them.
    pub fn apply(&self, config: &Config) {
        self.set(config.gateway.log_level, config.gateway.log_format, &config.secrets);
    }

    /// Returns the recent lines that follow the one with this number, and the number of the newest line.
    pub(crate) fn lines_after(&self, number: u64) -> (Vec<Line>, u64) {
        self.recent.after(number)
    }

    pub(super) fn new(level: LogLevel, format: LogFormat) -> Self {
        let state = State { level, format, ..State::default() };
        Self { state: Arc::new(RwLock::new(state)), recent: Arc::default() }
    }

    pub(super) fn set(&self, level: LogLevel, format: LogFormat, current: &[Secret]) {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        let retired = state.secrets.iter().filter(|secret| !current.contains(secret));
        let secrets: Vec<_> =
            current.iter().chain(retired.take(MAX_RETIRED_SECRETS)).cloned().collect();
        *state = State { level, format, masker: Masker::new(secrets.clone()), secrets };
        drop(state);
        tracing::callsite::rebuild_interest_cache();
    }

    pub(super) fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }
}
