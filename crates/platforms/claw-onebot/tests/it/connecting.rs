//! Handshakes, several connections of one account, and reconnecting.

use claw_onebot::stand_in::StandIn;
use claw_protocol::{
    Chat, Draft,
    adapter::{Platform as _, SendError},
};
use claw_transport::{
    TransportError,
    http::{Http, HttpOptions},
    ws::{self, Closed, Socket, SocketOptions},
};
use serde_json::json;

use crate::{harness::*, limits::MAX_CONNECTIONS};

const ID: (&str, &str) = ("X-Self-ID", "10001");
const OTHER_ID: (&str, &str) = ("X-Self-ID", "10002");
const BEARER: (&str, &str) = ("Authorization", "Bearer test-key");

async fn open(url: &str, headers: &[(&str, &str)]) -> Result<Socket, TransportError> {
    ws::connect(&Http::new(HttpOptions::default()).unwrap(), url, headers, SocketOptions::default())
        .await
}

async fn status(url: &str, headers: &[(&str, &str)]) -> u16 {
    match open(url, headers).await {
        Ok(_) => 101,
        Err(TransportError::Status(status)) => status,
        Err(error) => panic!("{error}"),
    }
}

async fn send_hi(bot: &Running) -> Result<(), SendError> {
    bot.adapter.send(&Chat::private("200001"), &Draft::plain("hi"), "").await.map(drop)
}

#[tokio::test]
async fn the_handshake_checks_the_path_the_token_and_the_id() {
    let platform = platform();
    let _bot = start(&platform, "default", listening(BOT, TOKEN)).await;
    let url = url(&platform);
    for (headers, expected) in [
        (&[BEARER][..], 400),
        (&[ID, BEARER, ("X-Client-Role", "Admin")], 400),
        (&[ID], 401),
        (&[ID, ("Authorization", "Bearer wrong")], 401),
        (&[OTHER_ID], 401),
        (&[OTHER_ID, BEARER], 403),
        (&[ID, BEARER], 101),
        (&[ID, ("Authorization", "TOKEN test-key")], 101),
    ] {
        assert_eq!(status(&url, headers).await, expected, "{headers:?}");
    }
    assert_eq!(status(&format!("{url}/?access_token={TOKEN}"), &[ID]).await, 101);
    assert_eq!(status(&format!("{url}x"), &[ID, BEARER]).await, 404);
}

#[tokio::test]
async fn a_lone_account_learns_its_id_but_not_from_a_web_page() {
    let platform = platform();
    let bot = start(&platform, "default", json!({ "listen": "127.0.0.1:0" })).await;
    let url = url(&platform);
    assert_eq!(status(&url, &[OTHER_ID, ("Origin", "https://example.com")]).await, 403);
    let _qq = dialling(BOT, &url, "").await;
    bot.inbox.up().await;
    assert_eq!(bot.inbox.0.borrow().bot, Some("10001".into()));
    assert_eq!(status(&url, &[OTHER_ID]).await, 403);
}

#[tokio::test]
async fn a_new_token_closes_only_its_own_accounts_connections() {
    let platform = platform();
    let old = start(&platform, "one", listening(BOT, TOKEN)).await;
    let other = start(&platform, "two", listening(10002, "test-key-two")).await;
    let url = url(&platform);
    assert_eq!(status(&url, &[OTHER_ID, BEARER]).await, 401);
    let qq = dialling(BOT, &url, TOKEN).await;
    // This one does not redial, so it would notice being closed.
    let mut bystander =
        open(&url, &[OTHER_ID, ("Authorization", "Bearer test-key-two")]).await.unwrap();

    let new = platform.open(&account("one", listening(BOT, "rotated"))).await.unwrap();
    old.stop().await;
    let new = run(new, Recorder::default());
    with_timeout(qq.connections(0)).await;
    assert_eq!(status(&url, &[ID, BEARER]).await, 401);
    let qq = dialling(BOT, &url, "rotated").await;
    qq.private(ALICE, "hello");
    assert_eq!(new.inbox.texts(1).await, ["hello"]);

    tokio::select! {
        outcome = send_hi(&other) => panic!("{outcome:?}"),
        received = bystander.recv() => assert!(received.is_ok()),
    }
    assert!(other.inbox.0.borrow().events.is_empty());
    new.stop().await;
    other.stop().await;
    assert_eq!(platform.addresses(), []);
}

