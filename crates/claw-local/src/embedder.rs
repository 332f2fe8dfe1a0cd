//! An embedder that is loaded at first use and serves one caller at a time.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_memory::{Embedder, MemoryError, Purpose};
use tokio::{sync::Mutex, time::Instant};

use crate::{
    LocalError, ModelSource, blocking,
    encoder::{Encoder, batches},
};

/// How long a failure to download or load is repeated to callers before the next attempt.
pub const RETRY_AFTER: Duration = Duration::from_secs(60);

/// A BERT-family sentence-transformers model, run on the CPU. Its vectors have length one.
///
/// A caller may drop its future at any time. A download or a load that it began continues, for the next caller. Of its
/// own texts, only the batch that is running is finished.
pub struct LocalEmbedder {
    name: String,
    source: ModelSource,
    /// All work on the model holds this lock, so abandoned work cannot pile up. The lock is fair, so a query runs
    /// between two batches of a long list.
    state: Arc<Mutex<State>>,
}

enum State {
    Unused,
    Ready(Arc<Encoder>),
    Failed { error: LocalError, at: Instant },
}

impl LocalEmbedder {
    /// Makes an embedder, without any I/O.
    pub fn new(source: ModelSource) -> Self {
        Self { name: source.name(), source, state: Arc::new(Mutex::new(State::Unused)) }
    }

    /// Downloads and loads the model now, and not at first use.
    ///
    /// # Errors
    ///
    /// Fails if the download does, or if the files are not a model that this crate can run.
    pub async fn load(&self) -> Result<(), LocalError> {
        self.encoder().await.map(drop)
    }

    async fn encoder(&self) -> Result<Arc<Encoder>, LocalError> {
        let mut state = self.state.clone().lock_owned().await;
        match &*state {
            State::Ready(encoder) => return Ok(encoder.clone()),
            State::Failed { error, at } if at.elapsed() < RETRY_AFTER => return Err(error.clone()),
            State::Unused | State::Failed { .. } => {}
        }
        let source = self.source.clone();
        let loading = tokio::spawn(async move {
            let loaded = open(&source).await;
            *state = match loaded.clone() {
                Ok(encoder) => State::Ready(encoder),
                Err(error) => {
                    // There may be no caller left to tell.
                    tracing::warn!(%error, "the embedding model is not available");
                    State::Failed { error, at: Instant::now() }
                }
            };
            loaded
        });
        loading.await.map_err(LocalError::inference)?
    }

    async fn vectors(
        &self,
        texts: &[String],
        purpose: Purpose,
    ) -> Result<Vec<Vec<f32>>, LocalError> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let encoder = self.encoder().await?;
        let inputs: Vec<_> = texts.iter().map(|text| encoder.input(text, purpose)).collect();
        let tokens = self.run_locked(&encoder, move |encoder| encoder.tokenize(&inputs)).await?;

        let mut vectors = vec![Vec::new(); texts.len()];
        for (indexes, batch) in batches(tokens) {
            let encoded = self.run_locked(&encoder, move |encoder| encoder.encode(&batch)).await?;
            for (index, vector) in indexes.into_iter().zip(encoded) {
                vectors[index] = vector;
            }
        }
        Ok(vectors)
    }

    async fn run_locked<T: Send + 'static>(
        &self,
        encoder: &Arc<Encoder>,
        work: impl FnOnce(&Encoder) -> Result<T, LocalError> + Send + 'static,
    ) -> Result<T, LocalError> {
        let guard = self.state.clone().lock_owned().await;
        let encoder = encoder.clone();
        blocking(move || {
            let _guard = guard;
            work(&encoder)
        })
        .await
    }
}

#[async_trait]
impl Embedder for LocalEmbedder {
    fn name(&self) -> &str {
        &self.name
    }

    async fn embed(
        &self,
        texts: &[String],
        purpose: Purpose,
    ) -> Result<Vec<Vec<f32>>, MemoryError> {
        self.vectors(texts, purpose).await.map_err(|error| MemoryError::Embedder(error.to_string()))
    }
}

impl fmt::Debug for LocalEmbedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEmbedder").field("name", &self.name).finish_non_exhaustive()
    }
}

async fn open(source: &ModelSource) -> Result<Arc<Encoder>, LocalError> {
    let folder = source.fetch().await?.to_owned();
    let encoder = blocking(move || Encoder::load(&folder)).await?;
    tracing::info!(model = source.name(), "loaded the embedding model");
    Ok(Arc::new(encoder))
}
