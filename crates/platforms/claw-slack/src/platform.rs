//! The entry point.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use claw_protocol::adapter::{AccountSettings, Adapter, Platform, SettingsError};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account,
    api::Api,
    settings::{App, Settings},
};

/// The `slack` channel.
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

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let mut earlier = Vec::new();
        for account in accounts {
            let token = App::new(account)?.app_token;
            if let Some((_, other)) = earlier.iter().find(|(known, _)| *known == token) {
                let why = format!(
                    "the account `{other}` has the same app_token, and each would get a random share of the messages"
                );
                return Err(account.error("app_token", why));
            }
            earlier.push((token, account.id().name()));
        }
        Ok(())
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let api = Api::new(App::new(account)?);
        Ok(Arc::new(Account { id: account.id().clone(), api, me: OnceLock::new() }))
    }
}
