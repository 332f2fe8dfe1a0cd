use claw_agent::{EngineConfig, MediaSettings};
use claw_protocol::{Chat, Media, MediaKind, MediaSource, Segment};
use claw_testkit::Stage;
use serde_json::json;

use crate::{last_path, post, result_of};

fn with_voice(config: &mut EngineConfig) {
    config.agents[0].settings.media = MediaSettings::default()
        .with_transcribe_model("test/ears")
        .with_speech_model("test/mouth")
        .with_voice("calm");
}

fn recording(stage: &Stage, words: &str) -> Segment {
    // The name is wrong, as it is where a platform converts a recording.
    stage.platform.upload(MediaKind::Audio, "a.amr", format!("ID3\0{words}").into())
}

#[tokio::test(start_paused = true)]
async fn a_recording_becomes_the_senders_words_and_is_remembered() {
    let stage = Stage::start(with_voice).await;
    post(&stage, Chat::private("mei"), "mei", vec![recording(&stage, "my cat is Teacup")]).await;
    assert!(stage.model.last().newest().ends_with("a.amr] my cat is Teacup"));

    stage.outcome(stage.private("mei", "/new").await).await;
    tokio::time::sleep(crate::secs(1)).await;
    post(&stage, Chat::private("mei"), "mei", vec![recording(&stage, "name my cat")]).await;
    assert!(stage.model.last().newest().contains("Teacup"));
}

#[tokio::test(start_paused = true)]
async fn the_platforms_own_transcript_needs_no_model_and_no_download() {
    let stage = Stage::start(|_| ()).await;
    let media = Media::new(MediaKind::Audio, "", MediaSource::Handle("1".into()));
    post(&stage, Chat::private("mei"), "mei", vec![Segment::Media(media.with_transcript("晚安"))])
        .await;
    assert!(stage.model.last().newest().ends_with("] 晚安"));
    assert_eq!(stage.platform.downloads(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_overheard_recording_is_transcribed_when_asked_for() {
    let stage = Stage::start(with_voice).await;
    post(&stage, Chat::group("g"), "bo", vec![recording(&stage, "lunch at one")]).await;
    stage.outcome(stage.group("g", "mei", "@bot hi").await).await;
    let arguments = json!({ "path": last_path(&stage.model.last().newest()) });
    assert_eq!(
        result_of(&stage, Chat::group("g"), "read_attachment", arguments).await,
        "lunch at one"
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_transcription_is_told_to_the_model_and_its_cause_to_the_operator() {
    let stage = Stage::start(with_voice).await;
    let silk = stage.platform.upload(MediaKind::Audio, "a.silk", b"\x02#!SILK_V3\0".into());
    let id = post(&stage, Chat::private("mei"), "mei", vec![silk]).await;
    let shown = stage.model.last().newest();
    assert!(shown.contains("turning it into words failed") && !shown.contains("its name says"));
    assert!(format!("{:?}", stage.explain(&id).await).contains("its name says"));
}

#[tokio::test(start_paused = true)]
async fn words_are_sent_as_a_voice_message_and_without_secrets() {
    let stage = Stage::start(|config| {
        with_voice(config);
        config.masker = claw_protocol::Masker::new(["hunter2-key".into()]);
    })
    .await;
    let arguments = json!({ "text": "晚安 hunter2-key", "voice": true });
    result_of(&stage, Chat::private("mei"), "message", arguments).await;
    let [Segment::Media(media)] = &stage.platform.sent()[0].draft.segments[..] else { panic!() };
    assert!(media.is_voice);
    assert_eq!(media.source, MediaSource::Bytes("ID3\0晚安 ***".as_bytes().into()));
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_cannot_speak_is_told_to_write() {
    for speech_model in [None, Some("test/mouth".to_owned())] {
        let stage =
            Stage::start(|config| config.agents[0].settings.media.speech_model = speech_model)
                .await;
        let arguments = json!({ "text": "晚安", "voice": true });
        assert!(
            result_of(&stage, Chat::private("mei"), "message", arguments)
                .await
                .ends_with("write instead")
        );
        assert_eq!(stage.platform.texts(), ["ok"]);
    }
}
