//! An agent's `world` section.

use std::sync::Arc;

use claw_protocol::Address;
use claw_world::{Window, WorldSettings};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    built_in,
    ids::{self, AccountForms, Names},
    report::{KeyPath, Report},
    scalar::did_you_mean,
};

/// The inherited key that the agent's world reads.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "the field is here for its schema")]
pub(super) struct WorldKeys {
    /// The agent's life between messages.
    #[serde(default)]
    world: WorldSettings,
}

/// Reads one agent's section, whose keys were set under `world` in `layers`.
pub(super) fn resolve(
    section: &Value,
    layers: &[&KeyPath],
    accounts: &[Arc<AccountForms>],
    report: &mut Report,
) -> WorldSettings {
    let sections: Vec<_> = layers.iter().map(|layer| layer.key("world")).collect();
    let layers: Vec<_> = sections.iter().collect();
    let windows_at = report.origin(&layers, Some("windows"));
    let speak_to_at = report.origin(&layers, Some("speak_to"));

    let before = report.problems.len();
    check_items(&section["windows"], &windows_at, report, |_: Window| Ok(()));
    check_items(&section["speak_to"], &speak_to_at, report, |to| check_account(&to, accounts));
    if report.problems.len() > before {
        return WorldSettings::default();
    }
    let settings: WorldSettings = report.typed(&layers, section).unwrap_or_default();
    if settings.enabled && settings.windows.is_empty() {
        report.add(&windows_at, "an enabled world needs a window, such as 14:00-18:00");
    }
    for (index, to) in settings.speak_to.iter().enumerate() {
        // `accounts` lacks the terminal and the console, so the id of their one chat is not checked.
        let own: Vec<_> =
            accounts.iter().filter(|account| *account.id() == to.account).cloned().collect();
        let at = speak_to_at.index(index);
        ids::warn_unless_it_can_match(&at, Names::Chats, &to.to_string(), &own, report);
    }
    settings
}

/// Checks a list item by item, so that each wrong one is named with its own line.
fn check_items<T: DeserializeOwned>(
    list: &Value,
    at: &KeyPath,
    report: &mut Report,
    check: impl Fn(T) -> Result<(), String>,
) {
    for (index, item) in list.as_array().into_iter().flatten().enumerate() {
        if let Err(message) =
            T::deserialize(item).map_err(|error| error.to_string()).and_then(&check)
        {
            report.add(&at.index(index), message);
        }
    }
}

/// Checks that the config has the account of an address.
pub(super) fn check_account(
    Address { account, .. }: &Address,
    accounts: &[Arc<AccountForms>],
) -> Result<(), String> {
    if accounts.iter().any(|known| known.id() == account) || built_in::accounts().contains(account)
    {
        return Ok(());
    }
    let known: Vec<_> = accounts.iter().map(|known| known.id().to_string()).collect();
    let hint = did_you_mean(&account.to_string(), known.iter().map(String::as_str));
    Err(format!("there is no account `{account}`{hint}"))
}
