//! The names of groups and people.

use claw_protocol::Chat;
use claw_telegram::stand_in::{FORUM, Fault, GROUP, PERSON};

use crate::start;

#[tokio::test]
async fn names_outlast_an_upgrade_and_a_missing_right_is_named() {
    let (server, adapter, _inbox) = start().await;
    let group = Chat::group(GROUP.to_string());
    server.migrate(GROUP, FORUM);
    assert_eq!(adapter.chat_name(&group).await, Ok(Some("Tea Club".into())));
    for nobody in ["7", "-7"] {
        assert_eq!(adapter.member_name(&group, &nobody.into()).await, Ok(None));
    }
    server.fail_next("getChatMember", Fault::Refusal(400, "Bad Request: CHAT_ADMIN_REQUIRED"));
    let error = adapter.member_name(&group, &PERSON.to_string().into()).await.unwrap_err();
    assert!(error.to_string().contains("administrator"), "{error}");
}
