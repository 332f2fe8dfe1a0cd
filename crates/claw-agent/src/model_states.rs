//! What the last call of each model has shown.

use std::{collections::HashMap, sync::Mutex};

use claw_llm::{Attempt, Failure};
use jiff::Timestamp;

use crate::{
    report::{ModelHealth, ModelState},
    sync::lock,
};

/// It has one entry for each model that this process has called. Their names come from the config.
#[derive(Default)]
pub(crate) struct ModelStates(Mutex<HashMap<String, ModelHealth>>);

impl ModelStates {
    pub(crate) fn record(&self, attempt: &Attempt<'_>, now: Timestamp) {
        let state = match attempt.result.map_err(|error| error.kind) {
            // A model that refuses one request is there to refuse it.
            Ok(_) | Err(Failure::Rejected | Failure::Overflow) => ModelState::Up,
            Err(Failure::RateLimited) => ModelState::Limited,
            Err(Failure::Quota) => ModelState::OutOfCredit,
            Err(Failure::Auth | Failure::Misconfigured) => ModelState::Misconfigured,
            Err(_) => ModelState::Down,
        };
        let mut states = lock(&self.0);
        let earlier = states.get(attempt.model).filter(|earlier| earlier.state == state);
        if earlier.is_some() && state == ModelState::Up {
            return;
        }
        let since = earlier.map_or(Some(now), |earlier| earlier.since);
        let error = attempt
            .result
            .err()
            .filter(|_| state != ModelState::Up)
            .map(|error| error.message.clone());
        states.insert(attempt.model.to_owned(), ModelHealth { state, since, error });
    }

    /// Returns the state of `model`. The error in it is not masked.
    pub(crate) fn of(&self, model: &str) -> ModelHealth {
        let untried = ModelHealth { state: ModelState::Untried, since: None, error: None };
        lock(&self.0).get(model).cloned().unwrap_or(untried)
    }
}
