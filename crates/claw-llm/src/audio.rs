//! Models that turn speech into text, or text into speech.

use async_trait::async_trait;
use claw_protocol::AudioFormat;

use crate::ModelError;

/// A speech model. Most can do only one of the two things, and their server refuses the other.
///
/// # Errors
///
/// Each call is one attempt. The error's [`kind`](ModelError::kind) says whether another may succeed.
#[async_trait]
pub trait AudioModel: Send + Sync {
    /// Returns the words that are spoken in `recording`. They are empty if there are none.
    async fn transcribe(&self, recording: Recording<'_>) -> Result<String, ModelError>;

    /// Returns `text` as spoken by `voice`, which most servers require. A server that lacks `format` may answer in another.
    async fn speak(
        &self,
        text: &str,
        voice: Option<&str>,
        format: AudioFormat,
    ) -> Result<Vec<u8>, ModelError>;
}

/// A file of sound.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Recording<'a> {
    /// The file's bytes.
    pub bytes: &'a [u8],
    /// The usual ending of its name, such as `ogg`. Servers tell the format by it.
    pub extension: &'a str,
}

impl<'a> Recording<'a> {
    /// Returns a recording in the format that `extension` names.
    pub fn new(bytes: &'a [u8], extension: &'a str) -> Self {
        Self { bytes, extension }
    }
}
