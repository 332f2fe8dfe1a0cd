//! The entry point, through which the gateway checks and opens accounts.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use claw_adapter::settings::check_distinct;
use claw_protocol::adapter::{
    AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account,
    api::Api,
    limits::MESSAGE_CHARS,
    settings::{App, Settings},
};

/// The `slack` channel. It checks the settings of Slack accounts and opens an adapter for each.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Slack;

#[async_trait]
impl Platform for Slack {
    fn name(&self) -> &'static str {
        "slack"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn setup(&self) -> Setup {
        Setup::new("Slack")
.with_guide("docs/platforms/slack.md")
.step("Create an app, and switch on Socket Mode and Interactivity.")
.step("Under Basic Information, create an app-level token with the scope `connections:write`.")
.step("Under OAuth & Permissions, add the bot scopes `chat:write`, `channels:history`, `groups:history`, `im:history`, `mpim:history`, `reactions:read`, `reactions:write`, `files:read`, `files:write` and `users:read`.")
.step("Under Event Subscriptions, add `message.channels`, `message.groups`, `message.im`, `message.mpim`, `reaction_added` and `reaction_removed`.")
.step("Under App Home, allow messages from the Messages tab. Then install the app, and copy its bot token.")
.later_step("Invite the bot to its channels.")

            .secret("app_token", "SLACK_APP_TOKEN", "the app-level token, xapp-…")
            .secret("bot_token", "SLACK_BOT_TOKEN", "the bot token, xoxb-…")
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_max_chars(MESSAGE_CHARS)
    }

    fn id_form(&self, _: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        Some(match kind {
            IdKind::User => IdForm::new("a member id looks like U0000001, and is no @name", |id| {
                is_id(id, "UWB")
            }),
            IdKind::Group => {
                IdForm::new("a channel id looks like C0000001, and is no #name", |id| {
                    is_id(id, "CG")
                })
            }
            _ => IdForm::new("a direct message's id looks like D0000001", |id| is_id(id, "D")),
        })
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let consequence = "each would get a random share of the messages";
        check_distinct(accounts, "app_token", consequence, |account| {
            Ok(App::new(account)?.app_token)
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let api = Api::new(App::new(account)?);
        Ok(Arc::new(Account { id: account.id().clone(), api, identity: OnceLock::new() }))
    }
}

/// Returns whether `id` looks like a Slack id. These are capitals and digits, and the first letter gives the kind of
/// thing.
fn is_id(id: &str, first_letters: &str) -> bool {
    id.starts_with(|letter| first_letters.contains(letter))
        && id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}
