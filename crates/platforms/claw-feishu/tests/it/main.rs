//! The adapter against the stand-in.

mod bounds;
mod cards;
mod conformance;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod names;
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
    adapter::{AccountSettings, Adapter, IdKind, Link, Platform as _},
};
use claw_testkit::{Recorder, conformance::ids};
use serde_json::{Value, json};

const GROUP: &str = StandIn::GROUP;

/// A stand-in tenant, with a connected adapter for its app `lead`.
struct Fixture {
    tenant: StandIn,
    adapter: Arc<dyn Adapter>,
    inbox: Recorder,
}

fn account(tenant: &StandIn, app: &str, overrides: Value) -> AccountSettings {
    let mut keys = tenant.settings(app);
    keys.as_object_mut().unwrap().extend(overrides.as_object().cloned().unwrap_or_default());
    AccountSettings::new(AccountId::new("feishu", app), keys)
}

async fn run(feishu: &Feishu, account: AccountSettings) -> (Arc<dyn Adapter>, Recorder) {
    let adapter = feishu.open(&account).await.unwrap();
    let inbox = Recorder::run(adapter.clone());
    inbox.link(|link| *link == Link::Up).await;
    (adapter, inbox)
}

async fn wait_for_event(inbox: &Recorder, id: &str) -> Event {
    inbox.event(|event| event.message_id().as_str() == id).await
}

impl Fixture {
    async fn new(overrides: Value) -> Self {
        let tenant = StandIn::start(&["lead"]).await;
        let (adapter, inbox) = run(&Feishu::default(), account(&tenant, "lead", overrides)).await;
        Self { tenant, adapter, inbox }
    }

    /// Delivers a message, and waits for its event.
    async fn receive(&self, say: Say) -> Event {
        wait_for_event(&self.inbox, &self.tenant.say(say)).await
    }
}

#[test]
fn ids_are_told_from_names() {
    ids(
        Feishu::default(),
        json!({ "sender_id": "open_id" }),
        &[
            (IdKind::User, &["ou_test_pm"], &["on_test_pm"]),
            (IdKind::Group, &["oc_test"], &[]),
            (IdKind::PrivateChat, &[], &["ou_test_pm"]),
        ],
    );
    ids(
        Feishu::default(),
        json!({ "sender_id": "union_id" }),
        &[(IdKind::User, &["on_test_pm"], &["ou_test_pm"])],
    );
    ids(
        Feishu::default(),
        json!({ "sender_id": "user_id" }),
        &[(IdKind::User, &["test01"], &["ou_test_pm"])],
    );
}
