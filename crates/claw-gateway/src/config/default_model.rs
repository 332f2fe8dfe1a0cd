//! The model of an agent that names none.

use claw_llm::{Catalog as _, Providers, Suggestion, suggestions};
use serde_json::Value;

use super::Env;
use crate::models;

/// A model that the config does not name, and how it was chosen.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct DefaultModel {
    /// Its name, as `provider/model`.
    pub name: String,
    /// Why it was chosen, such as `DEEPSEEK_API_KEY is set`.
    pub reason: String,
}

impl DefaultModel {
    /// Returns a model that the program has added.
    pub(super) fn own(name: &str) -> Self {
        Self { name: name.into(), reason: "this program brings it".into() }
    }

    /// Picks the first well-known provider that has a key, else the starter model, if this build has it.
    pub(super) fn choose(providers: &Providers, section: &Value, env: Env<'_>) -> Option<Self> {
        let hosted = suggestions().find_map(|suggestion| {
            let source = key_source(&suggestion, section, env)?;
            let name = format!("{}/{}", suggestion.provider, suggestion.model);
            Some(Self { name, reason: format!("{source} is set") })
        });
        hosted.or_else(|| {
            providers.model(models::STARTER).ok()?;
            Some(Self { name: models::STARTER.into(), reason: "no provider's key is set".into() })
        })
    }
}

/// Returns the config key or the variable that holds the provider's API key, if one does.
fn key_source(suggestion: &Suggestion, section: &Value, env: Env<'_>) -> Option<String> {
    let provider = suggestion.provider;
    let is_set = |key: &str| !key.trim().is_empty();
    if let Some(key) = section[provider]["api_key"].as_str() {
        return is_set(key).then(|| format!("providers.{provider}.api_key"));
    }
    let mut variables = suggestion.key_variables.iter().copied();
    variables.find(|name| env(name).is_some_and(|key| is_set(&key))).map(str::to_owned)
}
