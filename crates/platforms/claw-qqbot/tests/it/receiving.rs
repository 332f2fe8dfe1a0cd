//! What people write, and the socket that brings it.

use claw_protocol::{Segment, adapter::Link};
use claw_qqbot::{QqBot, stand_in::APP_ID};
use claw_testkit::{Recorder, conformance::open, odd_fields};
use serde_json::json;

use crate::{Fixture, USER, direct, group};

#[tokio::test]
async fn in_a_group_that_shares_everything_only_a_listed_mention_counts() {
    let run = Fixture::start().await;
    let mentions = json!([{ "id": "BOT0001", "is_you": true, "bot": true }, { "member_openid": "BO0001", "username": "Bo" }]);
    for (fields, text, is_for_bot) in [
        (json!({ "content": "just talk <@BOT0001>" }), "just talk <@BOT0001>", false),
        (
            json!({ "content": "<@BOT0001> ask <@BO0001>", "mentions": mentions }),
            "@10001 ask @Bo",
            true,
        ),
        (
            json!({ "content": "hi<faceType=1,faceId=\"13\",ext=\"eyJ0ZXh0Ijoi5ZGy54mZIn0=\">" }),
            "hi[face: 呲牙]",
            false,
        ),
        (
            json!({ "message_type": 3 }),
            "[message of type 3: a kind of content that you cannot read]",
            false,
        ),
    ] {
        let event =
            run.heard(&run.server.say_as("GROUP_MESSAGE_CREATE", &group(), USER, fields)).await;
        let message = event.message().unwrap();
        assert_eq!(message.text(), text);
        assert_eq!(message.mentions().any(|user| user.as_str() == APP_ID), is_for_bot);
    }
}

#[tokio::test]
async fn a_recording_brings_its_transcript_and_its_wav() {
    let run = Fixture::start().await;
    let recording = json!({ "content_type": "voice", "url": run.server.host(b"silk"), "voice_wav_url": run.server.host(b"wav"), "asr_refer_text": "晚安" });
    let event = run.hear(&direct(), json!({ "attachments": [recording] })).await;
    let [Segment::Media(media)] = &event.message().unwrap().segments[..] else {
        panic!("{event:?}")
    };
    assert_eq!(media.transcript.as_deref(), Some("晚安"));
    assert_eq!(run.adapter.download(&direct(), media, 100).await.unwrap(), b"wav");
}

#[tokio::test]
async fn an_odd_field_costs_no_other() {
    let run = Fixture::start().await;
    let fields = json!({
        "content": "kept words",
        "timestamp": "2027-01-04T08:30:00+08:00",
        "message_type": 103,
        "message_scene": { "ext": ["ref_msg_idx=REFIDX_1"] },
        "msg_elements": [{ "content": "quoted" }],
        "mentions": [{ "id": "BO0001", "username": "Bo" }],
        "attachments": [{ "content_type": "image/png", "url": "//example.com/a", "size": 3, "filename": "a.png" }],
    });
    for odd in odd_fields(&fields, 1).into_iter().filter(|odd| !odd.touches(&["/content"])) {
        let event = run.hear(&group(), odd.payload.clone()).await;
        assert!(event.message().unwrap().text().contains("kept words"), "{}", odd.payload);
    }
}

#[tokio::test]
async fn after_a_crash_the_session_resumes_from_what_was_stored() {
    let run = Fixture::start().await;
    run.inbox.until_saved(|saved| saved["place"]["stored"] == 1).await;
    run.inbox.hold_acks(true);
    let unstored = run.hear(&direct(), json!({ "content": "one" })).await;

    let inbox = run.inbox.crash(open(QqBot::default(), run.server.settings()).await).await;
    let missed = run.server.say(&direct(), USER, json!({ "content": "two" }));
    inbox.event(|event| event.message_id().as_str() == missed).await;
    assert_eq!(inbox.events()[0], unstored);
    assert_eq!((run.server.seen().sessions, run.server.seen().resumes), (1, vec![1]));
}

#[tokio::test]
async fn each_close_code_has_its_remedy() {
    let run = Fixture::start().await;
    run.server.revoke_token();
    for (code, sessions) in [(4004, 1), (4009, 1), (4006, 2)] {
        run.server.close(Some(code));
        run.server.connected().await;
        run.hear(&direct(), json!({ "content": "hi" })).await;
        assert_eq!(run.server.seen().sessions, sessions, "{code}");
    }
    run.server.close(Some(4914));
    run.inbox.link(|link| matches!(link, Link::Down(why) if why.contains("delisted"))).await;
}

#[tokio::test]
async fn a_session_that_qq_has_forgotten_is_begun_anew() {
    let run = Fixture::start().await;
    run.inbox.stop().await;
    let saved = json!({ "owner": APP_ID, "place": { "id": "long gone", "stored": 7 } });
    let inbox =
        Recorder::resume(open(QqBot::default(), run.server.settings()).await, Vec::new(), saved);
    inbox.link(|link| *link == Link::Up).await;
    assert_eq!(run.server.seen().sessions, 2);
}
