//! The `providers` and `models` sections.

use std::collections::BTreeMap;

use claw_llm::{Api, DEFAULT_OLLAMA_CONTEXT_TOKENS, ModelFacts, ProviderSettings, Providers};
use serde_json::Value;

use super::{
    Env,
    report::{KeyPath, Report},
};

/// Returns `None` if any provider has a mistake.
pub(super) fn resolve(section: &Value, env: Env<'_>, report: &mut Report) -> Option<Providers> {
    let at = KeyPath::new("providers");
    let mut configured: BTreeMap<String, ProviderSettings> = report.typed(&[&at], section)?;
    let mut are_all_valid = true;
    // Only one fault is reported at a time, so the rest are checked again without the faulty provider.
    loop {
        match Providers::new(&configured, env) {
            Ok(providers) => return are_all_valid.then_some(providers),
            Err(error) => {
                report.add(&report.origin(&[&at.key(&error.provider)], error.key), error.message);
                configured.remove(&error.provider)?;
                are_all_valid = false;
            }
        }
    }
}

/// Gives `providers` the facts that the `models` section states.
pub(super) fn add_facts(section: &Value, providers: &mut Providers, report: &mut Report) {
    for (name, facts) in section.as_object().into_iter().flatten() {
        let at = KeyPath::new("models").key(name);
        if let Some(facts) = report.typed::<ModelFacts>(&[&at], facts)
            && let Err(error) = providers.set_facts(name, facts)
        {
            report.add(&at, error.message);
        }
    }
}

/// Gives an agent on Ollama a smaller default window, because Ollama allocates memory for the whole window.
pub(super) fn add_default_window(agent: &mut Value, providers: &Providers) {
    let api = agent["model"].as_str().and_then(|model| providers.api(model));
    if api == Some(Api::Ollama) && agent["context_tokens"].is_null() {
        agent["context_tokens"] = DEFAULT_OLLAMA_CONTEXT_TOKENS.into();
    }
}
