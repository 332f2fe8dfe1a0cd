//! The adapter against the stand-in.

mod conformance;
mod receiving;
mod sending;

use std::sync::Arc;

use claw_protocol::{
    Chat, Event,
    adapter::{Adapter, IdKind, Link},
};
use claw_qqbot::{QqBot, stand_in::StandIn};
use claw_testkit::{
    Recorder,
    conformance::{ids, open, settings},
};
use serde_json::{Value, json};

const USER: &str = "MEI0001";

/// An adapter that is connected to a stand-in.
struct Fixture {
    server: StandIn,
    adapter: Arc<dyn Adapter>,
    inbox: Recorder,
}

impl Fixture {
    async fn start() -> Self {
        Self::with("stream", true).await
    }

    async fn with(key: &str, value: bool) -> Self {
        let server = StandIn::start().await.unwrap();
        let mut keys = server.settings();
        keys[key] = value.into();
        let adapter = open(QqBot::default(), keys).await;
        let inbox = Recorder::run(Arc::clone(&adapter));
        inbox.link(|link| *link == Link::Up).await;
        Self { server, adapter, inbox }
    }

    async fn hear(&self, chat: &Chat, fields: Value) -> Event {
        self.heard(&self.server.say(chat, USER, fields)).await
    }

    async fn heard(&self, id: &str) -> Event {
        self.inbox.event(|event| event.message_id().as_str() == id).await
    }
}

fn group() -> Chat {
    Chat::group("GROUP0001")
}

fn direct() -> Chat {
    Chat::private(USER)
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let good = json!({ "app_id": "10001", "app_secret": "test-key" });
    let wrong = [
        ("app_id", "claw"),
        ("app_secret", "test key"),
        ("api_base", "example.com"),
        ("token_base", "x"),
        ("proxy", "x"),
    ];
    settings(QqBot::default(), &good, &wrong, "app_id");
    ids(QqBot::default(), json!({}), &[(IdKind::User, &[USER], &["200001", "梅"])]);
}
