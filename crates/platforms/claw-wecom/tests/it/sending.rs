//! Replies, proactive messages, previews and uploads.

use std::time::Duration;

use claw_protocol::{
    Chat, Choice, Draft, Media, MediaKind, MediaSource, Segment,
    adapter::{Link, SendError},
};
use claw_wecom::stand_in::Mishap;
use futures::future::join_all;

use crate::{BOT, Fixture, USER, limits};

const SEVEN_MINUTES: Duration = Duration::from_secs(420);

/// Shows a preview, and returns the answer that replaces it.
async fn show_preview(fixture: &Fixture) -> Draft {
    let mut draft = fixture.answer("Checking").await;
    let previews = fixture.adapter.previews(&fixture.chat).unwrap();
    for _ in 0..2 {
        draft.replaces = Some(previews.show(&fixture.chat, &draft, "p").await.unwrap());
    }
    draft.segments = vec![Segment::text("Friday")];
    draft
}

#[tokio::test]
async fn an_answer_takes_the_place_of_its_preview() {
    let fixture = Fixture::start().await;
    let draft = show_preview(&fixture).await;
    assert_eq!(fixture.adapter.send(&fixture.chat, &draft, "k").await, Ok(draft.replaces));
    assert_eq!(fixture.posts(), [("Friday".into(), true)]);
    assert_eq!(fixture.server.posts()[0].body["stream"]["finish"], true);
}

#[tokio::test]
async fn a_retracted_preview_loses_its_words() {
    let fixture = Fixture::start().await;
    let preview = show_preview(&fixture).await.replaces.unwrap();
    fixture
        .adapter
        .previews(&fixture.chat)
        .unwrap()
        .retract(&fixture.chat, &preview)
        .await
        .unwrap();
    assert_eq!(fixture.posts(), [("(no answer)".into(), true)]);
}

#[tokio::test]
async fn after_the_stream_has_expired_the_answer_is_one_new_message() {
    let fixture = Fixture::start().await;
    let draft = show_preview(&fixture).await;
    fixture.server.advance(SEVEN_MINUTES);
    assert_eq!(fixture.adapter.send(&fixture.chat, &draft, "k").await, Ok(None));
    assert_eq!(fixture.posts(), [("Checking".into(), true), ("Friday".into(), false)]);
}

#[tokio::test]
async fn an_answer_without_a_receipt_is_not_repeated() {
    for has_expired in [false, true] {
        let fixture = Fixture::start().await;
        let draft = show_preview(&fixture).await;
        if has_expired {
            fixture.server.fail_next(Mishap::Code(846_608));
        }
        fixture.server.fail_next(Mishap::LostReceipt);
        for _ in 0..2 {
            let outcome = fixture.adapter.send(&fixture.chat, &draft, "k").await;
            assert!(matches!(outcome, Err(SendError::Unconfirmed(_))), "{outcome:?}");
            fixture.inbox.link(|link| *link == Link::Up).await;
        }
        assert_eq!(fixture.posts().iter().filter(|(text, _)| text == "Friday").count(), 1);
    }
}

#[tokio::test]
async fn a_reply_that_is_late_or_for_another_chat_goes_proactively() {
    let fixture = Fixture::start().await;
    let group = Chat::group("test-group");
    fixture.server.say(BOT, &group, USER, "@Claw hello").await;
    let draft = fixture.answer("news").await;
    fixture.adapter.send(&group, &draft, "k1").await.unwrap();
    fixture.server.advance(Duration::from_secs(86_400));
    fixture.adapter.send(&fixture.chat, &draft, "k2").await.unwrap();
    let posts: Vec<_> =
        fixture.server.posts().into_iter().map(|post| (post.chat, post.is_reply)).collect();
    assert_eq!(posts, [(group, false), (fixture.chat, false)]);
}

#[tokio::test]
async fn replies_to_one_message_take_turns_until_the_quota_is_used_up() {
    let fixture = Fixture::start().await;
    let draft = fixture.answer("hi").await;
    let keys = (0..31).map(|number| format!("k{number}")).collect::<Vec<_>>();
    let mut outcomes =
        join_all(keys.iter().map(|key| fixture.adapter.send(&fixture.chat, &draft, key))).await;
    outcomes.retain(Result::is_err);
    assert_eq!(outcomes, [Err(SendError::RateLimited { retry_after: limits::RATE_LIMIT_WAIT })]);
    assert_eq!(fixture.posts(), vec![("hi".into(), true); 30]);
}

#[tokio::test]
async fn an_approval_prompt_is_shown_whole_or_not_at_all() {
    let fixture = Fixture::start().await;
    fixture.answer("").await;
    let command = format!("echo *a* `b` <c> {}", "x".repeat(9000));
    let mut draft = Draft::plain(&command);
    draft.choices = vec![Choice::new("✅", "approve")];
    let id = fixture.adapter.send(&fixture.chat, &draft, "k1").await.unwrap().unwrap();
    draft.segments = vec![Segment::text("x".repeat(limits::TEXT_BYTES + 1))];
    assert!(matches!(
        fixture.adapter.send(&fixture.chat, &draft, "k2").await,
        Err(SendError::Refused(_))
    ));
    let [prompt, card] = &fixture.server.posts()[..] else { panic!("{:?}", fixture.posts()) };
    assert_eq!(prompt.text, format!("```\n{command}\n```"));
    assert_eq!(card.body["template_card"]["task_id"], id.as_str());
}

#[tokio::test]
async fn a_file_goes_in_chunks_if_its_size_is_allowed() {
    let fixture = Fixture::start().await;
    let mut draft = fixture.answer("").await;
    for (size, fits) in
        [(4, false), (limits::FILE_BYTES + 1, false), (limits::CHUNK_BYTES + 7, true)]
    {
        let bytes: Vec<_> = (0..=250).cycle().take(size).collect();
        let media = Media::new(MediaKind::Image, "a.webp", MediaSource::Bytes(bytes[..].into()));
        draft.segments = vec![Segment::Media(media)];
        assert_eq!(fixture.adapter.send(&fixture.chat, &draft, "k").await.is_ok(), fits);
        assert!(
            fixture.server.posts().pop().and_then(|post| post.attachment) == fits.then_some(bytes)
        );
    }
    assert_eq!(fixture.server.posts()[0].body["msgtype"], "file");
}

#[tokio::test]
async fn an_expired_link_says_why() {
    let fixture = Fixture::start().await;
    let media = Media::new(
        MediaKind::File,
        "",
        MediaSource::Handle(fixture.server.host(b"hello").to_string()),
    );
    fixture.server.advance(SEVEN_MINUTES);
    let error = fixture.adapter.download(&fixture.chat, &media, 99).await.unwrap_err();
    assert!(error.to_string().contains("has expired"), "{error}");
}
