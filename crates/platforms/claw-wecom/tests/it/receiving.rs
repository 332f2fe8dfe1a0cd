//! Receiving files and button presses, and the faults that the stand-in reproduces.

use claw_protocol::{Chat, Event, Segment, readable};
use claw_transport::{
    http::{Http, Method},
    ws::{self, Closed, SocketOptions},
};
use claw_wecom::stand_in::StandIn;
use serde_json::{Value, json};

use crate::{BOT, Fixture, USER, limits::NAME_TIMEOUT};

async fn deliver_and_wait(fixture: &Fixture, chat: &Chat, content: Value) -> Event {
    let id = fixture.server.send(BOT, chat, USER, content).await;
    fixture.inbox.event(|event| event.message_id().as_str() == id).await
}

#[tokio::test]
async fn a_file_has_the_name_that_its_host_gives() {
    let fixture = Fixture::start().await;
    let file =
        json!({ "msgtype": "file", "file": fixture.server.host_named("周报 1.txt", b"plan") });
    let mut content = file.clone();
    content["quote"] = file;
    let event = deliver_and_wait(&fixture, &fixture.chat, content).await;
    let message = event.message().unwrap();
    assert_eq!(message.text(), "[file: 周报 1.txt]");
    assert_eq!(readable(&message.quote.as_ref().unwrap().segments), message.text());
    let Segment::Media(media) = &message.segments[0] else { panic!("{message:?}") };
    assert_eq!(fixture.adapter.download(&fixture.chat, media, 4).await.unwrap(), b"plan");
}

#[tokio::test]
async fn a_silent_file_host_costs_only_the_name() {
    let fixture = Fixture::start().await;
    let host = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let file = json!({ "url": format!("http://{}", host.local_addr().unwrap()) });
    fixture.server.send(BOT, &fixture.chat, USER, json!({ "msgtype": "file", "file": file })).await;
    let _request = host.accept().await.unwrap();
    tokio::time::pause();
    tokio::time::advance(NAME_TIMEOUT).await;
    tokio::time::resume();
    assert_eq!(fixture.inbox.event(|_| true).await.message().unwrap().text(), "[file]");
}

#[tokio::test]
async fn a_press_without_a_chat_type_finds_its_chat() {
    let fixture = Fixture::start().await;
    for (task, chat) in [("a", Chat::group("test-group")), ("b", Chat::private(USER))] {
        let press =
            json!({ "eventtype": "template_card_event", "task_id": task, "event_key": "✅" });
        fixture.server.send(BOT, &chat, USER, json!({ "msgtype": "event", "event": press })).await;
        let event = fixture.inbox.event(|event| event.message_id().as_str() == task).await;
        assert_eq!(event.address.chat, chat);
    }
}

#[tokio::test]
async fn the_stand_in_refuses_lower_case_headers_pings_and_fragments() {
    let server = StandIn::start().await.unwrap();
    let http = Http::with_proxy(None).unwrap();
    let lower_case = http
        .request(Method::GET, &server.url().replace("ws", "http"))
        .unwrap()
        .header("connection", "Upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", "dGVzdC1rZXktMDAwMDAwMA==");
    assert_eq!(lower_case.send().await.unwrap().status(), 404);

    let mut options = SocketOptions::default();
    let mut socket = ws::connect(&http, &server.url(), &[], options).await.unwrap();
    let long = json!({ "cmd": "ping", "headers": { "req_id": "a" }, "body": "a".repeat(1 << 20) });
    socket.sender().text(long.to_string()).unwrap();
    assert!(socket.recv().await.is_err());

    options.ping_every = std::time::Duration::ZERO;
    let mut socket = ws::connect(&http, &server.url(), &[], options).await.unwrap();
    assert!(matches!(socket.recv().await, Err(Closed::Malformed(why)) if why.contains("masked")));
}
