//! The adapter against its stand-in.

mod bounds;
mod conformance;
mod kinds;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod receiving;
mod sending;

use std::sync::Arc;

use claw_protocol::{
    AccountId,
    adapter::{AccountSettings, Adapter, Platform as _},
};
use claw_slack::{
    Slack,
    stand_in::{BOT, StandIn},
};
use serde_json::{Value, json};

fn account(keys: Value) -> AccountSettings {
    AccountSettings::new(AccountId::new("slack", "default"), keys)
}

async fn open(keys: Value) -> Arc<dyn Adapter> {
    Slack::default().open(&account(keys)).await.unwrap()
}

async fn start() -> (StandIn, Arc<dyn Adapter>) {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let adapter = open(server.settings(BOT)).await;
    (server, adapter)
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let good = json!({ "app_token": "xapp-test", "bot_token": "xoxb-test" });
    for (key, value) in [
        ("app_token", ""),
        ("bot_token", "xapp-test"),
        ("api_base", "example.com"),
        ("proxy", "ftp://example.com"),
    ] {
        let mut keys = good.clone();
        keys[key] = value.into();
        assert_eq!(Slack::default().check(&[account(keys)]).unwrap_err().key, Some(key));
    }
    let twins = [account(good.clone()), account(good)];
    assert_eq!(Slack::default().check(&twins).unwrap_err().key, Some("app_token"));
}
