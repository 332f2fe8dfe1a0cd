//! The model that answers when there is neither a config nor a key.

use std::sync::Arc;

use claw_llm::{Model, ModelError};

use crate::config::{Env, GatewaySettings};

/// What a config calls it.
pub const NAME: &str = "local/starter";

/// What whoever runs it should be told.
pub const WARNING: &str = "local/starter is a weak stand-in: it has no tools, makes things up and is poor outside \
English. Its first use downloads 726 MB. For a real model, run `claw init`, set a key such as DEEPSEEK_API_KEY, or set \
agents.defaults.model";

/// Returns the model, which is neither downloaded nor loaded before it is used.
#[cfg(feature = "local")]
pub(crate) fn model(
    settings: &GatewaySettings,
    env: Env<'_>,
) -> Result<Arc<dyn Model>, ModelError> {
    use claw_local::{LocalChat, ModelSource, default_cache_dir};

    const ADVICE: &str = "Or name a folder with the model's files in gateway.starter_dir, set a provider's key \
such as DEEPSEEK_API_KEY, or run Ollama and `claw init --provider ollama`";

    let source = settings.starter_dir.as_ref().map(ModelSource::folder).unwrap_or_else(|| {
        // A service often has no home folder.
        let cache = default_cache_dir(env).unwrap_or_else(|_| settings.data_dir.join("cache"));
        ModelSource::default_chat(&cache, env)
    });
    Ok(Arc::new(LocalChat::new(NAME, source).with_advice(ADVICE)))
}

#[cfg(not(feature = "local"))]
pub(crate) fn model(_: &GatewaySettings, _: Env<'_>) -> Result<Arc<dyn Model>, ModelError> {
    let message = "this build runs no models itself; build it with the feature `local`";
    Err(ModelError::new(claw_llm::Failure::Misconfigured, message))
}
