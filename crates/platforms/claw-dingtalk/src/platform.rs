//! The entry point.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::adapter::{AccountSettings, Adapter, Platform, SettingsError};
use schemars::{JsonSchema as _, Schema, SchemaGenerator};

use crate::{
    account::Account,
    api::Api,
    settings::{App, Settings},
    webhook::Webhooks,
};

/// The `dingtalk` channel.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct DingTalk;

#[async_trait]
impl Platform for DingTalk {
    fn name(&self) -> &'static str {
        "dingtalk"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let mut earlier = std::collections::HashMap::new();
        for account in accounts {
            if let Some(other) = earlier.insert(App::new(account)?.client_id, account.id().name()) {
                let why = format!(
                    "the account `{other}` has the same client_id, and each would get a random share of the messages"
                );
                return Err(account.error("client_id", why));
            }
        }
        Ok(())
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let app = App::new(account)?;
        Ok(Arc::new(Account {
            id: account.id().clone(),
            bot: app.client_id.as_str().into(),
            webhooks: Webhooks::new(&app),
            api: Api::new(app),
        }))
    }
}
