use std::time::Duration;

use claw_protocol::{
    Chat, Choice, Draft, Media, MediaKind, MediaSource, Segment,
    adapter::{Link, SendError},
};
use claw_wecom::stand_in::Mishap;
use futures::future::join_all;

use crate::{BOT, Scene, USER, limits};

const SEVEN_MINUTES: Duration = Duration::from_secs(420);

/// Shows a preview, and returns the answer that replaces it.
async fn previewed(scene: &Scene) -> Draft {
    let mut draft = scene.answer("Checking").await;
    let previews = scene.adapter.previews(&scene.chat).unwrap();
    for _ in 0..2 {
        draft.replaces = Some(previews.show(&scene.chat, &draft, "p").await.unwrap());
    }
    draft.segments = vec![Segment::text("Friday")];
    draft
}

#[tokio::test]
async fn an_answer_takes_the_place_of_its_preview() {
    let scene = Scene::start().await;
    let draft = previewed(&scene).await;
    assert_eq!(scene.adapter.send(&scene.chat, &draft, "k").await, Ok(draft.replaces));
    assert_eq!(scene.posts(), [("Friday".into(), true)]);
    assert_eq!(scene.server.posts()[0].body["stream"]["finish"], true);
}

#[tokio::test]
async fn a_retracted_preview_loses_its_words() {
    let scene = Scene::start().await;
    let preview = previewed(&scene).await.replaces.unwrap();
    scene.adapter.previews(&scene.chat).unwrap().retract(&scene.chat, &preview).await.unwrap();
    assert_eq!(scene.posts(), [("(no answer)".into(), true)]);
}

#[tokio::test]
async fn after_the_stream_has_expired_the_answer_is_one_new_message() {
    let scene = Scene::start().await;
    let draft = previewed(&scene).await;
    scene.server.advance(SEVEN_MINUTES);
    assert_eq!(scene.adapter.send(&scene.chat, &draft, "k").await, Ok(None));
    assert_eq!(scene.posts(), [("Checking".into(), true), ("Friday".into(), false)]);
}

#[tokio::test]
async fn an_answer_without_a_receipt_is_not_repeated() {
    for has_expired in [false, true] {
        let scene = Scene::start().await;
        let draft = previewed(&scene).await;
        if has_expired {
            scene.server.fail_next(Mishap::Code(846_608));
        }
        scene.server.fail_next(Mishap::LostReceipt);
        for _ in 0..2 {
            let outcome = scene.adapter.send(&scene.chat, &draft, "k").await;
            assert!(matches!(outcome, Err(SendError::Unconfirmed(_))), "{outcome:?}");
            scene.inbox.link(|link| *link == Link::Up).await;
        }
        assert_eq!(scene.posts().iter().filter(|(text, _)| text == "Friday").count(), 1);
    }
}

#[tokio::test]
async fn a_reply_that_is_late_or_for_another_chat_goes_proactively() {
    let (scene, group) = (Scene::start().await, Chat::group("test-group"));
    scene.server.say(BOT, &group, USER, "@Claw hello").await;
    let draft = scene.answer("news").await;
    scene.adapter.send(&group, &draft, "k1").await.unwrap();
    scene.server.advance(Duration::from_secs(86_400));
    scene.adapter.send(&scene.chat, &draft, "k2").await.unwrap();
    let posts: Vec<_> =
        scene.server.posts().into_iter().map(|post| (post.chat, post.is_reply)).collect();
    assert_eq!(posts, [(group, false), (scene.chat, false)]);
}

#[tokio::test]
async fn replies_to_one_message_take_turns_until_the_quota_is_used_up() {
    let scene = Scene::start().await;
    let (draft, keys) =
        (scene.answer("hi").await, (0..31).map(|n| format!("k{n}")).collect::<Vec<_>>());
    let mut outcomes =
        join_all(keys.iter().map(|key| scene.adapter.send(&scene.chat, &draft, key))).await;
    outcomes.retain(Result::is_err);
    assert_eq!(outcomes, [Err(SendError::RateLimited { retry_after: limits::RATE_LIMIT_WAIT })]);
    assert_eq!(scene.posts(), vec![("hi".into(), true); 30]);
}

#[tokio::test]
async fn an_approval_prompt_is_shown_whole_or_not_at_all() {
    let scene = Scene::start().await;
    scene.answer("").await;
    let command = format!("echo *a* `b` <c> {}", "x".repeat(9000));
    let mut draft = Draft::plain(&command);
    draft.choices = vec![Choice::new("✅", "approve")];
    let id = scene.adapter.send(&scene.chat, &draft, "k1").await.unwrap().unwrap();
    draft.segments = vec![Segment::text("x".repeat(limits::TEXT_BYTES + 1))];
    assert!(matches!(
        scene.adapter.send(&scene.chat, &draft, "k2").await,
        Err(SendError::Refused(_))
    ));
    let [prompt, card] = &scene.server.posts()[..] else { panic!("{:?}", scene.posts()) };
    assert_eq!(prompt.text, format!("```\n{command}\n```"));
    assert_eq!(card.body["template_card"]["task_id"], id.as_str());
}

#[tokio::test]
async fn a_file_goes_in_chunks_if_its_size_is_allowed() {
    let scene = Scene::start().await;
    let mut draft = scene.answer("").await;
    for (size, fits) in
        [(4, false), (limits::FILE_BYTES + 1, false), (limits::CHUNK_BYTES + 7, true)]
    {
        let bytes: Vec<_> = (0..=250).cycle().take(size).collect();
        let media = Media::new(MediaKind::Image, "a.webp", MediaSource::Bytes(bytes[..].into()));
        draft.segments = vec![Segment::Media(media)];
        assert_eq!(scene.adapter.send(&scene.chat, &draft, "k").await.is_ok(), fits);
        assert!(
            scene.server.posts().pop().and_then(|post| post.attachment) == fits.then_some(bytes)
        );
    }
    assert_eq!(scene.server.posts()[0].body["msgtype"], "file");
}

#[tokio::test]
async fn an_expired_link_says_why() {
    let scene = Scene::start().await;
    let media = Media::new(
        MediaKind::File,
        "",
        MediaSource::Handle(scene.server.host(b"hello").to_string()),
    );
    scene.server.advance(SEVEN_MINUTES);
    let error = scene.adapter.download(&scene.chat, &media, 99).await.unwrap_err();
    assert!(error.to_string().contains("five minutes"), "{error}");
}
