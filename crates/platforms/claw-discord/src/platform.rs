//! The entry point.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::adapter::{AccountSettings, Adapter, Conventions, Platform, SettingsError};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{account::Account, api::Api, channels::Channels, settings::Settings};

/// The `discord` channel.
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

    fn conventions(&self) -> Conventions {
        let mut conventions = Conventions::default();
        conventions.pairing = true;
        conventions
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let mut earlier = Vec::new();
        for account in accounts {
            let token = Settings::read(account)?.0.token;
            if let Some((_, other)) = earlier.iter().find(|(other, _)| *other == token) {
                let why = format!(
                    "the account `{other}` has the same token, and both would answer each message"
                );
                return Err(account.error("token", why));
            }
            earlier.push((token, account.id().name()));
        }
        Ok(())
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
