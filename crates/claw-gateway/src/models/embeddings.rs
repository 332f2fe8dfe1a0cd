//! Remote and local embedding models, behind the trait that memory uses.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use claw_llm::{Embeddings, Providers};
use claw_memory::{Embedder, MemoryError, Purpose};

use super::Env;

/// Returns the model `name`, written as `provider/model`.
pub(crate) fn remote(providers: &Providers, name: &str) -> Result<Arc<dyn Embedder>, String> {
    Ok(Arc::new(Remote(providers.embeddings(name).map_err(|error| error.message)?)))
}

/// Returns the model in `folder`, or else the default one. Neither is loaded before it is used.
#[cfg(feature = "local")]
pub(crate) fn local(folder: Option<&Path>, env: Env<'_>) -> Result<Arc<dyn Embedder>, String> {
    use claw_local::{LocalEmbedder, ModelSource, default_cache_dir};

    let source = match folder {
        Some(folder) if folder.is_dir() => ModelSource::folder(folder),
        Some(folder) => return Err(format!("{} is not a folder", folder.display())),
        None => {
            let cache = default_cache_dir(env).map_err(|error| error.to_string())?;
            ModelSource::default_embedder(&cache, env)
        }
    };
    Ok(Arc::new(LocalEmbedder::new(source)))
}

#[cfg(not(feature = "local"))]
pub(crate) fn local(_: Option<&Path>, _: Env<'_>) -> Result<Arc<dyn Embedder>, String> {
    Err("this build runs no models itself; build it with the feature `local`".into())
}

struct Remote(Embeddings);

#[async_trait]
impl Embedder for Remote {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn embed(&self, texts: &[String], _: Purpose) -> Result<Vec<Vec<f32>>, MemoryError> {
        self.0.embed(texts).await.map_err(|error| MemoryError::Embedder(error.to_string()))
    }
}
