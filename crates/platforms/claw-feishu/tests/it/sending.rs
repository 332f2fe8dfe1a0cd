//! Sending cards, posts, previews and reactions, and what is reported when a send fails.

use std::time::Duration;

use claw_feishu::stand_in::Say;
use claw_protocol::{Chat, Draft, Media, MediaKind, MediaSource, Segment, adapter::SendError};
use serde_json::json;

use crate::{
    Fixture, GROUP,
    limits::{MAX_FILE_BYTES, MAX_MESSAGE_CHARS},
};

fn markdown(text: &str) -> Draft {
    Draft::new(vec![Segment::text(text)])
}

fn tables(count: usize) -> String {
    (0..count).map(|index| format!("| head{index} |\n|---|\n| cell{index} |\n\n")).collect()
}

#[tokio::test]
async fn every_cell_of_a_refused_card_arrives() {
    let Fixture { tenant, adapter, .. } = Fixture::new(json!({})).await;
    for (count, kind) in [(3, "interactive"), (7, "post")] {
        adapter.send(&Chat::group(GROUP), &markdown(&tables(count)), kind).await.unwrap();
        let posted = tenant.posted().pop().unwrap();
        assert_eq!(posted.kind, kind);
        for index in 0..count {
            assert!(posted.text.contains(&format!("head{index}")));
            assert!(posted.text.contains(&format!("cell{index}")));
        }
    }
    assert_eq!(tenant.posted().len(), 2);
}

#[tokio::test]
async fn a_lost_receipt_a_revoked_token_and_a_rate_limit_post_once() {
    let Fixture { tenant, adapter, .. } = Fixture::new(json!({})).await;
    let send = async || adapter.send(&Chat::group(GROUP), &Draft::plain("once"), "k").await;
    for code in [500, 230049] {
        tenant.fail_next_send(code);
        assert!(matches!(send().await, Err(SendError::Unconfirmed(_))));
    }
    tenant.fail_next_send(99991400);
    assert_eq!(send().await, Err(SendError::RateLimited { retry_after: Duration::from_secs(2) }));
    tenant.fail_next_send(99991672);
    assert!(matches!(send().await, Err(SendError::Refused(why)) if why.contains("add the scope")));
    tenant.revoke_tokens();
    assert_eq!(send().await.unwrap().unwrap().as_str(), tenant.posted()[0].id);
    assert_eq!(tenant.posted().len(), 1);
}

#[tokio::test]
async fn an_answer_stays_in_its_thread_even_if_its_question_is_recalled() {
    let fixture = Fixture::new(json!({})).await;
    let asked = fixture.receive(Say::new("user", GROUP, "why?").in_thread("omt_test")).await;
    let mut draft = markdown("because");
    draft.origin = Some(asked.message_id().clone());
    for key in ["before", "after"] {
        fixture.adapter.send(&asked.address.chat, &draft, key).await.unwrap();
        fixture.tenant.recall(asked.message_id().as_str());
    }
    let threads: Vec<_> =
        fixture.tenant.posted().into_iter().filter_map(|post| post.thread).collect();
    assert_eq!(threads, ["omt_test"; 2]);
}

#[tokio::test]
async fn a_streamed_answer_ends_as_one_message() {
    let chat = Chat::group(GROUP);
    assert!(Fixture::new(json!({})).await.adapter.previews(&chat).is_none());
    for (last, kind, edits) in [("It is done".into(), "interactive", 2), (tables(7), "post", 0)] {
        let Fixture { tenant, adapter, .. } = Fixture::new(json!({ "stream": true })).await;
        let previews = adapter.previews(&chat).unwrap();
        let mut draft = markdown("It");
        for _ in 0..2 {
            draft.replaces = Some(previews.show(&chat, &draft, "k").await.unwrap());
        }
        draft.segments = vec![Segment::text(&last)];
        let id = adapter.send(&chat, &draft, "k").await.unwrap().unwrap();
        let [posted] = <[_; 1]>::try_from(tenant.posted()).unwrap();
        assert_eq!(&*posted.id, id.as_str());
        assert_eq!(&*posted.kind, kind);
        assert_eq!(posted.edits, edits);
        assert_eq!(posted.text, last);
    }
}

#[tokio::test]
async fn reactions_go_by_emoji_or_by_name() {
    let fixture = Fixture::new(json!({})).await;
    let chat = Chat::group(GROUP);
    let reactions = fixture.adapter.reactions(&chat).unwrap();
    for (given, name) in [("👍🏽", "THUMBSUP"), ("THUMBSUP", "THUMBSUP"), ("✅", "CheckMark")]
    {
        let id = fixture.tenant.say(Say::new("user", GROUP, "hello"));
        reactions.react(&chat, &id.as_str().into(), &given.into()).await.unwrap();
        assert_eq!(fixture.tenant.reaction_on("lead", &id).await, name);
        assert!(reactions.react(&chat, &id.into(), &"🦀".into()).await.is_err());
    }
}

#[tokio::test]
async fn the_longest_text_fits_and_too_large_a_file_is_refused() {
    let Fixture { tenant, adapter, .. } = Fixture::new(json!({})).await;
    let chat = Chat::group(GROUP);
    for piece in ["\u{1}", "\"", "<", "👍"] {
        let text = piece.repeat(MAX_MESSAGE_CHARS);
        adapter.send(&chat, &markdown(&text), piece).await.unwrap();
        assert_eq!(tenant.posted().pop().unwrap().text, text);
    }
    let file =
        Media::new(MediaKind::File, "big", MediaSource::Bytes(vec![0; MAX_FILE_BYTES + 1].into()));
    let sent = adapter.send(&chat, &Draft::new(vec![Segment::Media(file)]), "k").await;
    assert!(matches!(sent, Err(SendError::Refused(_))));
}

#[tokio::test]
async fn speech_that_is_not_opus_goes_as_a_file() {
    let Fixture { tenant, adapter, .. } = Fixture::new(json!({})).await;
    let speech = Media::new(MediaKind::Audio, "a.mp3", MediaSource::Bytes(b"ID3"[..].into()));
    let draft = Draft::new(vec![Segment::Media(speech.with_is_voice(true))]);
    adapter.send(&Chat::group(GROUP), &draft, "k").await.unwrap();
    assert_eq!(tenant.posted()[0].kind, "file");
}
