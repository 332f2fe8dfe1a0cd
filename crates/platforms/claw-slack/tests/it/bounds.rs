//! What happens past each limit.

use std::{
    future::{pending, ready},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, Uri},
    routing::post,
};
use claw_protocol::{
    Chat, Choice, Draft,
    adapter::{Adapter, LastSeen},
};
use claw_slack::stand_in::{BOT, CHANNEL, PERSON, StandIn};
use claw_testkit::{Recorder, conformance};
use claw_transport::http::Http;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    time::{self, Instant},
};

use crate::{
    limits::{ANSWER_BYTES, BUTTONS, CACHED_NAMES, CALL_TIMEOUT, FILE_TIMEOUT, FRAME_BYTES},
    open, start,
};

#[tokio::test]
async fn a_call_is_bounded_in_time_and_size() {
    let open_at = async |url: &str| {
        open(json!({ "app_token": "xapp-test", "bot_token": "xoxb-test", "api_base": url })).await
    };
    conformance::calls(open_at, &Chat::group(CHANNEL), CALL_TIMEOUT, ANSWER_BYTES).await;
}

#[tokio::test]
async fn a_question_with_too_many_choices_has_no_buttons() {
    let (server, adapter) = start().await;
    for (choices, buttons) in [(BUTTONS, BUTTONS), (BUTTONS + 1, 0)] {
        let mut draft = Draft::plain("Which?");
        draft.choices =
            (0..choices).map(|number| Choice::new(number.to_string().as_str(), "this")).collect();
        adapter.send(&Chat::group(CHANNEL), &draft, &choices.to_string()).await.unwrap();
        assert_eq!(server.posts().pop().unwrap().buttons.len(), buttons);
    }
}

#[tokio::test]
async fn a_far_too_large_frame_costs_the_connection() {
    let (server, adapter) = start().await;
    let _inbox = Recorder::run(adapter);
    server.push_raw(BOT, " ".repeat(4 * FRAME_BYTES + 1)).await;
    assert!(server.connections(2).await > 0);
}

#[tokio::test]
async fn a_transfer_is_bounded_in_time() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let slot = json!({ "ok": true, "file_id": "F0000001", "upload_url": format!("{url}/file") })
        .to_string();
    let api = Router::new().route("/files.getUploadURLExternal", post(slot)).fallback(async || {
        time::pause();
        pending::<()>().await;
    });
    tokio::spawn(axum::serve(listener, api).into_future());
    let adapter =
        open(json!({ "app_token": "xapp-test", "bot_token": "xoxb-test", "api_base": url })).await;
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
        let request =
            http.request(method, &format!("{}{uri}", base.trim_end_matches('/'))).unwrap();
        request.headers(headers).body(body).send().await.unwrap().bytes().await.unwrap()
    };
    tokio::spawn(axum::serve(listener, api.fallback(forward)).into_future());
    open(keys).await
}

/// Has `user` write, and returns the name that the message is given.
async fn name_of(server: &StandIn, inbox: &Recorder, user: usize) -> String {
    let mut message = server.write(CHANNEL, None, "hi");
    message["user"] = format!("U000000{user:04}").into();
    let ts = server.deliver(BOT, &message).await;
    inbox.event(|event| event.message_id().as_str() == ts).await.sender.name
}

#[tokio::test]
async fn only_the_last_day_is_read_back() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let now = Timestamp::now();
    let ts = |hours: i64| format!("{}.000000", now.as_second() - hours * 3600);
    let messages = [23, 25]
        .map(|hours| json!({ "type": "message", "user": PERSON, "text": "hi", "ts": ts(hours) }));
    let history = json!({ "ok": true, "messages": messages }).to_string();
    let adapter =
        open_behind(&server, Router::new().route("/conversations.history", post(history))).await;
    let seen = LastSeen::new(Chat::group(CHANNEL), ts(48), now);
    // What is read back comes oldest first.
    let first = Recorder::resume(adapter, vec![seen], Value::Null).event(|_| true).await;
    assert_eq!(first.message_id().as_str(), ts(23));
}

#[tokio::test]
async fn a_message_does_not_wait_long_for_its_senders_name() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let api = Router::new().route("/users.info", post(pending::<()>));
    let inbox = Recorder::run(open_behind(&server, api).await);
    let began = Instant::now();
    assert_eq!(name_of(&server, &inbox, 0).await, "");
    assert!((Duration::from_millis(800)..CALL_TIMEOUT).contains(&began.elapsed()));
}

#[tokio::test]
async fn the_name_that_was_used_longest_ago_is_forgotten() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let lookups = Arc::new(AtomicUsize::new(0));
    // No two lookups give the same name.
    let look_up = move || {
        let name = lookups.fetch_add(1, Ordering::Relaxed).to_string();
        ready(json!({ "ok": true, "user": { "profile": { "real_name": name } } }).to_string())
    };
    let inbox = Recorder::run(
        open_behind(&server, Router::new().route("/users.info", post(look_up))).await,
    );
    // A lookup that was too slow is made again at the next message.
    let learn = async |user| loop {
        let name = name_of(&server, &inbox, user).await;
        if !name.is_empty() {
            break name;
        }
    };
    let first = learn(0).await;
    let second = learn(1).await;
    for user in 2..CACHED_NAMES {
        learn(user).await;
    }
    assert_eq!(learn(0).await, first);
    learn(CACHED_NAMES).await;
    assert_ne!(learn(1).await, second);
    assert_eq!(learn(0).await, first);
}
