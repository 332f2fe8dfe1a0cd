//! The entry point, through which the gateway checks and opens accounts.

use std::sync::Arc;

use async_trait::async_trait;
use claw_adapter::settings::check_distinct;
use claw_protocol::adapter::{
    AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account, api::Api, channels::Channels, limits::MAX_CHARS, settings::Settings,
};

/// The `discord` channel. It checks the settings of Discord accounts and opens an adapter for each.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Discord;

#[async_trait]
impl Platform for Discord {
    fn name(&self) -> &'static str {
        "discord"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn setup(&self) -> Setup {
        Setup::new("Discord")
.with_guide("docs/platforms/discord.md")
.step("In the Developer Portal, create an application. On its Bot page, copy the token and switch on Message Content Intent.")
.later_step("Invite the bot with the scope `bot` and these permissions: View Channel, Send Messages, Send Messages in Threads, Read Message History, Add Reactions, Attach Files, Embed Links and Send Voice Messages.")
.secret(
            "token",
            "DISCORD_TOKEN",
            "the bot's token",
        )
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_pairing(true).with_max_chars(MAX_CHARS)
    }

    fn id_form(&self, _: &AccountSettings, _: IdKind) -> Option<IdForm> {
        let description = "an id is a number of 17 to 20 digits, from Copy ID in Developer Mode";
        Some(IdForm::new(description, |id| IdForm::is_number(id) && (17..=20).contains(&id.len())))
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let consequence = "both would answer each message";
        check_distinct(accounts, "token", consequence, |account| {
            Ok(Settings::read(account)?.0.token)
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let (settings, http) = Settings::read(account)?;
        Ok(Arc::new(Account {
            id: account.id().clone(),
            api: Api::new(http, &settings),
            settings,
            channels: Channels::new(),
            bot: Default::default(),
        }))
    }
}
