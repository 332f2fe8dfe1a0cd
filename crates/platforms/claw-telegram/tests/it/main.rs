//! The adapter against its stand-in.

mod bounds;
mod conformance;
mod kinds;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod polling;
mod sending;

use std::sync::Arc;

use claw_protocol::{
    AccountId, Event,
    adapter::{AccountSettings, Adapter, Platform as _},
};
use claw_telegram::{Telegram, stand_in::StandIn};
use claw_testkit::Recorder;
use serde_json::{Value, json};

const BOT: i64 = 10001;

fn account(keys: Value) -> AccountSettings {
    AccountSettings::new(AccountId::new("telegram", "default"), keys)
}

async fn open(keys: Value) -> Arc<dyn Adapter> {
    Telegram::default().open(&account(keys)).await.unwrap()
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
    for (key, value) in [
        ("token", "test-key"),
        ("token", "10001:test-key/x"),
        ("api_base", "example.com"),
        ("proxy", "ftp://example.com"),
    ] {
        let mut keys = good.clone();
        keys[key] = value.into();
        let error = Telegram::default().check(&[account(keys)]).unwrap_err();
        assert!(error.key == Some(key) && !error.message.contains("test-key"), "{error}");
    }
    let twins = [account(good.clone()), account(good)];
    assert_eq!(Telegram::default().check(&twins).unwrap_err().key, Some("token"));
}
