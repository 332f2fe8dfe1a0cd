//! Recordings, and files that are posted to a group.

use claw_adapter::stand_in::{IntoResponse as _, Servers};
use claw_onebot::stand_in::reply;
use claw_protocol::{Chat, Draft, Media, MediaKind, MediaSource, Segment, readable};
use serde_json::{Value, json};

use crate::harness::*;

fn record(spoken: Option<&str>) -> Value {
    json!({ "type": "record", "data": { "file": "a.amr" }, "spoken": spoken })
}

fn notice(user: i64, name: &str) -> Value {
    let file = json!({ "id": format!("/{name}"), "name": name, "size": 5, "busid": 102 });
    json!({ "post_type": "notice", "notice_type": "group_upload", "group_id": GROUP, "user_id": user, "file": file })
}

#[tokio::test]
async fn a_recording_and_a_quoted_one_get_the_words_that_qq_heard() {
    for is_llbot in [false, true] {
        let (bot, qq) = connected().await;
        if is_llbot {
            qq.imitate_llbot();
        }
        let quoted = qq.unheard(json!({ "user_id": ALICE, "message": [record(Some("早安"))] }));
        qq.private(ALICE, json!([reply(quoted), record(Some("晚安"))]));
        let event = bot.inbox.events(1).await.remove(0);
        let mut message = event.message().unwrap().clone();
        bot.adapter.complete(&event.address.chat, &mut message).await.unwrap();
        assert_eq!(message.text(), "[voice: 晚安]");
        assert_eq!(readable(&message.quote.unwrap().segments), "[voice: 早安]");
    }
}

#[tokio::test]
async fn a_recording_without_a_transcript_is_no_error() {
    let (bot, qq) = connected().await;
    qq.private(ALICE, json!([record(None)]));
    let event = bot.inbox.events(1).await.remove(0);
    for retcode in [1200, 1404] {
        qq.answer("fetch_ptt_text", Err(retcode));
        let mut message = event.message().unwrap().clone();
        bot.adapter.complete(&event.address.chat, &mut message).await.unwrap();
        assert_eq!(message.text(), "[audio: a.amr]");
    }
}

#[tokio::test]
async fn a_recording_is_converted_and_never_given_as_silk() {
    let (bot, qq) = connected().await;
    let mut servers = Servers::default();
    let url = servers.http(0, async |_| "\u{2}#!SILK_V3".into_response()).await.unwrap();
    let media = Media::new(MediaKind::Audio, "a.amr", MediaSource::Url(url));
    let download = async || bot.adapter.download(&Chat::private("200001"), &media, 99).await;
    qq.answer("get_record", Ok(json!({ "base64": "SUQz" })));
    assert_eq!(download().await.unwrap(), b"ID3");
    for answer in [Ok(json!({ "file": "/srv/a.mp3" })), Err(1200)] {
        qq.answer("get_record", answer);
        let error = download().await.unwrap_err().to_string();
        assert_eq!(error.matches("enableLocalFile2Url").count(), 1, "{error}");
    }
}

#[tokio::test]
async fn a_voice_message_goes_without_its_quote() {
    let (bot, qq) = connected().await;
    let speech = Media::new(MediaKind::Audio, "a.mp3", MediaSource::Bytes(b"ID3"[..].into()));
    let draft = Draft::new(vec![Segment::Media(speech.with_is_voice(true))]).with_quote("7");
    bot.adapter.send(&Chat::group("300001"), &draft, "k").await.unwrap();
    let record = json!({ "type": "record", "data": { "file": "base64://SUQz" } });
    assert_eq!(qq.nth_sent(1).await.segments, [record]);
}

#[tokio::test]
async fn a_file_in_a_group_arrives_once_however_it_is_reported() {
    let (bot, qq) = connected().await;
    let post = |name: &str| {
        let file = json!([{ "type": "file", "data": { "file": name, "file_id": "h" } }]);
        qq.group(GROUP, ALICE, file)
    };
    qq.event(notice(BOT, "own"));
    qq.event(notice(ALICE, "a"));
    let id = post("a");
    post("b");
    qq.event(notice(ALICE, "b"));
    post("c");
    qq.event(notice(ALICE, "d"));
    assert_eq!(bot.inbox.texts(4).await, ["[file: a]", "[file: b]", "[file: c]", "[file: d]"]);

    let events = bot.inbox.events(4).await;
    assert_eq!(events[0].message_id().as_str(), id.to_string());
    let file = Media::new(MediaKind::File, "d", MediaSource::Handle("/d".into())).with_size(5);
    assert_eq!(events[3].message().unwrap().segments, [Segment::Media(file)]);

    qq.event(notice(ALICE, "e"));
    qq.private(ALICE, "after the notice");
    bot.inbox.events(5).await;
    assert_eq!(bot.stop().await.texts(6).await[4..], ["after the notice", "[file: e]"]);
}
