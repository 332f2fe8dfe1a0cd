#![doc = include_str!("../README.md")]

mod chat;
mod decoder;
mod download;
mod embedder;
mod encoder;
mod error;
mod source;
mod weights;

pub use self::{
    chat::LocalChat,
    download::{PinnedFile, Repository},
    embedder::{LocalEmbedder, RETRY_AFTER},
    encoder::MAX_TEXT_BYTES,
    error::LocalError,
    source::{ModelSource, default_cache_dir},
};

/// Runs `work` off the async threads. It goes on to its end if the future is dropped.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, LocalError> + Send + 'static,
) -> Result<T, LocalError> {
    tokio::task::spawn_blocking(work).await.map_err(LocalError::inference)?
}
