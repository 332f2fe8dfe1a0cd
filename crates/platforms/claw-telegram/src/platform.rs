//! The [`Platform`] that checks the settings and opens accounts.

use std::sync::Arc;

use async_trait::async_trait;
use claw_adapter::settings::check_distinct;
use claw_protocol::adapter::{
    AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account,
    api::Api,
    chats::Chats,
    reaction::ButtonMessages,
    settings::{Bot, Settings},
};

/// The `telegram` channel.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Telegram;

#[async_trait]
impl Platform for Telegram {
    fn name(&self) -> &'static str {
        "telegram"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn setup(&self) -> Setup {
        Setup::new("Telegram")
.with_guide("docs/platforms/telegram.md")
.step("Send `/newbot` to BotFather, and copy the token.")
.later_step("For groups, make the bot an administrator, or turn privacy mode off with `/setprivacy` before you add it.")
.secret(
            "token",
            "TELEGRAM_TOKEN",
            "the token from BotFather",
        )
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_pairing(true).with_max_chars(4000)
    }

    fn id_form(&self, _: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        Some(match kind {
            IdKind::Group => IdForm::new(
                "a group's id is a negative number, such as -1000000300001",
                is_negative,
            ),
            // An anonymous administrator writes under the group's id.
            IdKind::User => IdForm::new("a user id is a number, not an @name", |id| {
                IdForm::is_number(id) || is_negative(id)
            }),
            _ => IdForm::new(
                "a private chat has its person's id, which is a number",
                IdForm::is_number,
            ),
        })
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let consequence = "Telegram allows a bot only one poller";
        check_distinct(accounts, "token", consequence, |account| Ok(Bot::new(account)?.id))
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let bot = Bot::new(account)?;
        Ok(Arc::new(Account {
            id: account.id().clone(),
            streams: bot.streams,
            chats: Chats::default(),
            button_messages: ButtonMessages::default(),
            api: Api::new(bot),
        }))
    }
}

fn is_negative(id: &str) -> bool {
    id.strip_prefix('-').is_some_and(IdForm::is_number)
}
