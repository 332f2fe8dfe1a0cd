//! One short request to each model that an agent uses.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use claw_llm::{Catalog as _, Failure, ModelError, Request};
use claw_memory::{Embedder, Purpose};
use claw_protocol::transcript::Entry;
use futures::FutureExt as _;
use tokio::time::{Instant, timeout};

use super::{Finding, Trial, too_slow};
use crate::{config::Config, starter};

const MAX_TOKENS: u32 = 16;

pub(super) fn trials(config: &Config, patience: Duration) -> Vec<Trial<'_>> {
    let (mut names, mut embedders, mut trials) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
    for agent in &config.agents {
        let settings = &agent.settings;
        names.extend(
            settings.model.iter().chain(&settings.memory.model).chain(&settings.fallback_models),
        );
        embedders.extend(config.embedder(&agent.id).map(|it| (it.name().to_owned(), it)));
        if settings.model.is_none() {
            let remedy = "run `claw init`, set a provider's key, or set agents.defaults.model";
            let finding = Finding::bad(format!("agent {}", agent.id), "it has no model", remedy);
            trials.push(async { finding }.boxed_local());
        }
    }
    trials.extend(names.into_iter().map(|name| chat(config, name, patience).boxed_local()));
    trials.extend(embedders.into_values().map(|it| embed(it, patience).boxed_local()));
    trials
}

async fn chat(config: &Config, name: &str, patience: Duration) -> Finding {
    let (subject, started, entries) =
        (format!("model {name}"), Instant::now(), [Entry::user("Say OK.")]);
    let mut request = Request::new("You are a helpful assistant.", &entries);
    request.max_tokens = MAX_TOKENS;
    let asked = async { config.providers.model(name)?.complete(&request).await };
    let patience = if name == starter::NAME { Duration::MAX } else { patience };
    let late = |_| Err(ModelError::new(Failure::Unavailable, too_slow(patience)));
    match timeout(patience, asked).await.unwrap_or_else(late) {
        Ok(_) => Finding::good(subject, format!("answered in {:.1?}", started.elapsed())),
        Err(error) => Finding::bad(subject, &error, remedy(name, error.kind)),
    }
}

async fn embed(embedder: Arc<dyn Embedder>, patience: Duration) -> Finding {
    const REMEDY: &str = "check memory.embeddings; until then, recall goes by words alone";
    let (subject, texts) = (format!("embeddings {}", embedder.name()), ["Hello".to_owned()]);
    let patience = if embedder.name().starts_with("local:") { Duration::MAX } else { patience };
    match timeout(patience, embedder.embed(&texts, Purpose::Query)).await {
        Ok(Ok(_)) => Finding::good(subject, "made a vector"),
        Ok(Err(error)) => Finding::bad(subject, error, REMEDY),
        Err(_) => Finding::bad(subject, too_slow(patience), REMEDY),
    }
}

fn remedy(model: &str, kind: Failure) -> String {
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
            format!("run `ollama serve`, or set {section}.base_url")
        }
        (Failure::Unavailable, "llamacpp") => {
            format!("run `llama-server -m MODEL.gguf`, or set {section}.base_url")
        }
        (Failure::Unavailable, _) => {
            format!("check the network, {section}.base_url and {section}.proxy")
        }
        (Failure::Misconfigured, "ollama") => format!("run `ollama pull {id}`"),
        _ => format!("check that {provider} has a model `{id}`, and the settings in {section}"),
    }
}
