//! What the bot sends.

use std::time::Duration;

use claw_protocol::{
    Choice, Draft, Event, Media, MediaKind, MediaSource, ReplySlot, Segment, adapter::SendError,
};
use jiff::Timestamp;
use serde_json::json;

use crate::{Fixture, USER, direct, group};

fn reply(event: &Event, number: u32, text: &str) -> Draft {
    let slot = ReplySlot::new(event.reply_handle.clone().unwrap(), number, Timestamp::MAX);
    Draft::new(vec![Segment::text(text)]).with_slot(slot).with_origin(event.message_id().clone())
}

#[tokio::test]
async fn a_late_reply_and_a_refused_unprompted_message_say_that_the_window_is_shut() {
    let run = Fixture::start().await;
    let event = run.hear(&group(), json!({ "content": "hi" })).await;
    run.server.age_windows(Duration::from_mins(6));
    let late = run.adapter.send(&group(), &reply(&event, 1, "late"), "k").await;
    assert!(matches!(late, Err(SendError::WindowShut(_))), "{late:?}");

    run.server.revoke_token();
    run.adapter.send(&group(), &Draft::plain("unprompted"), "k").await.unwrap();
    run.server.allow_unprompted(false);
    let refused = run.adapter.send(&group(), &Draft::plain("again"), "k").await;
    assert!(matches!(refused, Err(SendError::WindowShut(_))), "{refused:?}");
    assert_eq!(run.server.seen().posts.len(), 1);
}

#[tokio::test]
async fn quotes_lead_to_their_messages_in_both_directions_and_a_press_can_be_replied_to() {
    let run = Fixture::start().await;
    let asked = run.hear(&group(), json!({ "content": "hi" })).await;
    let mut question = reply(&asked, 1, "Ship?")
        .with_quote(asked.message_id().clone())
        .with_choices([Choice::new("✅", "ship")]);
    question.segments.insert(0, Segment::mention(USER));
    let id = run.adapter.send(&group(), &question, "k1").await.unwrap().unwrap();
    let post = run.server.seen().posts.remove(0);
    assert_eq!(
        post.body["message_reference"]["message_id"],
        format!("REFIDX_{}==", asked.message_id())
    );
    assert_eq!(post.text, "<qqbot-at-user id=\"MEI0001\"/>\n\nShip?");

    let scene = json!({ "ext": [format!("ref_msg_idx={}", post.index)] });
    let answer = run.hear(&group(), json!({ "content": "1", "message_scene": scene })).await;
    assert_eq!(answer.message().unwrap().quote.as_ref().unwrap().id, id);

    run.server.press(&post, USER, 0);
    let press = run.inbox.event(|event| event.reaction().is_some()).await;
    assert_eq!(run.server.seen().answered_presses, [press.key.as_str()]);
    run.adapter.send(&group(), &reply(&press, 1, "Shipped."), "k2").await.unwrap();
}

#[tokio::test]
async fn without_markdown_a_question_is_plain_text() {
    let run = Fixture::with("markdown", false).await;
    let question = Draft::new(vec![Segment::text("**Ship?** <@all>")])
        .with_choices([Choice::new("✅", "ship")]);
    run.adapter.send(&group(), &question, "k").await.unwrap();
    assert_eq!(
        run.server.seen().posts[0].body,
        json!({ "msg_type": 0, "content": "**Ship?** <\u{200b}@all>" })
    );
}

#[tokio::test]
async fn a_large_file_goes_in_parts_and_one_past_the_limit_is_refused() {
    let run = Fixture::start().await;
    let draft = |bytes: &[u8]| {
        Draft::new(vec![Segment::Media(Media::new(
            MediaKind::File,
            "a.bin",
            MediaSource::Bytes(bytes.into()),
        ))])
    };
    let bytes: Vec<_> = (0..(4 << 20) + 7).map(|index: u32| (index % 251) as u8).collect();
    run.adapter.send(&direct(), &draft(&bytes), "k").await.unwrap();
    assert!(run.server.seen().posts[0].attachment == Some((4, bytes)));
    let refused = run.adapter.send(&direct(), &draft(&vec![0; (100 << 20) + 1]), "k").await;
    assert!(matches!(refused, Err(SendError::Refused(why)) if why.contains("100 MiB")));
}

#[tokio::test]
async fn a_direct_chat_shows_typing_and_a_preview_that_becomes_the_answer() {
    let run = Fixture::start().await;
    assert!(run.adapter.previews(&group()).is_none());
    let event = run.hear(&direct(), json!({ "content": "hi" })).await;
    assert!(run.adapter.typing(&direct()).await.unwrap().is_some());
    assert_eq!(run.adapter.typing(&group()).await, Ok(None));

    let previews = run.adapter.previews(&direct()).unwrap();
    let id = previews.show(&direct(), &reply(&event, 1, "Gr"), "k").await.unwrap();
    previews
        .show(&direct(), &reply(&event, 1, "Gree").with_replaces(id.clone()), "k")
        .await
        .unwrap();
    let whole = reply(&event, 1, "Green.").with_replaces(id.clone());
    assert_eq!(run.adapter.send(&direct(), &whole, "k").await, Ok(Some(id)));
    let retracted = previews.show(&direct(), &reply(&event, 2, "Never mind"), "k").await.unwrap();
    previews.retract(&direct(), &retracted).await.unwrap();

    let [post] = &run.server.seen().posts[..] else { panic!() };
    assert_eq!((post.text.as_str(), &post.body["input_state"]), ("Green.", &json!(10)));
}
