//! The adapter against the stand-in.

mod bounds;
mod conformance;
mod connection;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod receiving;
mod sending;

use std::sync::Arc;

use claw_protocol::{
    Chat, Draft, Segment,
    adapter::{Adapter, IdKind, Link},
};
use claw_testkit::{
    Recorder,
    conformance::{ids, settings},
};
use claw_wecom::{WeCom, stand_in::StandIn};
use serde_json::{Value, json};

const BOT: &str = "test-bot";
const USER: &str = "test-user";

/// An adapter that is connected to a stand-in, with a private chat to use.
struct Fixture {
    server: StandIn,
    settings: Value,
    adapter: Arc<dyn Adapter>,
    inbox: Recorder,
    chat: Chat,
}

impl Fixture {
    async fn start() -> Self {
        let server = StandIn::start().await.unwrap();
        let mut settings = server.add_bot(BOT, "test-key", "Claw");
        settings["stream"] = true.into();
        let adapter = open(settings.clone()).await;
        let inbox = Recorder::run(Arc::clone(&adapter));
        inbox.link(|link| *link == Link::Up).await;
        Self { server, settings, adapter, inbox, chat: Chat::private(USER) }
    }

    /// Returns a draft that answers a new message.
    async fn answer(&self, text: &str) -> Draft {
        let id = self.server.say(BOT, &self.chat, USER, "hello").await;
        self.inbox.event(|event| event.message_id().as_str() == id).await;
        let mut draft = Draft::new(vec![Segment::text(text)]);
        draft.origin = Some(id.into());
        draft
    }

    /// Returns each post's text, and whether it is a reply.
    fn posts(&self) -> Vec<(String, bool)> {
        self.server.posts().into_iter().map(|post| (post.text, post.is_reply)).collect()
    }
}

async fn open(keys: Value) -> Arc<dyn Adapter> {
    claw_testkit::conformance::open(WeCom::default(), keys).await
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let good = json!({ "bot_id": BOT, "secret": "test-key", "bot_name": "Claw" });
    let wrong = [("secret", ""), ("bot_name", "@Claw"), ("url", "example.com"), ("proxy", "x")];
    settings(WeCom::default(), &good, &wrong, "bot_id");
}

#[test]
fn ids_are_told_from_names() {
    ids(
        WeCom::default(),
        json!({}),
        &[(IdKind::User, &["mei.lin"], &["@mei"]), (IdKind::Group, &["wrTest"], &["运维群"])],
    );
}
