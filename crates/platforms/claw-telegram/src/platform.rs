//! The entry point.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use claw_protocol::adapter::{AccountSettings, Adapter, Conventions, Platform, SettingsError};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account,
    api::Api,
    chats::Chats,
    reaction::Questions,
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

    fn conventions(&self) -> Conventions {
        let mut conventions = Conventions::default();
        conventions.pairing = true;
        conventions
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let mut earlier = HashMap::new();
        for account in accounts {
            if let Some(other) = earlier.insert(Bot::new(account)?.id, account.id().name()) {
                let why = format!(
                    "the account `{other}` is the same bot, and Telegram allows a bot only one poller"
                );
                return Err(account.error("token", why));
            }
        }
        Ok(())
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let bot = Bot::new(account)?;
        Ok(Arc::new(Account {
            id: account.id().clone(),
            streams: bot.streams,
            chats: Chats::default(),
            questions: Questions::default(),
            api: Api::new(bot),
        }))
    }
}
