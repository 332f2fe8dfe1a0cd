//! The adapter against the stand-in.

mod bounds;
mod conformance;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod receiving;
mod sending;
mod webhook;
mod wiki;

use std::sync::Arc;

use claw_feishu::{
    Feishu,
    stand_in::{Say, StandIn},
};
use claw_protocol::{
    AccountId, Event,
    adapter::{AccountSettings, Adapter, Link, Platform as _},
};
use claw_testkit::Recorder;
use serde_json::Value;

const GROUP: &str = StandIn::GROUP;

/// The app `lead`, connected.
struct Scene {
    tenant: StandIn,
    adapter: Arc<dyn Adapter>,
    inbox: Recorder,
}

fn account(tenant: &StandIn, app: &str, more: Value) -> AccountSettings {
    let mut keys = tenant.settings(app);
    keys.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    AccountSettings::new(AccountId::new("feishu", app), keys)
}

async fn run(feishu: &Feishu, account: AccountSettings) -> (Arc<dyn Adapter>, Recorder) {
    let adapter = feishu.open(&account).await.unwrap();
    let inbox = Recorder::run(adapter.clone());
    inbox.link(|link| *link == Link::Up).await;
    (adapter, inbox)
}

async fn heard(inbox: &Recorder, id: &str) -> Event {
    inbox.event(|event| event.message_id().as_str() == id).await
}

impl Scene {
    async fn new(more: Value) -> Self {
        let tenant = StandIn::start(&["lead"]).await;
        let (adapter, inbox) = run(&Feishu::default(), account(&tenant, "lead", more)).await;
        Self { tenant, adapter, inbox }
    }

    async fn hear(&self, say: Say) -> Event {
        heard(&self.inbox, &self.tenant.say(say)).await
    }
}
