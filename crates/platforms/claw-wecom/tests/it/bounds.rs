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
    BOT, Fixture, USER,
    limits::{
        BUTTONS, CACHE_ENTRIES, DOWNLOAD_TIMEOUT, FRAME_BYTES, PENDING_CALLS, RESPONSE_TIMEOUT,
    },
};

#[tokio::test]
async fn a_question_with_too_many_choices_has_no_card() {
    for (choices, posts) in [(BUTTONS, 2), (BUTTONS + 1, 1)] {
        let fixture = Fixture::start().await;
        let mut draft = fixture.answer("Which?").await;
        draft.choices =
            (0..choices).map(|number| Choice::new(number.to_string().as_str(), "this")).collect();
        fixture.adapter.send(&fixture.chat, &draft, "k").await.unwrap();
        assert_eq!(fixture.posts().len(), posts);
    }
}

#[tokio::test]
async fn a_request_too_many_waits_and_one_without_a_response_is_unconfirmed() {
    let fixture = Fixture::start().await;
    let draft = Draft::plain("hi");
    let send = || fixture.adapter.send(&fixture.chat, &draft, "k");
    // The test does not yield between these sends, so none of them gets a response.
    let mut waiting: Vec<_> = (0..PENDING_CALLS).map(|_| send()).collect();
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
    let fixture = Fixture::start().await;
    fixture.server.send_raw(BOT, &" ".repeat(4 * FRAME_BYTES + 1));
    fixture
        .inbox
        .link(|link| matches!(link, Link::Down(why) if why.contains("limit of 4194304 bytes")))
        .await;
    fixture.server.subscribed(BOT, 2).await;
    fixture.answer("").await;
    assert_eq!(fixture.inbox.events().len(), 1);
}

#[tokio::test]
async fn a_download_is_bounded_in_time() {
    let fixture = Fixture::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut handle = fixture.server.host(b"hello");
    handle["url"] = format!("http://{}", listener.local_addr().unwrap()).into();
    let media = Media::new(MediaKind::File, "a.txt", MediaSource::Handle(handle.to_string()));
    fixture.inbox.stop().await;
    let serve = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_u8().await.unwrap();
        time::pause();
        stream
    };
    let began = Instant::now();
    let (fetched, _open) = tokio::join!(fixture.adapter.download(&fixture.chat, &media, 9), serve);
    assert!(fetched.unwrap_err().to_string().contains("timed out"));
    assert!((DOWNLOAD_TIMEOUT..2 * DOWNLOAD_TIMEOUT).contains(&began.elapsed()));
}

#[tokio::test]
async fn the_answer_to_a_forgotten_message_goes_proactively() {
    let fixture = Fixture::start().await;
    let drafts = [fixture.answer("forgotten").await, fixture.answer("remembered").await];
    for number in 2..CACHE_ENTRIES {
        // Waiting now and then keeps the queues from filling.
        if number % 256 == 0 {
            fixture.answer("").await;
        } else {
            fixture.server.say(BOT, &fixture.chat, USER, "hello").await;
        }
    }
    fixture.answer("").await;
    for draft in drafts {
        fixture.adapter.send(&fixture.chat, &draft, "k").await.unwrap();
    }
    assert_eq!(fixture.posts(), [("forgotten".into(), false), ("remembered".into(), true)]);
}

#[tokio::test]
async fn the_answer_in_place_of_a_forgotten_preview_goes_proactively() {
    let mut fixture = Fixture::start().await;
    let draft = fixture.answer("so far").await;
    let previews = fixture.adapter.previews(&fixture.chat).unwrap();
    for key in ["forgotten", "remembered"] {
        previews.show(&fixture.chat, &draft, key).await.unwrap();
    }
    // Without a connection a preview fails at once, but still takes an entry in the cache.
    fixture.inbox.stop().await;
    for number in 1..CACHE_ENTRIES {
        previews.show(&fixture.chat, &draft, &number.to_string()).await.unwrap_err();
    }
    fixture.inbox = Recorder::run(fixture.adapter.clone());
    fixture.inbox.link(|link| *link == Link::Up).await;
    for key in ["forgotten", "remembered"] {
        let mut draft = Draft::plain(key);
        draft.replaces = Some(key.into());
        fixture.adapter.send(&fixture.chat, &draft, key).await.unwrap();
    }
    assert_eq!(
        fixture.posts(),
        [("so far".into(), true), ("remembered".into(), true), ("forgotten".into(), false)]
    );
}
