//! The entry point, through which the gateway checks and opens accounts.

use std::sync::Arc;

use async_trait::async_trait;
use claw_adapter::settings::{check_distinct, http};
use claw_protocol::{
    Secret, UserId,
    adapter::{
        AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
    },
};
use claw_transport::{http::Http, ws};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::{account::Account, limits::TEXT_CHARS};

/// The `wecom` channel. It checks the settings of WeCom accounts and opens an adapter for each.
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

    fn setup(&self) -> Setup {
        Setup::new("WeCom")
            .with_guide("docs/platforms/wecom.md")
            .step("In WeCom, create an AI bot in API mode, and choose the long connection.")
            .step("Copy its Bot ID, its Secret and its name.")
            .later_step(
                "Make the bot visible to the people who will use it, and add it to their groups.",
            )
            .text("bot_id", "WECOM_BOT_ID", "the Bot ID")
            .secret("secret", "WECOM_SECRET", "the bot's Secret")
            .text("bot_name", "WECOM_BOT_NAME", "the bot's name, as groups see it")
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_max_chars(TEXT_CHARS)
    }

    fn id_form(&self, _: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        Some(match kind {
            IdKind::Group => IdForm::new("a group goes by its chatid, not its name", is_id),
            _ => IdForm::new("a person goes by their userid, not their name", is_id),
        })
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        let consequence = "WeCom allows a bot one connection";
        check_distinct(accounts, "bot_id", consequence, |account| {
            Ok(read_settings(account)?.0.bot_id)
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        let (settings, http) = read_settings(account)?;
        Ok(Arc::new(Account::new(account.id().clone(), settings, http)))
    }
}

/// Parses and checks an account's settings, and builds the HTTP client that they describe.
fn read_settings(account: &AccountSettings) -> Result<(Settings, Http), SettingsError> {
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
    let http = http(account, settings.proxy.as_ref())?;
    Ok((settings, http))
}

fn public_url() -> String {
    "wss://openws.work.weixin.qq.com".into()
}

fn is_id(id: &str) -> bool {
    !id.starts_with(['@', '#']) && id.bytes().all(|byte| byte.is_ascii_graphic())
}
