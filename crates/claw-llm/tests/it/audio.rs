use std::sync::Arc;

use claw_llm::{
    Api, AudioModel, Catalog as _, Failure, ModelError, ProviderSettings, Providers, Recording,
    protocol::AudioFormat,
    stand_in::{StandIn, speech},
};

fn model(settings: ProviderSettings) -> Result<Arc<dyn AudioModel>, ModelError> {
    Providers::new(&[("near".into(), settings)].into(), &|_| None).unwrap().audio_model("near/ears")
}

#[tokio::test]
async fn what_is_spoken_in_each_format_can_be_transcribed() {
    let server = StandIn::start().await.unwrap();
    for api in [Api::OpenAi, Api::Responses, Api::Ollama] {
        let model = model(server.settings(api)).unwrap();
        for format in [AudioFormat::Mp3, AudioFormat::Opus, AudioFormat::Wav] {
            let bytes = model.speak("晚安, Mei", Some("calm"), format).await.unwrap();
            assert_eq!(bytes, speech("晚安, Mei", format));
            let words = model.transcribe(Recording::new(&bytes, format.extension())).await;
            assert_eq!(words.unwrap(), "晚安, Mei");
        }
    }
}

#[tokio::test]
async fn a_refusal_has_its_class_and_no_key() {
    let server = StandIn::start().await.unwrap();
    let error =
        model(server.settings(Api::OpenAi)).unwrap().speak("hi", None, AudioFormat::Mp3).await;
    assert!(error.unwrap_err().message.contains("`voice`"));

    let mut settings = server.settings(Api::OpenAi);
    settings.api_key = Some("another-key".into());
    let error = model(settings).unwrap().transcribe(Recording::new(b"", "mp3")).await.unwrap_err();
    assert_eq!(error.kind, Failure::Auth);
    assert!(!error.message.contains("another-key"));

    let anthropic = model(server.settings(Api::Anthropic));
    assert!(anthropic.is_err_and(|error| error.kind == Failure::Misconfigured));
}
