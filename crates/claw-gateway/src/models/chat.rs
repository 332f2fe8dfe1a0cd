//! The chat model that runs in the process.

use std::{path::Path, sync::Arc};

use claw_llm::{Model, ModelError};

use super::Env;

/// What a config calls the starter model.
pub(crate) const STARTER: &str = "local/starter";

/// Returns the starter model, from `folder` if one is given. It is neither downloaded nor loaded before it is used.
#[cfg(feature = "local")]
pub(crate) fn starter(
    folder: Option<&Path>,
    data_dir: &Path,
    env: Env<'_>,
) -> Result<Arc<dyn Model>, ModelError> {
    use claw_local::{LocalChat, ModelSource, default_cache_dir};

    const ADVICE: &str = "Or name a folder with the model's files in gateway.starter_dir, set a provider's key \
such as DEEPSEEK_API_KEY, or run Ollama and `claw init --provider ollama`";

    let source = folder.map(ModelSource::folder).unwrap_or_else(|| {
        // A service often has no home folder.
        let cache = default_cache_dir(env).unwrap_or_else(|_| data_dir.join("cache"));
        ModelSource::default_chat(&cache, env)
    });
    Ok(Arc::new(LocalChat::new(STARTER, source).with_advice(ADVICE)))
}

#[cfg(not(feature = "local"))]
pub(crate) fn starter(
    _: Option<&Path>,
    _: &Path,
    _: Env<'_>,
) -> Result<Arc<dyn Model>, ModelError> {
    let message = "this build runs no models itself; build it with the feature `local`";
    Err(ModelError::new(claw_llm::Failure::Misconfigured, message))
}
