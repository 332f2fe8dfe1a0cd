//! What happens past each limit.

use std::{future::pending, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, Uri},
    routing::post,
};
use claw_discord::stand_in::{CHANNEL, StandIn, THREAD};
use claw_protocol::{
    Chat, Choice, Draft,
    adapter::{Adapter, LastSeen, Link},
};
use claw_testkit::{Recorder, conformance};
use claw_transport::http::Http;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    time,
};

use crate::{
    BOT, connected,
    limits::{CALL_TIMEOUT, FILE_TIMEOUT, MAX_BUTTONS, MAX_FRAME, MAX_PAGES},
    open,
};

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let open_at = async |url: &str| open(json!({ "token": "test-key", "api_base": url })).await;
    conformance::calls(open_at, &Chat::group(CHANNEL), CALL_TIMEOUT, MAX_FRAME as u64).await;
}

#[tokio::test]
async fn a_question_with_too_many_choices_has_no_buttons() {
    let (server, adapter, _inbox) = connected().await;
    for (choices, buttons) in [(MAX_BUTTONS, MAX_BUTTONS), (MAX_BUTTONS + 1, 0)] {
        let mut draft = Draft::plain("Which?");
        draft.choices =
            (0..choices).map(|number| Choice::new(number.to_string().as_str(), "this")).collect();
        adapter.send(&Chat::group(CHANNEL), &draft, &choices.to_string()).await.unwrap();
        let rows = server.posts().pop().unwrap().body["components"].to_string();
        assert_eq!(rows.matches("custom_id").count(), buttons);
    }
}

#[tokio::test]
async fn a_frame_that_is_too_large_ends_the_session() {
    let (server, _, inbox) = connected().await;
    server.push_raw(BOT, &" ".repeat(MAX_FRAME + 1));
    for reason in ["over the limit", "between two Discord sessions"] {
        inbox.link(|link| matches!(link, Link::Down(why) if why.contains(reason))).await;
    }
}

#[tokio::test]
async fn only_so_many_messages_are_read_back() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let since = Timestamp::now();
    let say = |channel| server.deliver(&server.message(channel, "hi"));
    let seen = |chat, channel| LastSeen::new(chat, say(channel), since);
    let busy = Chat::group(CHANNEL).in_thread(THREAD);
    let max_messages = MAX_PAGES * 100;
    let recent = vec![seen(busy.clone(), THREAD)];
    let missed: Vec<_> = (0..=max_messages).map(|_| say(THREAD)).collect();

    let adapter = open(server.settings(BOT)).await;
    let inbox = Recorder::resume(adapter.clone(), recent, Value::Null);
    inbox.link(|link| *link == Link::Up).await;
    // This message is past the pages that are read, and waits until the catch-up of its chat has ended.
    let live = say(THREAD);
    inbox.event(|event| event.message_id().as_str() == live).await;
    let events = inbox.events();
    let fetched = events.iter().map(|event| event.message_id().as_str()).filter(|id| *id != live);
    assert!(fetched.eq(&missed[..max_messages]));

    let lost = adapter.history().unwrap().find_sent(&busy, &Draft::plain("lost"), since).await;
    assert!(lost.unwrap_err().to_string().contains("more than 500"));
}

#[tokio::test]
async fn a_transfer_is_bounded_in_time() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let api = Router::new().fallback(async || {
        time::pause();
        pending::<()>().await;
    });
    tokio::spawn(axum::serve(listener, api).into_future());
    let adapter = open(json!({ "token": "test-key", "api_base": url })).await;
    conformance::transfers(&*adapter, &Chat::group(CHANNEL), &format!("{url}/file"), FILE_TIMEOUT)
        .await;
}

/// Opens an adapter whose calls go to `api`. A call for which `api` has no route is forwarded to `server`.
async fn open_behind(server: &StandIn, api: Router) -> Arc<dyn Adapter> {
    let mut keys = server.settings(BOT);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = keys["api_base"].as_str().unwrap().to_owned();
    let http = Http::with_proxy(None).unwrap();
    keys["api_base"] = format!("http://{}", listener.local_addr().unwrap()).into();
    let forward = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let request = http.request(method, &format!("{base}{uri}")).unwrap();
        request.headers(headers).body(body).send().await.unwrap().bytes().await.unwrap()
    };
    tokio::spawn(axum::serve(listener, api.fallback(forward)).into_future());
    open(keys).await
}

#[tokio::test]
async fn the_answer_to_a_seventeenth_press_waits() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let (arrived, mut answers) = mpsc::channel(17);
    // Each answer is held until its sender is dropped.
    let hold = move || async move {
        let (release, released) = oneshot::channel::<()>();
        arrived.send(release).await.unwrap();
        _ = released.await;
    };
    let api = Router::new().route("/interactions/{id}/{token}/callback", post(hold));
    let adapter = open_behind(&server, api).await;
    let inbox = Recorder::run(adapter.clone());
    inbox.link(|link| *link == Link::Up).await;
    let chat = Chat::group(CHANNEL);
    let mut draft = Draft::plain("Deploy?");
    draft.choices = vec![Choice::new("✅", "yes")];
    adapter.send(&chat, &draft, "question").await.unwrap();

    let presses: Vec<_> = (0..17).map(|_| server.press(&server.posts()[0], 0)).collect();
    inbox.event(|event| event.key == presses[16]).await;
    let mut held = Vec::new();
    for _ in 0..16 {
        held.push(answers.recv().await.unwrap());
    }
    // If the seventeenth callback had been sent, it would arrive before this later call returns.
    adapter.send(&chat, &draft, "later").await.unwrap();
    assert!(answers.is_empty());
    held.pop();
    assert!(answers.recv().await.is_some());
}