#[tokio::test]
async fn the_newest_connection_sends_and_the_older_takes_over() {
    let platform = platform();
    let bot = start(&platform, "default", listening(BOT, TOKEN)).await;
    let older = dialling(BOT, &url(&platform), TOKEN).await;
    let newer = dialling(BOT, &url(&platform), TOKEN).await;
    newer.private(ALICE, "new");
    bot.inbox.events(1).await;
    send_hi(&bot).await.unwrap();
    newer.hang_up().await;
    older.private(BOB, "old");
    bot.inbox.events(2).await;
    send_hi(&bot).await.unwrap();
    assert_eq!(older.sent(0).await.len(), 1);
    assert_eq!(newer.sent(0).await.len(), 1);
}

#[tokio::test]
async fn one_connection_too_many_closes_the_oldest() {
    let platform = platform();
    let _bot = start(&platform, "default", listening(BOT, TOKEN)).await;
    let mut sockets = Vec::new();
    for _ in 0..=MAX_CONNECTIONS {
        sockets.push(open(&url(&platform), &[ID, BEARER]).await.unwrap());
    }
    assert_eq!(with_timeout(sockets[0].recv()).await, Err(Closed::ByPeer));
}

#[tokio::test]
async fn event_and_api_roles_make_one_account() {
    let platform = platform();
    let bot = start(&platform, "default", listening(BOT, TOKEN)).await;
    let qq = StandIn::new(BOT);
    qq.dial_as("Event", &url(&platform), Some(TOKEN));
    bot.inbox.down("only events").await;
    assert_eq!(send_hi(&bot).await, Err(SendError::NotConnected));
    qq.dial_as("API", &url(&platform), Some(TOKEN));
    bot.inbox.up().await;
    qq.private(ALICE, "hello");
    assert_eq!(bot.inbox.texts(1).await, ["hello"]);
    send_hi(&bot).await.unwrap();
}

#[tokio::test]
async fn a_forward_socket_is_dialled_again_after_a_loss() {
    for sockets in [1, 2] {
        let qq = StandIn::new(BOT);
        let url = qq.listen(Some(TOKEN));
        let settings = match sockets {
            1 => json!({ "url": url, "access_token": TOKEN }),
            _ => {
                json!({
                    "url": format!("{url}/api"),
                    "event_url": format!("{url}/event"),
                    "access_token": TOKEN,
                })
            }
        };
        let bot = start(&platform(), "default", settings).await;
        for round in 1..=2 {
            with_timeout(qq.connections(sockets)).await;
            bot.inbox.up().await;
            qq.private(ALICE, "hello");
            bot.inbox.events(round).await;
            send_hi(&bot).await.unwrap();
            qq.hang_up().await;
            bot.inbox.down("").await;
            qq.come_back();
        }
        assert_eq!(bot.inbox.0.borrow().bot, Some("10001".into()));
        assert_eq!(bot.inbox.0.borrow().bad_inputs, []);
    }
}

#[tokio::test]
async fn a_forward_socket_says_what_is_wrong() {
    let qq = StandIn::new(BOT);
    let url = qq.listen(Some(TOKEN));
    for (settings, why) in [
        (json!({ "url": url, "access_token": "wrong" }), "refused access_token"),
        (json!({ "url": url, "access_token": TOKEN, "self_id": 10002 }), "logged in as 10001"),
        (json!({ "url": format!("{url}/nowhere") }), "HTTP 404"),
    ] {
        let bot = start(&platform(), "default", settings).await;
        bot.inbox.down(why).await;
        assert_eq!(send_hi(&bot).await, Err(SendError::NotConnected));
    }
}

#[tokio::test]
async fn a_peer_that_goes_silent_is_dropped() {
    let platform = platform();
    let bot = start(&platform, "default", listening(BOT, TOKEN)).await;
    let _never_read = open(&url(&platform), &[ID, BEARER]).await.unwrap();
    bot.inbox.up().await;
    tokio::time::pause();
    tokio::time::advance(SocketOptions::default().dead_after).await;
    bot.inbox.down("nothing was heard").await;
}
