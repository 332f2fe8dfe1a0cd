//! Links that have expired, and voice messages that are refused.

use claw_discord::stand_in::{CHANNEL, Fault};
use claw_protocol::{Chat, Draft, Media, MediaKind, MediaSource, Segment};

use crate::connected;

#[tokio::test]
async fn an_expired_link_is_renewed_or_said_to_have_expired() {
    let (server, adapter, _inbox) = connected().await;
    let file = server.add_file("text/plain", b"plan".into());
    let url = file["url"].as_str().unwrap();
    server.fail(Some(Fault::ExpiredLinks));
    let download = async |url: String| {
        let media = Media::new(MediaKind::File, "", MediaSource::Handle(url));
        adapter.download(&Chat::group(CHANNEL), &media, 9).await
    };
    assert_eq!(download(url.into()).await.unwrap(), b"plan");
    let error = download(format!("{url}9")).await.unwrap_err();
    assert!(error.to_string().contains("has expired"), "{error}");
}

#[tokio::test]
async fn without_the_permission_a_voice_message_goes_as_a_file() {
    let (server, adapter, _inbox) = connected().await;
    let page = |position: u64| {
        [&b"OggS\0\0"[..], &position.to_le_bytes(), &[0; 12], b"\x01\x0cOpusHead\x01\x01\0\0"]
            .concat()
    };
    let second_of_opus = MediaSource::Bytes([page(0), page(48_000)].concat().into());
    let speech = Media::new(MediaKind::Audio, "a.ogg", second_of_opus).with_is_voice(true);
    let draft = Draft::new(vec![Segment::Media(speech)]);
    for (fault, key) in [(None, "allowed"), (Some(Fault::NoVoice), "refused")] {
        server.fail(fault);
        adapter.send(&Chat::group(CHANNEL), &draft, key).await.unwrap();
    }
    let is_voice: Vec<_> = server.posts().iter().map(|post| post.body["flags"] == 8192).collect();
    assert_eq!(is_voice, [true, false]);
}
