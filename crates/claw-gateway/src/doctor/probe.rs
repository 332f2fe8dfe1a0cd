//! Sends an agent's real request to one model, without running a tool or storing anything.
//!
//! The request comes from a turn on an engine of its own, so it has the agent's prompt, tools and settings. The engine is
//! never shown the model's answer.

use std::{
    error::Error,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use claw_agent::{AgentConfig, Conversation, EngineConfig};
use claw_llm::{Catalog, Chain, Completion, Model, ModelError, ModelFacts, Request};
use claw_protocol::{tool::Toolbox, transcript::Answer};
use claw_store::SqlStore;

use crate::config::Config;

/// Passes a request on to the real model, and keeps the outcome for itself.
#[derive(Clone)]
struct Probe {
    model: Arc<dyn Model>,
    time_limit: Option<Duration>,
    outcome: Arc<Mutex<Option<Result<Completion, ModelError>>>>,
}

/// Returns how `model` answers a greeting from an admin to `agent`. The outer error means that no request was made.
///
/// Without `time_limit` the model has all the time that it needs.
pub(super) async fn ask(
    config: &Config,
    mut agent: AgentConfig,
    toolboxes: &[Arc<dyn Toolbox>],
    model: Arc<dyn Model>,
    time_limit: Option<Duration>,
) -> Result<Result<Completion, ModelError>, Box<dyn Error + Send + Sync>> {
    // A turn would create a missing workspace, and the doctor must change nothing.
    let scratch = tempfile::tempdir()?;
    if !agent.workspace.exists() {
        agent.workspace = scratch.path().to_owned();
    }
    agent.settings.model = Some(model.name().to_owned());
    agent.settings.fallback_models.clear();
    // No notes may be taken, since they would go into the real notebook.
    agent.settings.memory.batch_rounds = u32::MAX;

    let probe = Probe { model, time_limit, outcome: Arc::default() };
    let mut engine = EngineConfig::new(Arc::new(probe.clone()), agent);
    engine.presets.clone_from(&config.presets);
    engine.masker = config.masker.clone();
    engine.tools = config.extensions.tools_after(config.tools.built_in(&[]));
    engine.toolboxes = toolboxes.to_vec();
    let conversation = Conversation::start(Arc::new(SqlStore::in_memory()?), engine).await?;
    let record = conversation.say("Say OK.").await?;

    let outcome = probe.outcome.lock().unwrap_or_else(PoisonError::into_inner).take();
    outcome.ok_or_else(|| {
        let cause = record.steps.iter().rev().find_map(|step| match &step.action {
            claw_store::Action::Note { text } => Some(text.as_str()),
            _ => None,
        });
        format!("the turn ended as {}: {}", record.verdict, cause.unwrap_or_default()).into()
    })
}

impl Catalog for Probe {
    fn model(&self, _: &str) -> Result<Arc<dyn Model>, ModelError> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Model for Probe {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn is_plain(&self) -> bool {
        self.model.is_plain()
    }

    fn context_tokens(&self) -> Option<u32> {
        self.model.context_tokens()
    }

    fn facts(&self) -> ModelFacts {
        self.model.facts()
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        let once = Chain::new(vec![Arc::clone(&self.model)], Arc::default()).without_retries();
        let time_limit = self.time_limit.unwrap_or(Duration::MAX);
        let outcome = tokio::time::timeout(time_limit, once.complete(request, &mut |_| ())).await;
        let timed_out =
            |_| Err(ModelError::new(claw_llm::Failure::Unavailable, super::timed_out(time_limit)));
        *self.outcome.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(outcome.unwrap_or_else(timed_out));
        Ok(Answer::new("NO_REPLY", Vec::new()).into())
    }
}
