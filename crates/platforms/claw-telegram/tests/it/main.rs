//! The adapter against its stand-in.

mod bounds;
mod cards;
mod changes;
mod conformance;
mod kinds;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod media;
mod names;
mod polling;
mod sending;

use std::sync::Arc;

use claw_protocol::{
    Event,
    adapter::{Adapter, IdKind},
};
use claw_telegram::{Telegram, stand_in::StandIn};
use claw_testkit::{
    Recorder,
    conformance::{ids, settings},
};
use serde_json::{Value, json};

const BOT: i64 = 10001;

async fn open(keys: Value) -> Arc<dyn Adapter> {
    claw_testkit::conformance::open(Telegram::default(), keys).await
}

async fn start() -> (StandIn, Arc<dyn Adapter>, Recorder) {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let mut keys = server.settings(BOT);
    keys["stream"] = true.into();
    let adapter = open(keys).await;
    let inbox = Recorder::run(Arc::clone(&adapter));
    server.polling(BOT).await;
    (server, adapter, inbox)
}

/// Delivers a message, and returns the last event once it is confirmed.
async fn receive(server: &StandIn, inbox: &Recorder, message: &Value) -> Event {
    server.confirmed(BOT, server.deliver(BOT, "message", message)).await;
    inbox.events().pop().unwrap()
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let good = json!({ "token": "10001:test-key" });
    let wrong = [
        ("token", "test-key"),
        ("token", "10001:test-key/x"),
        ("api_base", "example.com"),
        ("proxy", "ftp://example.com"),
    ];
    settings(Telegram::default(), &good, &wrong, "token");
}

#[test]
fn ids_are_told_from_names() {
    ids(
        Telegram::default(),
        json!({}),
        &[
            (IdKind::User, &["200001"], &["@mei"]),
            (IdKind::Group, &["-1000000300001"], &["1000000300001"]),
            (IdKind::PrivateChat, &[], &["-300001"]),
        ],
    );
}
