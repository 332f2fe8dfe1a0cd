//! Speech through the audio routes of OpenAI's API, which many other servers have too.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::AudioFormat;
use claw_transport::Form;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Api, AudioModel, Failure, ModelError, Recording, endpoint::encode, fault, provider::Provider,
};

/// The most bytes of speech that are read.
const MAX_SPEECH_BYTES: u64 = 20 << 20;
/// The most bytes of an answer with a transcript.
const MAX_TRANSCRIPT_BYTES: u64 = 1 << 20;

pub(crate) struct AudioClient {
    provider: Arc<Provider>,
    /// What the provider calls the model.
    id: String,
}

#[derive(Deserialize)]
struct Transcription {
    text: String,
}

impl AudioClient {
    pub(crate) fn new(provider: Arc<Provider>, id: &str) -> Result<Self, ModelError> {
        if provider.route.api == Api::Anthropic {
            let message = format!(
                "`{}/{id}`: Anthropic's API has no speech; name a provider with `api: openai`",
                provider.name
            );
            return Err(ModelError::new(Failure::Misconfigured, message));
        }
        Ok(Self { provider, id: id.into() })
    }

    async fn request_transcript(&self, recording: Recording<'_>) -> Result<String, ModelError> {
        let extension = recording.extension;
        let subtype = match extension {
            "mp3" => "mpeg",
            "m4a" => "mp4",
            other => other,
        };
        let form =
            Form::default().text("model", &self.id).text("response_format", "json").typed_file(
                "file",
                &format!("recording.{extension}"),
                &format!("audio/{subtype}"),
                recording.bytes,
            );
        let endpoint = self.provider.openai_endpoint("audio/transcriptions");
        let body = endpoint.exchange(|request| form.fill(request), MAX_TRANSCRIPT_BYTES).await?;
        let Transcription { text } =
            serde_json::from_slice(&body).map_err(|_| fault::from_success_body(&body))?;
        // Whisper ends each of its segments with a line break.
        Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    async fn request_speech(
        &self,
        text: &str,
        voice: Option<&str>,
        format: AudioFormat,
    ) -> Result<Vec<u8>, ModelError> {
        let format = match format {
            AudioFormat::Opus => "opus",
            other => other.extension(),
        };
        let mut body = json!({ "model": self.id, "input": text, "response_format": format });
        if let Some(voice) = voice {
            body["voice"] = voice.into();
        }
        let body = encode(&body)?;
        let endpoint = self.provider.openai_endpoint("audio/speech");
        let speech = endpoint.exchange(|request| request.body(body), MAX_SPEECH_BYTES).await?;
        // No format of sound begins as JSON or a web page does.
        match speech.first() {
            None | Some(b'{' | b'<') => Err(fault::from_success_body(&speech)),
            Some(_) => Ok(speech),
        }
    }
}

#[async_trait]
impl AudioModel for AudioClient {
    async fn transcribe(&self, recording: Recording<'_>) -> Result<String, ModelError> {
        self.request_transcript(recording).await.map_err(|error| self.provider.sanitize(error))
    }

    async fn speak(
        &self,
        text: &str,
        voice: Option<&str>,
        format: AudioFormat,
    ) -> Result<Vec<u8>, ModelError> {
        self.request_speech(text, voice, format)
            .await
            .map_err(|error| self.provider.sanitize(error))
    }
}
