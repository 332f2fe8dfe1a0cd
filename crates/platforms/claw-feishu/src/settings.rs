//! An account's settings, and their validation.

use std::net::{Ipv4Addr, SocketAddr};

use claw_adapter::settings::http;
use claw_protocol::{
    Secret,
    adapter::{AccountSettings, SettingsError},
};
use claw_transport::http::parse_url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{api::Api, text, webhook::Keys};

/// One self-built app of Feishu or Lark.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "FeishuSettings")]
pub(crate) struct Settings {
    /// The App ID, from "Credentials & Basic Info" in the developer console.
    app_id: String,
    /// The App Secret, from the same page.
    app_secret: Secret,
    /// Which service the app is on. The default is `feishu`.
    domain: Option<Domain>,
    /// Replaces the domain's URL, as for a private deployment. It does not include `/open-apis`.
    api_base: Option<String>,
    /// An HTTP or SOCKS5 proxy for calls and for the long connection.
    proxy: Option<Secret>,
    /// How events arrive. The default is `websocket`.
    mode: Option<Mode>,
    /// In webhook mode, the address to listen on. The default is `127.0.0.1:6710`.
    listen: Option<String>,
    /// In webhook mode, the path that Feishu posts to. The default is `/feishu/` and the account's name.
    path: Option<String>,
    /// The Verification Token. Webhook mode needs this or `encrypt_key`.
    verification_token: Option<Secret>,
    /// The Encrypt Key, with which webhooks are encrypted and signed.
    encrypt_key: Option<Secret>,
    /// Which id names a person. The default is `open_id`, which differs from app to app.
    sender_id: Option<IdKind>,
    /// Whether an answer is shown in a card while it is written.
    stream: Option<bool>,
    /// Whether agents may search and read the wiki and the documents that are shared with the app.
    wiki_enabled: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Domain {
    Feishu,
    Lark,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Mode {
    Websocket,
    Webhook,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[schemars(inline)]
pub(crate) enum IdKind {
    #[serde(rename = "open_id")]
    Open,
    #[serde(rename = "union_id")]
    Union,
    #[serde(rename = "user_id")]
    User,
}

/// Settings that have passed validation, with the defaults filled in.
pub(crate) struct ValidSettings {
    pub api: Api,
    pub webhook: Option<Endpoint>,
    pub id_kind: IdKind,
    pub stream: bool,
    pub wiki: bool,
    /// What people call the service: Feishu or Lark.
    pub platform_name: &'static str,
}

/// Where an account in webhook mode listens, and how it verifies requests.
pub(crate) struct Endpoint {
    pub address: SocketAddr,
    /// The path, without a trailing slash.
    pub path: String,
    pub keys: Keys,
}

impl IdKind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open_id",
            Self::Union => "union_id",
            Self::User => "user_id",
        }
    }

    /// Picks this kind from an event's set of ids. Bots and outsiders may have only an open id.
    pub(crate) fn pick(self, ids: &Value) -> Option<&str> {
        text(&ids[self.as_str()]).or_else(|| text(&ids["open_id"]))
    }
}

impl ValidSettings {
    pub(crate) fn new(account: &AccountSettings) -> Result<Self, SettingsError> {
        let settings: Settings = account.parse()?;
        if settings.app_id.trim().is_empty() {
            return Err(account.error("app_id", "app_id is empty"));
        }
        if settings.app_secret.expose().trim().is_empty() {
            return Err(account.error("app_secret", "app_secret is empty"));
        }
        let base = settings.api_base.as_deref().unwrap_or(match settings.domain {
            Some(Domain::Lark) => "https://open.larksuite.com",
            Some(Domain::Feishu) | None => "https://open.feishu.cn",
        });
        let base = parse_url(base).map_err(|error| account.error("api_base", error))?;
        let http = http(account, settings.proxy.as_ref())?;
        let has_lark_host = base.domain().is_some_and(|host| host.ends_with(".larksuite.com"));
        let is_lark = has_lark_host || matches!(settings.domain, Some(Domain::Lark));
        Ok(Self {
            platform_name: if is_lark { "Lark" } else { "Feishu" },
            webhook: settings.endpoint(account)?,
            api: Api::new(http, base, settings.app_id, settings.app_secret),
            id_kind: settings.sender_id.unwrap_or(IdKind::Open),
            stream: settings.stream.unwrap_or_default(),
            wiki: settings.wiki_enabled.unwrap_or_default(),
        })
    }
}

impl Settings {
    fn endpoint(&self, account: &AccountSettings) -> Result<Option<Endpoint>, SettingsError> {
        if self.mode != Some(Mode::Webhook) {
            // An account that names its mode may have inherited these from the channel.
            if self.mode.is_none() && (self.listen.is_some() || self.path.is_some()) {
                return Err(account.error("mode", "listen and path need `mode: webhook`"));
            }
            return Ok(None);
        }
        let non_empty =
            |secret: &Option<Secret>| secret.clone().filter(|secret| !secret.expose().is_empty());
        let keys =
            Keys { token: non_empty(&self.verification_token), key: non_empty(&self.encrypt_key) };
        if keys.token.is_none() && keys.key.is_none() {
            let message =
                "webhook mode needs verification_token or encrypt_key, or anyone could post events";
            return Err(account.error("mode", message));
        }
        let address = match &self.listen {
            Some(listen) => listen
                .parse()
                .map_err(|_| account.error("listen", "listen must be like 127.0.0.1:6710"))?,
            None => SocketAddr::from((Ipv4Addr::LOCALHOST, 6710)),
        };
        let path = self.path.clone().unwrap_or_else(|| format!("/feishu/{}", account.id().name()));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_.~".contains(c);
        if !path.starts_with('/') || !path.chars().all(is_plain) {
            let message = "path must start with / and hold only ASCII letters, digits and /-_.~";
            return Err(account.error("path", message));
        }
        Ok(Some(Endpoint { address, path: path.trim_end_matches('/').into(), keys }))
    }
}

/// Checks each account, and that no two of them share an app or a webhook path.
pub(crate) fn check_accounts(accounts: &[AccountSettings]) -> Result<(), SettingsError> {
    let mut earlier = Vec::<(&str, ValidSettings)>::new();
    for account in accounts {
        let current = ValidSettings::new(account)?;
        for (name, other) in &earlier {
            if current.api.app_id == other.api.app_id {
                let message = format!(
                    "`{name}` has the same app_id, and Feishu gives each event to only one of them"
                );
                return Err(account.error("app_id", message));
            }
            if let (Some(current), Some(other)) = (&current.webhook, &other.webhook)
                && (current.address, &current.path) == (other.address, &other.path)
            {
                return Err(account.error("path", format!("`{name}` listens on the same path")));
            }
        }
        earlier.push((account.id().name(), current));
    }
    Ok(())
}
