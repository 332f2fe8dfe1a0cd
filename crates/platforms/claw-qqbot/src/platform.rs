//! The entry point, through which the gateway checks and opens accounts.

use std::sync::Arc;

use async_trait::async_trait;
use claw_adapter::settings::{base_url, check_distinct, http};
use claw_protocol::{
    Secret, UserId,
    adapter::{
        AccountSettings, Adapter, Conventions, IdForm, IdKind, Platform, SettingsError, Setup,
    },
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::{account::Account, api::Api, limits::MAX_CHARS};

const API_BASE: &str = "https://api.bot.qq.com";

/// The `qqbot` channel. It checks the settings of official QQ bots and opens an adapter for each.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct QqBot;

/// One bot on QQ's open platform.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "QqBotSettings")]
struct Settings {
    /// The bot's AppID, from its page at q.qq.com.
    app_id: UserId,
    /// Its AppSecret, from the same page.
    app_secret: Secret,
    /// Where the API is. The default is `https://api.bot.qq.com`.
    api_base: Option<String>,
    /// Where access tokens come from, if not from `api_base`.
    token_base: Option<String>,
    /// An HTTP or SOCKS5 proxy for the socket and for all calls.
    proxy: Option<Secret>,
    /// Whether answers go as Markdown, and questions have buttons. The default is true.
    markdown: Option<bool>,
    /// Whether answers in direct chats are shown while they are written.
    #[serde(default)]
    stream: bool,
}

#[async_trait]
impl Platform for QqBot {
    fn name(&self) -> &'static str {
        "qqbot"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn setup(&self) -> Setup {
        Setup::new("QQ, as an official bot")
            .with_guide("docs/platforms/qqbot.md")
            .step("Create a bot at q.qq.com, and copy its AppID and AppSecret.")
            .step("If its page has a list of allowed IP addresses, add this machine's public one.")
            .later_step("Write to the bot in QQ, or add it to a group. The group's owner decides whether it sees messages that do not mention it, and whether it may speak first.")
            .text("app_id", "QQBOT_APP_ID", "the AppID")
            .secret("app_secret", "QQBOT_APP_SECRET", "the AppSecret")
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_max_chars(MAX_CHARS)
    }

    fn id_form(&self, _: &AccountSettings, _: IdKind) -> Option<IdForm> {
        let is_open_id =
            |id: &str| id.bytes().all(|byte| byte.is_ascii_graphic()) && !IdForm::is_number(id);
        Some(IdForm::new(
            "people and groups go by the openid that /whoami shows, not by a QQ number",
            is_open_id,
        ))
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        check_distinct(accounts, "app_id", "both would answer each message", |account| {
            Ok(open(account)?.bot)
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        Ok(Arc::new(open(account)?))
    }
}

pub(crate) fn open(account: &AccountSettings) -> Result<Account, SettingsError> {
    let settings: Settings = account.parse()?;
    if !IdForm::is_number(settings.app_id.as_str()) {
        return Err(account.error("app_id", "app_id must be the bot's AppID, which is a number"));
    }
    let secret = settings.app_secret.expose();
    if secret.is_empty() || secret.contains(char::is_whitespace) {
        return Err(account.error("app_secret", "app_secret is empty, or has a space in it"));
    }
    let uses_markdown = settings.markdown.unwrap_or(true);
    if settings.stream && !uses_markdown {
        return Err(
            account.error("stream", "QQ streams only Markdown, so stream needs `markdown: true`")
        );
    }
    let base = base_url(account, "api_base", settings.api_base.as_deref().unwrap_or(API_BASE))?;
    let token_base = match &settings.token_base {
        Some(url) => base_url(account, "token_base", url)?,
        None => base.clone(),
    };
    let api = Api {
        http: http(account, settings.proxy.as_ref())?,
        base,
        token_base,
        app_id: settings.app_id.clone(),
        app_secret: settings.app_secret,
        token: Default::default(),
    };
    Ok(Account {
        id: account.id().clone(),
        bot: settings.app_id,
        api,
        uses_markdown,
        streams: settings.stream,
        recent: Default::default(),
    })
}
