//! The names of groups and people.

use claw_protocol::Chat;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_person_goes_by_their_name_in_the_group_and_else_by_their_nickname() {
    let (bot, qq) = connected().await;
    let group = Chat::group(GROUP.to_string());
    for (answer, expected) in [
        (Ok(json!({ "nickname": "Mei", "card": "Mei (ops)" })), "Mei (ops)"),
        (Err(1200), "user200002"),
    ] {
        qq.answer("get_group_member_info", answer);
        let name = bot.adapter.member_name(&group, &BOB.to_string().into()).await;
        assert_eq!(name, Ok(Some(expected.into())));
    }
    qq.answer("get_group_info", Err(1404));
    assert_eq!(bot.adapter.chat_name(&group).await, Ok(None));
    qq.answer("get_group_info", Err(1200));
    assert!(bot.adapter.chat_name(&group).await.is_err());
}
