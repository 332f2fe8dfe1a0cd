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
use tokio::{net::TcpListener, time};

use crate::{
    Fixture, GROUP, account,
    limits::{
        CALL_TIMEOUT, MAX_CONTENT_BYTES, MAX_EVENT_BYTES, MAX_FORWARDED_LINES, MAX_IMAGE_BYTES,
        MAX_RESPONSE_BYTES, MAX_UNACKNOWLEDGED, TRANSFER_TIMEOUT,
    },
};

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let tenant = StandIn::start(&["lead"]).await;
    let open_at = async |url: &str| {
        Feishu::default().open(&account(&tenant, "lead", json!({ "api_base": url }))).await.unwrap()
    };
    conformance::calls(open_at, &Chat::group(GROUP), CALL_TIMEOUT, MAX_RESPONSE_BYTES).await;
}

#[tokio::test]
async fn a_large_image_is_a_file_and_a_large_card_is_a_post() {
    let Fixture { tenant, adapter, .. } = Fixture::new(json!({})).await;
    let image = Media::new(
        MediaKind::Image,
        "a.png",
        MediaSource::Bytes(vec![0; MAX_IMAGE_BYTES + 1].into()),
    );
    let text = format!("**a**{}", "b".repeat(MAX_CONTENT_BYTES));
    for (segment, kind) in [(Segment::Media(image), "file"), (Segment::text(text), "post")] {
        adapter.send(&Chat::group(GROUP), &Draft::new(vec![segment]), kind).await.unwrap();
        assert_eq!(tenant.posted().pop().unwrap().kind, kind);
    }
}

#[tokio::test]
async fn a_large_event_is_counted_and_costs_no_other() {
    for is_in_parts in [false, true] {
        let fixture = Fixture::new(json!({})).await;
        let text = "x".repeat(MAX_EVENT_BYTES + 1);
        if is_in_parts {
            fixture.tenant.say(Say::new("user", GROUP, &text));
        } else {
            fixture.tenant.send_raw("lead", text.as_bytes()).await;
        }
        fixture.receive(Say::new("user", GROUP, "next")).await;
        assert_eq!(fixture.inbox.bad_input().await, BadInput::Oversized);
        assert_eq!(fixture.inbox.events().len(), 1);
    }
}

#[tokio::test]
async fn an_event_too_many_is_asked_for_again() {
    let fixture = Fixture::new(json!({})).await;
    fixture.inbox.hold_acks(true);
    for _ in 0..MAX_UNACKNOWLEDGED {
        fixture.tenant.say(Say::new("user", GROUP, "hi"));
        tokio::task::yield_now().await;
    }
    let last = fixture.tenant.say(Say::new("user", GROUP, "hi"));
    assert_eq!(fixture.tenant.answer_to(&last).await["code"], 500);
}

#[tokio::test]
async fn the_rest_of_a_long_bundle_is_counted() {
    let fixture = Fixture::new(json!({})).await;
    let messages =
        vec![fixture.tenant.say(Say::new("user", GROUP, "again")); MAX_FORWARDED_LINES + 2];
    let event = fixture.receive(Say::new("user", GROUP, "").forwarding(&messages)).await;
    let mut message = event.message().unwrap().clone();
    fixture.adapter.complete(&event.address.chat, &mut message).await.unwrap();
    let text = message.text();
    assert_eq!(text.matches("again").count(), MAX_FORWARDED_LINES, "{text}");
    assert!(text.contains("2 more are not shown"), "{text}");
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
    conformance::transfers(&*adapter, &Chat::group(GROUP), "om_test/file_test", TRANSFER_TIMEOUT)
        .await;
}

#[tokio::test]
async fn a_far_too_large_frame_costs_the_connection() {
    let fixture = Fixture::new(json!({})).await;
    fixture.tenant.send_raw("lead", &vec![0; 4 * MAX_EVENT_BYTES + 1]).await;
    fixture
        .inbox
        .link(|link| matches!(link, Link::Down(why) if why.contains("limit of 4194304 bytes")))
        .await;
    fixture.receive(Say::new("user", GROUP, "next")).await;
    assert_eq!(fixture.inbox.events().len(), 1);
}
