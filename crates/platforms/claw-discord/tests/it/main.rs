//! The adapter against its stand-in.

mod bounds;
mod cards;
mod changes;
mod conformance;
mod gateway;
mod kinds;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod media;
mod names;
mod sending;

use std::sync::Arc;

use claw_discord::{Discord, stand_in::StandIn};
use claw_protocol::adapter::{Adapter, IdKind, Link};
use claw_testkit::{Recorder, conformance::ids};
use serde_json::{Value, json};

const BOT: &str = "100000000000010001";

async fn open(keys: Value) -> Arc<dyn Adapter> {
    claw_testkit::conformance::open(Discord::default(), keys).await
}

async fn connected() -> (StandIn, Arc<dyn Adapter>, Recorder) {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let mut keys = server.settings(BOT);
    keys["stream"] = true.into();
    let adapter = open(keys).await;
    let inbox = Recorder::run(Arc::clone(&adapter));
    inbox.link(|link| *link == Link::Up).await;
    (server, adapter, inbox)
}

#[test]
fn ids_are_told_from_names() {
    ids(
        Discord::default(),
        json!({}),
        &[
            (IdKind::User, &["100000000000200001"], &["mei#1234", "1234"]),
            (IdKind::Group, &[], &["#general"]),
        ],
    );
}
