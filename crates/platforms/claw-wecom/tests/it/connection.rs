//! Subscribing, heartbeats and reconnecting.

use std::time::Duration;

use claw_protocol::adapter::{BadInput, Link, SendError};
use claw_testkit::Recorder;
use claw_wecom::stand_in::Mishap;
use tokio::{io::AsyncReadExt as _, net::TcpListener, time};

use crate::{BOT, Fixture, limits, open};

#[tokio::test]
async fn an_evicted_account_says_so_and_stays_away() {
    let fixture = Fixture::start().await;
    let _rival = Recorder::run(open(fixture.settings.clone()).await);
    let link = fixture.inbox.link(|link| *link != Link::Up).await;
    assert!(matches!(&link, Link::Down(why) if why.contains("another program")), "{link:?}");
    time::pause();
    let change = fixture.inbox.link(|now| *now != link);
    assert!(time::timeout(Duration::from_secs(3600), change).await.is_err());
}

#[tokio::test]
async fn a_forgotten_subscription_is_renewed_and_the_answer_goes_once() {
    let fixture = Fixture::start().await;
    let draft = fixture.answer("once").await;
    fixture.server.fail_next(Mishap::Code(846_609));
    assert_eq!(
        fixture.adapter.send(&fixture.chat, &draft, "k").await,
        Err(SendError::NotConnected)
    );
    fixture.server.subscribed(BOT, 2).await;
    fixture.inbox.link(|link| *link == Link::Up).await;
    fixture.adapter.send(&fixture.chat, &draft, "k").await.unwrap();
    assert_eq!(fixture.posts(), [("once".into(), true)]);
}

#[tokio::test]
async fn heartbeats_are_sent_without_websocket_pings() {
    let fixture = Fixture::start().await;
    time::pause();
    time::advance(limits::HEARTBEAT).await;
    time::resume();
    time::timeout(Duration::from_secs(10), fixture.server.pinged()).await.unwrap();
    // A ping would have been answered with a masked frame, and this message would need a new connection.
    fixture.answer("").await;
    assert_eq!(fixture.server.subscriptions(BOT), 1);
}

#[tokio::test]
async fn a_huge_frame_is_reported() {
    let fixture = Fixture::start().await;
    fixture.server.send_raw(BOT, &" ".repeat(limits::FRAME_BYTES + 1));
    assert_eq!(fixture.inbox.bad_input().await, BadInput::Oversized);
}

#[tokio::test]
async fn the_connection_goes_through_the_proxy() {
    let fixture = Fixture::start().await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut settings = fixture.settings.clone();
    settings["proxy"] = format!("http://{}", proxy.local_addr().unwrap()).into();
    settings["url"] = "wss://wecom.example.com".into();
    let _inbox = Recorder::run(open(settings).await);
    let mut request = [0; 29];
    proxy.accept().await.unwrap().0.read_exact(&mut request).await.unwrap();
    assert_eq!(&request, b"CONNECT wecom.example.com:443");
}
