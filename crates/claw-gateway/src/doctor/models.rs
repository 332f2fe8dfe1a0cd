//! Sends each agent's real request to each model that the agent uses.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use claw_agent::AgentConfig;
use claw_llm::{Catalog as _, Failure};
use claw_memory::{Embedder, Purpose};
use claw_protocol::tool::Toolbox;
use futures::{FutureExt as _, future::ready};
use tokio::time::{Instant, timeout};

use super::{Check, Finding, probe, timed_out};
use crate::{config::Config, starter};

const SLOW_MODEL: &str = "for a slow model, give `claw doctor` a longer --timeout";

/// Returns a check for each model and embedder. `toolboxes` are the MCP servers whose tools go into the requests.
pub(super) fn checks<'a>(
    config: &'a Config,
    toolboxes: &[Arc<dyn Toolbox>],
    time_limit: Duration,
) -> Vec<Check<'a>> {
    let mut checks = Vec::new();
    let mut embedders = BTreeMap::new();
    for agent in &config.agents {
        let settings = &agent.settings;
        let mut names: Vec<_> = settings.model.iter().chain(&settings.fallback_models).collect();
        names.sort();
        names.dedup();
        for name in &names {
            checks.push(
                chat(config, agent.clone(), name, toolboxes.to_vec(), time_limit).boxed_local(),
            );
        }
        if let Some(name) = settings.memory.model.as_ref().filter(|name| !names.contains(name)) {
            // Notes are taken with a tool too, but without a temperature and without the servers' tools.
            let mut note_taker = agent.clone();
            note_taker.settings.temperature = None;
            checks.push(chat(config, note_taker, name, Vec::new(), time_limit).boxed_local());
        }
        if settings.model.is_none() {
            let remedy = "run `claw init`, set a provider's key, or set agents.defaults.model";
            let finding =
                Finding::failure(format!("agent {}", agent.id), "it has no model", remedy);
            checks.push(ready(finding).boxed_local());
        }
        embedders.extend(
            config.embedder(&agent.id).map(|embedder| (embedder.name().to_owned(), embedder)),
        );
    }
    checks
        .extend(embedders.into_values().map(|embedder| embed(embedder, time_limit).boxed_local()));
    checks
}

pub(super) async fn chat(
    config: &Config,
    agent: AgentConfig,
    name: &str,
    toolboxes: Vec<Arc<dyn Toolbox>>,
    time_limit: Duration,
) -> Finding {
    let subject = match config.agents.len() {
        1 => format!("model {name}"),
        _ => format!("model {name}, for {}", agent.id),
    };
    let started = Instant::now();
    let time_limit = (name != starter::NAME).then_some(time_limit);
    let outcome = match config.providers.model(name) {
        Ok(model) => probe::ask(config, agent, &toolboxes, model, time_limit).await,
        Err(error) => Ok(Err(error)),
    };
    match outcome {
        Ok(Ok(completion)) if completion.left_out.is_empty() => {
            Finding::ok(subject, format!("answered in {:.1?}", started.elapsed()))
        }
        Ok(Ok(completion)) => Finding::failure(
            subject,
            format!("it answers only without {}", completion.left_out.join(", and without ")),
            "take that out of the agent's settings or presets, or choose another model",
        ),
        Ok(Err(error)) if config.extensions.has_model(name) => {
            Finding::failure(subject, error, "look at this program's own code for the model")
        }
        Ok(Err(error)) => Finding::failure(subject, &error, remedy(name, error.kind)),
        Err(error) => Finding::failure(
            subject,
            format!("it was not asked: {error}"),
            "check the agent's settings and workspace",
        ),
    }
}

async fn embed(embedder: Arc<dyn Embedder>, time_limit: Duration) -> Finding {
    const REMEDY: &str = "check memory.embeddings; until then, recall goes by words alone";
    let subject = format!("embeddings {}", embedder.name());
    let texts = ["Hello".to_owned()];
    let time_limit = if embedder.name().starts_with("local:") { Duration::MAX } else { time_limit };
    match timeout(time_limit, embedder.embed(&texts, Purpose::Query)).await {
        Ok(Ok(_)) => Finding::ok(subject, "made a vector"),
        Ok(Err(error)) => Finding::failure(subject, error, REMEDY),
        Err(_) => Finding::failure(subject, timed_out(time_limit), REMEDY),
    }
}

pub(super) fn remedy(model: &str, kind: Failure) -> String {
    let (provider, id) = model.split_once('/').unwrap_or((model, ""));
    let section = format!("providers.{provider}");
    match (kind, provider) {
        _ if model == starter::NAME => "do one of these, or run `claw init`".into(),
        (Failure::Auth, _) => {
            format!("put a valid key in secrets.env, in the environment or in {section}.api_key")
        }
        (Failure::Quota, _) => format!("add credit to the account at {provider}"),
        (Failure::RateLimited, _) => {
            "wait, raise the account's limit, or add fallback_models".into()
        }
        (Failure::Unavailable, "ollama") => {
            format!("run `ollama serve`, or set {section}.base_url; {SLOW_MODEL}")
        }
        (Failure::Unavailable, "llamacpp") => {
            format!("run `llama-server -m MODEL.gguf`, or set {section}.base_url; {SLOW_MODEL}")
        }
        (Failure::Unavailable, _) => {
            format!("check the network, {section}.base_url and {section}.proxy; {SLOW_MODEL}")
        }
        (Failure::Overflow, _) => {
            "set context_tokens to the model's window, give it a larger one, or offer it fewer tools and skills".into()
        }
        (Failure::Rejected, _) => {
            format!("check the agent's settings and tools against what the error says, and the settings in {section}")
        }
        (Failure::Misconfigured, "ollama") => format!("run `ollama pull {id}`"),
        _ => format!("check that {provider} has a model `{id}`, and the settings in {section}"),
    }
}
