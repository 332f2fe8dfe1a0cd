//! The names of the platform, of groups and of people.

use claw_feishu::stand_in::{Say, StandIn};
use claw_protocol::Chat;
use serde_json::json;

use crate::{Fixture, GROUP};

#[tokio::test]
async fn the_platform_is_named_after_its_domain() {
    for (overrides, name) in [(json!({}), "Feishu"), (json!({ "domain": "lark" }), "Lark")] {
        assert_eq!(Fixture::new(overrides).await.adapter.capabilities().platform_name, Some(name));
    }
}

#[tokio::test]
async fn without_the_contacts_a_name_comes_from_the_group_or_the_scope_is_named() {
    let Fixture { tenant, adapter, .. } = Fixture::new(json!({})).await;
    tenant.withhold_scope("contact/");
    for who in ["bo", "mei"] {
        tenant.say(Say::new(who, GROUP, "hello"));
    }
    let group = Chat::group(GROUP);
    let mei = StandIn::union_id("mei").into();
    assert_eq!(adapter.member_name(&group, &mei).await, Ok(Some("mei".into())));
    assert_eq!(adapter.member_name(&group, &"ou_gone".into()).await, Ok(None));

    let private = Chat::private(StandIn::private_chat("lead", "mei"));
    let error = adapter.member_name(&private, &mei).await.unwrap_err().to_string();
    assert!(error.contains("contact:user.base:readonly"), "{error}");
    tenant.withhold_scope("im/v1/chats");
    for outcome in [adapter.chat_name(&group).await, adapter.member_name(&group, &mei).await] {
        assert!(outcome.unwrap_err().to_string().contains("im:chat:readonly"));
    }
}
