//! The adapter against its stand-in.

mod bounds;
mod cards;
mod changes;
mod conformance;
mod kinds;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod names;
mod receiving;
mod sending;

use std::sync::Arc;

use claw_protocol::adapter::{Adapter, IdKind};
use claw_slack::{
    Slack,
    stand_in::{BOT, StandIn},
};
use claw_testkit::conformance::{ids, settings};
use serde_json::{Value, json};

async fn open(keys: Value) -> Arc<dyn Adapter> {
    claw_testkit::conformance::open(Slack::default(), keys).await
}

async fn start() -> (StandIn, Arc<dyn Adapter>) {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let adapter = open(server.settings(BOT)).await;
    (server, adapter)
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let good = json!({ "app_token": "xapp-test", "bot_token": "xoxb-test" });
    let wrong = [
        ("app_token", ""),
        ("bot_token", "xapp-test"),
        ("api_base", "example.com"),
        ("proxy", "ftp://example.com"),
    ];
    settings(Slack::default(), &good, &wrong, "app_token");
}

#[test]
fn ids_are_told_from_names() {
    ids(
        Slack::default(),
        json!({}),
        &[
            (IdKind::User, &["U0000001"], &["Ursula", "D0000001"]),
            (IdKind::Group, &["C0000001"], &["#general"]),
            (IdKind::PrivateChat, &[], &["U0000001"]),
        ],
    );
}
