//! The entry point, through which the gateway checks and opens accounts, and logs in.

use std::sync::Arc;

use async_trait::async_trait;
use claw_adapter::settings::{base_url, check_distinct, http};
use claw_protocol::{
    Secret,
    adapter::{
        AccountSettings, Adapter, Conventions, IdForm, IdKind, Login, Platform, SettingsError,
        Setup,
    },
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::{account::Account, api::Api, limits::MAX_CHARS, login::QrLogin};

const API_BASE: &str = "https://ilinkai.weixin.qq.com";
const MEDIA_BASE: &str = "https://novac2c.cdn.weixin.qq.com/c2c";
const CLIENT_VERSION: &str = "2.4.9";

/// The `weixin` channel. It checks the settings of WeChat bots and opens an adapter for each.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Weixin;

/// One bot that a personal WeChat account has bound.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WeixinSettings")]
struct Settings {
    /// The token that scanning the QR code gave. `claw login weixin` and the console get it.
    token: Option<Secret>,
    /// Where the API is, as the login gave it. The default is `https://ilinkai.weixin.qq.com`.
    api_base: Option<String>,
    /// Where pictures and files are. The default is `https://novac2c.cdn.weixin.qq.com/c2c`.
    media_base: Option<String>,
    /// The version of Tencent's client whose protocol is spoken. The default is `2.4.9`.
    client_version: Option<String>,
    /// An HTTP or SOCKS5 proxy for all calls.
    proxy: Option<Secret>,
}

#[async_trait]
impl Platform for Weixin {
    fn name(&self) -> &'static str {
        "weixin"
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }

    fn setup(&self) -> Setup {
        Setup::new("WeChat, for one person")
            .with_guide("docs/platforms/weixin.md")
            .with_login()
            .step("Tencent publishes this API for another client. We could not confirm that its terms allow claw, so read those that your phone shows.")
            .step("Scan the QR code with WeChat, and confirm on your phone.")
            .later_step("Write to the new bot in WeChat. It can speak only after you have.")
            .secret("token", "WEIXIN_TOKEN", "the token from the login")
            .text("api_base", "WEIXIN_API_BASE", "the address from the login")
    }

    fn login(&self, account: &AccountSettings) -> Result<Box<dyn Login>, SettingsError> {
        Ok(Box::new(QrLogin::new(Api { token: None, ..read_api(account)? })))
    }

    fn translations(&self, language: &str) -> Option<&'static str> {
        (language == "zh").then_some(include_str!("../locales/zh.json"))
    }

    fn conventions(&self) -> Conventions {
        Conventions::default().with_pairing(true).with_max_chars(MAX_CHARS)
    }

    fn id_form(&self, _: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        Some(match kind {
            IdKind::Group => IdForm::new("a bot cannot be in a group", |_| false),
            _ => IdForm::new(
                "a person goes by the id that /whoami shows, which ends in @im.wechat",
                |id| id.contains('@') && !id.starts_with('@'),
            ),
        })
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        check_distinct(accounts, "token", "each would take the other's messages", |account| {
            Ok(logged_in(account)?.token)
        })
    }

    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        Ok(Arc::new(Account::new(account.id().clone(), logged_in(account)?)))
    }
}

fn logged_in(account: &AccountSettings) -> Result<Api, SettingsError> {
    let api = read_api(account)?;
    let is_token =
        |token: &str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    match api.token.as_ref().map(Secret::expose).is_some_and(is_token) {
        true => Ok(api),
        false => Err(account.error(
            "token",
            "the token is missing or has a stray character in it; run `claw login weixin`",
        )),
    }
}

fn read_api(account: &AccountSettings) -> Result<Api, SettingsError> {
    let settings: Settings = account.parse()?;
    let version = settings.client_version.unwrap_or_else(|| CLIENT_VERSION.into());
    let numbers: Result<Vec<u8>, _> = version.split('.').map(str::parse).collect();
    let Ok(&[major, minor, patch]) = numbers.as_deref() else {
        return Err(
            account.error("client_version", "client_version must be three numbers, such as 2.4.9")
        );
    };
    Ok(Api {
        http: http(account, settings.proxy.as_ref())?,
        base: base_url(account, "api_base", settings.api_base.as_deref().unwrap_or(API_BASE))?,
        media_base: base_url(
            account,
            "media_base",
            settings.media_base.as_deref().unwrap_or(MEDIA_BASE),
        )?,
        version_number: u32::from_be_bytes([0, major, minor, patch]),
        version,
        token: settings.token,
    })
}
