//! Attachments that cannot go the usual way.

use claw_dingtalk::stand_in::PERSON;
use claw_protocol::{Chat, Draft, Media, MediaKind, MediaSource, Segment};

use crate::start;

#[tokio::test]
async fn speech_that_is_not_opus_goes_as_a_file() {
    let (server, adapter, _) = start().await;
    let speech = Media::new(MediaKind::Audio, "a.mp3", MediaSource::Bytes(b"ID3"[..].into()));
    let draft = Draft::new(vec![Segment::Media(speech.with_is_voice(true))]);
    adapter.send(&Chat::private(PERSON), &draft, "k").await.unwrap();
    let [post] = &*server.posts() else { panic!("there must be one post") };
    assert_eq!(post.text, "a.mp3");
    assert_eq!(post.voice_ms, None);
}

#[tokio::test]
async fn a_download_code_that_is_refused_is_said_to_have_expired() {
    let (_server, adapter, _) = start().await;
    let media = Media::new(MediaKind::File, "a.txt", MediaSource::Handle("old".into()));
    let error = adapter.download(&Chat::private(PERSON), &media, 9).await.unwrap_err();
    assert!(error.to_string().contains("expired"), "{error}");
}
