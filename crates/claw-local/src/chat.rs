//! A chat model that is loaded at first use, serves one request at a time, and is unloaded when it is idle.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_llm::{Completion, Failure, Model, ModelError, Request};
use claw_protocol::transcript::Entry;
use tokio::{
    sync::{Mutex, OwnedMutexGuard, Semaphore, watch},
    task::{AbortHandle, spawn_blocking},
    time::sleep,
};

use crate::{
    LocalError, ModelSource,
    decoder::{ChatMessage, Decoder, Job, failed},
};

/// A request of more bytes cannot fit the context, and is refused before it is tokenized.
const MAX_REQUEST_BYTES: usize = 32 * LocalChat::CONTEXT_TOKENS as usize;

/// A small Llama-family instruct model with a ChatML template, such as SmolLM2, run on the CPU.
///
/// It [is plain](Model::is_plain): it ignores the tools on offer, and refuses images. Dropping a request stops its
/// work at the next token, or the next piece of its prompt, and a download that it began is resumed by the next.
pub struct LocalChat {
    name: String,
    source: ModelSource,
    advice: String,
    /// One permit for the request that runs, and one for each that may wait.
    queue_permits: Semaphore,
    /// All work on the model holds this lock, so abandoned work cannot pile up.
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    decoder: Option<Decoder>,
    unload_timer: Option<AbortHandle>,
}

/// Exclusive use of the model. Dropping it starts the timer that unloads the model.
struct ModelGuard {
    state: OwnedMutexGuard<State>,
    runtime: tokio::runtime::Handle,
}

impl LocalChat {
    /// The most tokens in a request and its answer. A longer request fails with [`Failure::Overflow`].
    pub const CONTEXT_TOKENS: u32 = 2048;
    /// The most tokens in an answer, whatever the request allows.
    pub const MAX_ANSWER_TOKENS: u32 = 384;
    /// The most requests that wait for the one that runs. One more fails with [`Failure::RateLimited`].
    pub const MAX_WAITING: usize = 8;
    /// How long the model stays in memory after its last use.
    pub const IDLE: Duration = Duration::from_mins(5);

    /// Makes the model that is known as `name`, without any I/O.
    pub fn new(name: impl Into<String>, source: ModelSource) -> Self {
        Self {
            name: name.into(),
            source,
            advice: String::new(),
            queue_permits: Semaphore::new(Self::MAX_WAITING + 1),
            state: Arc::default(),
        }
    }

    /// Appends `advice`, a sentence about what to do instead, to every error in downloading or loading.
    #[must_use]
    pub fn with_advice(self, advice: &str) -> Self {
        Self { advice: format!(". {advice}"), ..self }
    }

    /// Returns whether the model is in memory, once the requests that came before are done.
    pub async fn is_loaded(&self) -> bool {
        self.state.lock().await.decoder.is_some()
    }

    /// Waits for the model, and loads it if need be.
    async fn lock_and_load(&self) -> Result<ModelGuard, LocalError> {
        let mut guard = ModelGuard::acquire(&self.state).await;
        if guard.state.decoder.is_some() {
            return Ok(guard);
        }
        let folder = self.source.fetch().await?.to_owned();
        let model = self.source.name();
        crate::blocking(move || {
            guard.state.decoder = Some(Decoder::load(&folder)?);
            tracing::info!(model, "loaded the chat model");
            Ok(guard)
        })
        .await
    }
}

#[async_trait]
impl Model for LocalChat {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_plain(&self) -> bool {
        true
    }

    fn context_tokens(&self) -> Option<u32> {
        Some(Self::CONTEXT_TOKENS)
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        let show = |text: String| {
            if let Some(partial) = request.partial {
                partial.set(text);
            }
        };
        show(String::new());
        let (text, mut streamed) = watch::channel(String::new());
        let job = Job {
            messages: messages(request)?,
            max_tokens: request.max_tokens.min(Self::MAX_ANSWER_TOKENS) as usize,
            temperature: request.temperature.unwrap_or_default() as f32,
            text,
        };
        let _permit = self.queue_permits.try_acquire().map_err(|_| {
            let message = format!("{} requests wait for this model already", Self::MAX_WAITING);
            ModelError::new(Failure::RateLimited, message)
        })?;
        let mut guard = self.lock_and_load().await.map_err(|error| {
            ModelError::new(Failure::Misconfigured, format!("{error}{}", self.advice))
        })?;
        let work = spawn_blocking(move || {
            // If it panics, the decoder is not put back.
            let mut decoder =
                guard.state.decoder.take().ok_or_else(|| failed("it is not loaded"))?;
            let result = decoder.answer(&job);
            guard.state.decoder = Some(decoder);
            result
        });
        while streamed.changed().await.is_ok() {
            show(streamed.borrow_and_update().clone());
        }
        work.await.map_err(failed)?
    }
}

impl fmt::Debug for LocalChat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalChat").field("name", &self.name).finish_non_exhaustive()
    }
}

impl ModelGuard {
    async fn acquire(state: &Arc<Mutex<State>>) -> Self {
        let mut state = Arc::clone(state).lock_owned().await;
        if let Some(unload_timer) = state.unload_timer.take() {
            unload_timer.abort();
        }
        Self { state, runtime: tokio::runtime::Handle::current() }
    }
}

impl Drop for ModelGuard {
    fn drop(&mut self) {
        let state = Arc::downgrade(OwnedMutexGuard::mutex(&self.state));
        let unload_timer = self.runtime.spawn(async move {
            sleep(LocalChat::IDLE).await;
            if let Some(state) = state.upgrade()
                && state.lock().await.decoder.take().is_some()
            {
                release_free_memory();
                tracing::info!("unloaded the chat model, which was idle");
            }
        });
        self.state.unload_timer = Some(unload_timer.abort_handle());
    }
}

/// Makes glibc return free memory to the system. Otherwise it would keep half of the model's memory for ever.
fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "the standard library has no way to ask for this")]
    // SAFETY: It takes no pointer, may be called from any thread, and releases only pages that are free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Returns the messages of a request. Tool calls and results that another model left in it are skipped.
fn messages(request: &Request<'_>) -> Result<Vec<ChatMessage>, ModelError> {
    let mut messages = vec![("system", request.system)];
    for entry in request.entries {
        match entry {
            Entry::User(input) if !input.images.is_empty() => {
                return Err(ModelError::new(Failure::Rejected, "this model cannot see images"));
            }
            Entry::User(input) => messages.push(("user", &input.text)),
            Entry::Assistant(answer) => messages.push(("assistant", &answer.text)),
            Entry::Tool(_) => {}
        }
    }
    messages.retain(|(_, text)| !text.is_empty());
    if messages.iter().map(|(_, text)| text.len()).sum::<usize>() > MAX_REQUEST_BYTES {
        let message = format!("the request is longer than {MAX_REQUEST_BYTES} bytes");
        return Err(ModelError::new(Failure::Overflow, message));
    }
    Ok(messages.into_iter().map(|(role, text)| (role, text.to_owned())).collect())
}
