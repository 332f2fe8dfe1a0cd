//! What happens past each limit.

use claw_protocol::{
    Choice, Draft, Media, MediaKind, MediaSource,
    adapter::{Link, SendError},
};
use claw_testkit::Recorder;
use futures::FutureExt as _;
use tokio::{
    io::AsyncReadExt as _,
    net::TcpListener,
    time::{self, Instant},
};

use crate::{
    BOT, Scene, USER,
    limits::{BUTTONS, CALLS, DOWNLOAD_TIMEOUT, FRAME_BYTES, REMEMBERED, RESPONSE_TIMEOUT},
};

#[tokio::test]
async fn a_question_with_too_many_choices_has_no_card() {
    for (choices, posts) in [(BUTTONS, 2), (BUTTONS + 1, 1)] {
        let scene = Scene::start().await;
        let mut draft = scene.answer("Which?").await;
        draft.choices = (0..choices).map(|n| Choice::new(n.to_string().as_str(), "this")).collect();
        scene.adapter.send(&scene.chat, &draft, "k").await.unwrap();
        assert_eq!(scene.posts().len(), posts);
    }
}

#[tokio::test]
async fn a_request_too_many_waits_and_one_without_a_response_is_unconfirmed() {
    let (scene, draft) = (Scene::start().await, Draft::plain("hi"));
    let send = || scene.adapter.send(&scene.chat, &draft, "k");
    // The test does not yield meanwhile, so nothing is answered.
    let mut waiting: Vec<_> = (0..CALLS).map(|_| send()).collect();
    assert!(waiting.iter_mut().all(|send| send.now_or_never().is_none()));
    assert!(matches!(send().now_or_never(), Some(Err(SendError::RateLimited { .. }))));
    time::pause();
    time::advance(2 * RESPONSE_TIMEOUT).await;
    assert!(
        matches!(waiting.pop().unwrap().await, Err(SendError::Unconfirmed(why)) if why.contains("in time"))
    );
}

#[tokio::test]
async fn a_far_too_large_frame_costs_the_connection() {
    let scene = Scene::start().await;
    scene.server.send_raw(BOT, &" ".repeat(4 * FRAME_BYTES + 1));
    scene
        .inbox
        .link(|link| matches!(link, Link::Down(why) if why.contains("limit of 4194304 bytes")))
        .await;
    scene.server.subscribed(BOT, 2).await;
    scene.answer("").await;
    assert_eq!(scene.inbox.events().len(), 1);
}

#[tokio::test]
async fn a_download_is_bounded_in_time() {
    let (scene, listener) = (Scene::start().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut handle = scene.server.host(b"hello");
    handle["url"] = format!("http://{}", listener.local_addr().unwrap()).into();
    let media = Media::new(MediaKind::File, "a.txt", MediaSource::Handle(handle.to_string()));
    scene.inbox.stop().await;
    let serve = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_u8().await.unwrap();
        time::pause();
        stream
    };
    let began = Instant::now();
    let (fetched, _open) = tokio::join!(scene.adapter.download(&scene.chat, &media, 9), serve);
    assert!(fetched.unwrap_err().to_string().contains("timed out"));
    assert!((DOWNLOAD_TIMEOUT..2 * DOWNLOAD_TIMEOUT).contains(&began.elapsed()));
}

#[tokio::test]
async fn the_answer_to_a_forgotten_message_goes_proactively() {
    let scene = Scene::start().await;
    let drafts = [scene.answer("forgotten").await, scene.answer("remembered").await];
    for number in 2..REMEMBERED {
        // Waiting now and then keeps the queues from filling.
        if number % 256 == 0 {
            scene.answer("").await;
        } else {
            scene.server.say(BOT, &scene.chat, USER, "hello").await;
        }
    }
    scene.answer("").await;
    for draft in drafts {
        scene.adapter.send(&scene.chat, &draft, "k").await.unwrap();
    }
    assert_eq!(scene.posts(), [("forgotten".into(), false), ("remembered".into(), true)]);
}

#[tokio::test]
async fn the_answer_in_place_of_a_forgotten_preview_goes_proactively() {
    let mut scene = Scene::start().await;
    let (draft, previews) =
        (scene.answer("so far").await, scene.adapter.previews(&scene.chat).unwrap());
    for key in ["forgotten", "remembered"] {
        previews.show(&scene.chat, &draft, key).await.unwrap();
    }
    // Without a connection a preview fails at once, and still takes a place.
    scene.inbox.stop().await;
    for number in 1..REMEMBERED {
        previews.show(&scene.chat, &draft, &number.to_string()).await.unwrap_err();
    }
    scene.inbox = Recorder::run(scene.adapter.clone());
    scene.inbox.link(|link| *link == Link::Up).await;
    for key in ["forgotten", "remembered"] {
        let mut draft = Draft::plain(key);
        draft.replaces = Some(key.into());
        scene.adapter.send(&scene.chat, &draft, key).await.unwrap();
    }
    assert_eq!(
        scene.posts(),
        [("so far".into(), true), ("remembered".into(), true), ("forgotten".into(), false)]
    );
}
