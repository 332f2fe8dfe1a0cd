//! Asks the implementation for the names of groups and people.

use claw_protocol::{Chat, UserId};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    account::Account,
    connection::ActionError,
    wire::{Field, Target, qq_number},
};

/// The names in the description of a group or a person.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Names<'a> {
    group_name: Field<'a>,
    /// The name that a person has chosen in one group.
    card: Field<'a>,
    nickname: Field<'a>,
}

pub(crate) async fn of_chat(account: &Account, chat: &Chat) -> Result<Option<String>, ActionError> {
    match Target::of(chat).map_err(ActionError::Invalid)? {
        Target::Group(id) => ask(account, "get_group_info", json!({ "group_id": id })).await,
        Target::Private(_) => Ok(None),
    }
}

pub(crate) async fn of_member(
    account: &Account,
    chat: &Chat,
    user: &UserId,
) -> Result<Option<String>, ActionError> {
    let Some(user) = qq_number(user.as_str()) else { return Ok(None) };
    if let Target::Group(group) = Target::of(chat).map_err(ActionError::Invalid)? {
        let params = json!({ "group_id": group, "user_id": user });
        match ask(account, "get_group_member_info", params).await {
            // Someone who has left the group still has a nickname.
            Ok(None) | Err(ActionError::Refused { .. }) => {}
            outcome => return outcome,
        }
    }
    ask(account, "get_stranger_info", json!({ "user_id": user })).await
}

async fn ask(
    account: &Account,
    action: &str,
    params: Value,
) -> Result<Option<String>, ActionError> {
    let data = match account.calls.call(action, params).await {
        Err(error) if error.is_unsupported() => return Ok(None),
        outcome => outcome?,
    };
    let Names { group_name, card, nickname } = data.field().object().unwrap_or_default();
    Ok([card, nickname, group_name].into_iter().find_map(Field::non_empty).map(Into::into))
}
