//! The entry point, and an account's keys.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{
    Secret, UserId,
    adapter::{AccountSettings, Adapter, Platform, SettingsError},
};
use claw_transport::{http::Http, ws};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::account::Account;

/// The `wecom` channel.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WeCom;

/// One WeCom AI bot, in API mode with a long connection.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WeComSettings")]
pub(crate) struct Settings {
    /// The bot's id, from its page in the admin console.
    pub bot_id: UserId,
    /// The secret of its long connection.
    pub secret: Secret,
    /// Its name as people see it, without the `@`. WeCom reports a mention only as this text.
    pub bot_name: String,
    /// The `ws://` or `wss://` URL to dial, for a private deployment.
    #[serde(default = "public_url")]
    pub url: String,
    /// An HTTP or SOCKS5 proxy for the connection and for downloads.
    proxy: Option<Secret>,
    /// Whether answers are shown while they are written.
    #[serde(default)]
    pub stream: bool,
}

#[async_trait]
impl Platform for WeCom {
    fn name(&self) -> &'static str {
        "wecom"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let mut earlier: Vec<(&str, Settings)> = Vec::new();
        for account in accounts {
            let (this, _) = read(account)?;
            if let Some((name, _)) = earlier.iter().find(|(_, other)| other.bot_id == this.bot_id) {
                let problem = format!(
                    "the account `{name}` has the same bot_id, and WeCom allows a bot one connection"
                );
                return Err(account.error("bot_id", problem));
            }
            earlier.push((account.id().name(), this));
        }
        Ok(())
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let (settings, http) = read(account)?;
        Ok(Arc::new(Account::new(account.id().clone(), settings, http)))
    }
}

fn read(account: &AccountSettings) -> Result<(Settings, Http), SettingsError> {
    let settings: Settings = account.parse()?;
    for (key, value) in [
        ("bot_id", settings.bot_id.as_str()),
        ("secret", settings.secret.expose()),
        ("bot_name", &settings.bot_name),
    ] {
        if value.is_empty() || value.trim() != value {
            return Err(account.error(key, format!("{key} is empty, or has a space at one end")));
        }
    }
    if settings.bot_name.starts_with('@') {
        return Err(account.error("bot_name", "write bot_name without the @"));
    }
    ws::parse_url(&settings.url).map_err(|error| account.error("url", error))?;
    let http = Http::with_proxy(settings.proxy.as_ref().map(Secret::expose))
        .map_err(|error| account.error("proxy", error))?;
    Ok((settings, http))
}

fn public_url() -> String {
    "wss://openws.work.weixin.qq.com".into()
}
