//! Tries the models for pictures and voice, each with a tiny input.

use std::{collections::BTreeSet, time::Duration};

use claw_llm::{Catalog as _, Entry, ModelError, Recording, Request};
use claw_protocol::{
    AudioFormat,
    transcript::{Image, Input},
};
use futures::FutureExt as _;
use tokio::time::timeout;

use super::{Check, Finding, models::remedy, timed_out};
use crate::config::Config;

/// A white square of 32 pixels. Some models refuse a smaller picture.
const PICTURE: &[u8] = include_bytes!("square.png");
/// The header of a WAV file with one second of sound: one channel, 16,000 samples a second, and 16 bits for each.
const WAV_HEADER: &[u8] = b"RIFF\x24\x7d\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\0\x7d\0\0";
const WAV_SAMPLE_BYTES: usize = 32_000;

/// What a model is tried for.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Use<'a> {
    Vision,
    Transcription,
    /// With this voice.
    Speech(Option<&'a str>),
}

/// Returns one check for each use of a model, however many agents have it.
pub(super) fn checks(config: &Config, time_limit: Duration) -> Vec<Check<'_>> {
    let mut uses = BTreeSet::new();
    for media in config.agents.iter().map(|agent| &agent.settings.media) {
        uses.extend(media.vision_model.as_deref().map(|name| (name, Use::Vision)));
        uses.extend(media.transcribe_model.as_deref().map(|name| (name, Use::Transcription)));
        uses.extend(
            media.speech_model.as_deref().map(|name| (name, Use::Speech(media.voice.as_deref()))),
        );
    }
    uses.into_iter()
        .map(|(name, purpose)| check(config, name, purpose, time_limit).boxed_local())
        .collect()
}

async fn check(config: &Config, name: &str, purpose: Use<'_>, time_limit: Duration) -> Finding {
    let (key, success) = match purpose {
        Use::Vision => ("vision_model", "took a picture"),
        Use::Transcription => ("transcribe_model", "took a recording"),
        Use::Speech(_) => ("speech_model", "spoke a word"),
    };
    let subject = format!("media.{key} {name}");
    match timeout(time_limit, ask(config, name, purpose)).await {
        Ok(Ok(())) => Finding::ok(subject, success),
        Ok(Err(error)) => Finding::failure(subject, &error, remedy(name, error.kind)),
        Err(_) => Finding::failure(
            subject,
            timed_out(time_limit),
            "give `claw doctor` a longer --timeout",
        ),
    }
}

async fn ask(config: &Config, name: &str, purpose: Use<'_>) -> Result<(), ModelError> {
    let providers = &config.providers;
    match purpose {
        Use::Vision => {
            let image = Image { media_type: "image/png", bytes: PICTURE.into() };
            let entries = [Entry::User(Input::new("Name this colour.").with_images([image]))];
            providers
                .model(name)?
                .complete(&Request::new("", &entries).with_max_tokens(64))
                .await
                .map(drop)
        }
        Use::Transcription => {
            let silence = [WAV_HEADER, &[0; WAV_SAMPLE_BYTES]].concat();
            providers.audio_model(name)?.transcribe(Recording::new(&silence, "wav")).await.map(drop)
        }
        Use::Speech(voice) => {
            providers.audio_model(name)?.speak("Hello", voice, AudioFormat::Mp3).await.map(drop)
        }
    }
}
