//! The adapter against its stand-in.

mod bounds;
mod conformance;
mod kinds;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod sending;
mod stream;

use std::sync::Arc;

use claw_dingtalk::{DingTalk, stand_in::StandIn};
use claw_protocol::{
    AccountId,
    adapter::{AccountSettings, Adapter, Platform as _},
};
use claw_testkit::Recorder;
use serde_json::Value;

const APP: &str = "ding-test";

fn account(keys: Value) -> AccountSettings {
    AccountSettings::new(AccountId::new("dingtalk", "default"), keys)
}

async fn open(keys: Value) -> Arc<dyn Adapter> {
    DingTalk::default().open(&account(keys)).await.unwrap()
}

async fn start() -> (StandIn, Arc<dyn Adapter>, Recorder) {
    let server = StandIn::start(&[APP]).await.unwrap();
    let adapter = open(server.settings(APP)).await;
    (server, Arc::clone(&adapter), Recorder::run(adapter))
}

async fn deliver_and_wait(server: &StandIn, message: Value) {
    server.acknowledged(&server.deliver(APP, &message).await).await;
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let good = serde_json::json!({ "client_id": APP, "client_secret": "test-key" });
    for (key, value) in
        [("client_secret", ""), ("api_base", "example.com"), ("proxy", "ftp://example.com")]
    {
        let mut keys = good.clone();
        keys[key] = value.into();
        assert_eq!(DingTalk::default().check(&[account(keys)]).unwrap_err().key, Some(key));
    }
    let twins = [account(good.clone()), account(good)];
    assert_eq!(DingTalk::default().check(&twins).unwrap_err().key, Some("client_id"));
}
