//! What happens past each limit.

use std::future::pending;

use axum::{Router, routing::post};
use claw_feishu::{
    Feishu,
    stand_in::{Say, StandIn},
};
use claw_protocol::{
    Chat, Draft, Media, MediaKind, MediaSource, Segment,
    adapter::{BadInput, Link, Platform as _},
};
use claw_testkit::conformance;
use serde_json::json;
use tokio::{
    net::TcpListener,
    time::{self, Instant},
};

use crate::{
    GROUP, Scene, account,
    limits::{
        ANSWER_BYTES, CALL_TIMEOUT, CONTENT_BYTES, EVENT_BYTES, FORWARDED_LINES, IMAGE_BYTES,
        TRANSFER_TIMEOUT, UNACKNOWLEDGED,
    },
};

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let tenant = StandIn::start(&["lead"]).await;
    let at = async |url: &str| {
        Feishu::default().open(&account(&tenant, "lead", json!({ "api_base": url }))).await.unwrap()
    };
    conformance::calls(at, &Chat::group(GROUP), CALL_TIMEOUT, ANSWER_BYTES).await;
}

#[tokio::test]
async fn a_large_image_is_a_file_and_a_large_card_is_a_post() {
    let Scene { tenant, adapter, .. } = Scene::new(json!({})).await;
    let image =
        Media::new(MediaKind::Image, "a.png", MediaSource::Bytes(vec![0; IMAGE_BYTES + 1].into()));
    let text = format!("**a**{}", "b".repeat(CONTENT_BYTES));
    for (segment, kind) in [(Segment::Media(image), "file"), (Segment::text(text), "post")] {
        adapter.send(&Chat::group(GROUP), &Draft::new(vec![segment]), kind).await.unwrap();
        assert_eq!(tenant.posted().pop().unwrap().kind, kind);
    }
}

#[tokio::test]
async fn a_large_event_is_counted_and_costs_no_other() {
    for is_in_parts in [false, true] {
        let (scene, text) = (Scene::new(json!({})).await, "x".repeat(EVENT_BYTES + 1));
        if is_in_parts {
            scene.tenant.say(Say::new("user", GROUP, &text));
        } else {
            scene.tenant.send_raw("lead", text.as_bytes()).await;
        }
        scene.hear(Say::new("user", GROUP, "next")).await;
        assert_eq!(
            (scene.inbox.bad_input().await, scene.inbox.events().len()),
            (BadInput::Oversized, 1)
        );
    }
}

#[tokio::test]
async fn an_event_too_many_is_asked_for_again() {
    let scene = Scene::new(json!({})).await;
    scene.inbox.hold_acks(true);
    for _ in 0..UNACKNOWLEDGED {
        scene.hear(Say::new("user", GROUP, "hi")).await;
    }
    let last = scene.tenant.say(Say::new("user", GROUP, "hi"));
    assert_eq!(scene.tenant.answer_to(&last).await["code"], 500);
}

#[tokio::test]
async fn the_rest_of_a_long_bundle_is_counted() {
    let scene = Scene::new(json!({})).await;
    let said = vec![scene.tenant.say(Say::new("user", GROUP, "again")); FORWARDED_LINES + 2];
    let event = scene.hear(Say::new("user", GROUP, "").forwarding(&said)).await;
    let mut message = event.message().unwrap().clone();
    scene.adapter.complete(&event.address.chat, &mut message).await.unwrap();
    let text = message.text();
    assert!(
        text.matches("again").count() == FORWARDED_LINES && text.contains("2 more are not shown"),
        "{text}"
    );
}

#[tokio::test]
async fn a_transfer_is_bounded_in_time() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let token =
        json!({ "code": 0, "tenant_access_token": "test-token", "expire": 7200 }).to_string();
    let api = Router::new()
        .route("/open-apis/auth/v3/tenant_access_token/internal", post(token))
        .fallback(async || {
            time::pause();
            pending::<()>().await;
        });
    tokio::spawn(axum::serve(listener, api).into_future());
    let account = account(&StandIn::start(&["lead"]).await, "lead", json!({ "api_base": url }));
    let adapter = Feishu::default().open(&account).await.unwrap();
    let file = |source| Media::new(MediaKind::File, "a.txt", source);
    let (chat, draft) = (
        Chat::group(GROUP),
        Draft::new(vec![Segment::Media(file(MediaSource::Bytes(vec![0; 9].into())))]),
    );
    for is_upload in [true, false] {
        let began = Instant::now();
        let error = match is_upload {
            true => adapter.send(&chat, &draft, "k").await.unwrap_err().to_string(),
            false => adapter
                .download(&chat, &file(MediaSource::Handle("om_test/file_test".into())), 9)
                .await
                .unwrap_err()
                .to_string(),
        };
        let took = began.elapsed();
        assert!((TRANSFER_TIMEOUT..2 * TRANSFER_TIMEOUT).contains(&took), "{error} after {took:?}");
        time::resume();
    }
}

#[tokio::test]
async fn a_far_too_large_frame_costs_the_connection() {
    let scene = Scene::new(json!({})).await;
    scene.tenant.send_raw("lead", &vec![0; 4 * EVENT_BYTES + 1]).await;
    scene
        .inbox
        .link(|link| matches!(link, Link::Down(why) if why.contains("limit of 4194304 bytes")))
        .await;
    scene.hear(Say::new("user", GROUP, "next")).await;
    assert_eq!(scene.inbox.events().len(), 1);
}
