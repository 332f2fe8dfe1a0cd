//! The adapter against its stand-in.

mod bounds;
mod conformance;
mod kinds;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod media;
mod sending;
mod stream;

use std::sync::Arc;

use claw_dingtalk::{DingTalk, stand_in::StandIn};
use claw_protocol::adapter::{Adapter, IdKind};
use claw_testkit::{
    Recorder,
    conformance::{ids, settings},
};
use serde_json::{Value, json};

const APP: &str = "ding-test";

async fn open(keys: Value) -> Arc<dyn Adapter> {
    claw_testkit::conformance::open(DingTalk::default(), keys).await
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
    let good = json!({ "client_id": APP, "client_secret": "test-key" });
    let wrong =
        [("client_secret", ""), ("api_base", "example.com"), ("proxy", "ftp://example.com")];
    settings(DingTalk::default(), &good, &wrong, "client_id");
}

#[test]
fn ids_are_told_from_names() {
    ids(
        DingTalk::default(),
        json!({}),
        &[
            (IdKind::User, &["manager01"], &["小美"]),
            (IdKind::Group, &["cidTest/Ops+1=="], &["300001"]),
        ],
    );
}
