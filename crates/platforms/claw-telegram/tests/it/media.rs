//! Albums, animations, and voice messages that are refused.

use claw_protocol::{Chat, Draft, Media, MediaKind, MediaSource, Segment};
use claw_telegram::stand_in::{Fault, PERSON};
use serde_json::json;

use crate::{receive, start};

#[tokio::test]
async fn the_photos_of_an_album_name_it() {
    let (server, _, inbox) = start().await;
    for album in [Some("7001"), None] {
        let content = json!({ "photo": [{ "file_id": "f" }], "media_group_id": album });
        let event = receive(&server, &inbox, &server.message_with(PERSON, &content)).await;
        assert_eq!(event.message().unwrap().album.as_deref(), album);
    }
}

#[tokio::test]
async fn speech_for_someone_who_forbids_voice_messages_goes_as_a_file() {
    let (server, adapter, _inbox) = start().await;
    server.fail_next("sendVoice", Fault::Refusal(400, "Bad Request: VOICE_MESSAGES_FORBIDDEN"));
    let speech = Media::new(MediaKind::Audio, "a.ogg", MediaSource::Bytes(b"OggS"[..].into()));
    let draft = Draft::new(vec![Segment::Media(speech.with_is_voice(true))]);
    adapter.send(&Chat::private(PERSON.to_string()), &draft, "k").await.unwrap();
    assert_eq!(server.nth_post(1).await.arguments["document"], "a.ogg");
}

#[tokio::test]
async fn a_gif_goes_as_an_animation_or_else_as_a_file() {
    let (server, adapter, _inbox) = start().await;
    let gif = Media::new(MediaKind::Image, "a.gif", MediaSource::Bytes(b"GIF89a"[..].into()));
    let draft = Draft::new(vec![Segment::Media(gif.with_is_sticker(true))]);
    server.fail_next(
        "sendAnimation",
        Fault::Refusal(400, "Bad Request: not enough rights to send animations"),
    );
    for (number, field) in [(1, "document"), (2, "animation")] {
        adapter.send(&Chat::private(PERSON.to_string()), &draft, "k").await.unwrap();
        assert_eq!(server.nth_post(number).await.arguments[field], "a.gif");
    }
}
