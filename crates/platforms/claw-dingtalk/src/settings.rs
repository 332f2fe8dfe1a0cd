//! An account's keys, and the rules that they must meet.

use claw_adapter::settings::{base_url, http};
use claw_protocol::{
    Secret,
    adapter::{AccountSettings, SettingsError},
};
use claw_transport::http::{Http, Url};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) const API: &str = "https://api.dingtalk.com";
pub(crate) const OAPI: &str = "https://oapi.dingtalk.com";

/// One DingTalk app with a robot in Stream mode.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "DingTalkSettings")]
pub(crate) struct Settings {
    /// The app's Client ID, also called AppKey.
    client_id: String,
    /// The app's Client Secret, also called AppSecret.
    client_secret: Secret,
    /// The robot's code, where it is not the Client ID.
    robot_code: Option<String>,
    /// Where the API is. The default is `https://api.dingtalk.com`.
    api_base: Option<String>,
    /// Where the older API is, which takes uploads. The default is `https://oapi.dingtalk.com`.
    oapi_base: Option<String>,
    /// An HTTP or SOCKS5 proxy for the stream and for all calls.
    proxy: Option<Secret>,
}

/// An account's settings after they have been checked, with the HTTP client that they describe.
pub(crate) struct App {
    pub client_id: String,
    pub secret: Secret,
    pub robot_code: String,
    pub api_base: Url,
    pub oapi_base: Url,
    pub http: Http,
}

impl App {
    pub(crate) fn new(account: &AccountSettings) -> Result<Self, SettingsError> {
        let settings: Settings = account.parse()?;
        let robot_code = settings.robot_code.unwrap_or_else(|| settings.client_id.clone());
        for (key, value) in [
            ("client_id", settings.client_id.as_str()),
            ("client_secret", settings.client_secret.expose()),
            ("robot_code", &robot_code),
        ] {
            if value.is_empty() || value.contains(char::is_whitespace) {
                let why = format!(
                    "{key} is empty or has a space in it; copy it from the developer console"
                );
                return Err(account.error(key, why));
            }
        }
        Ok(Self {
            client_id: settings.client_id,
            secret: settings.client_secret,
            robot_code,
            api_base: base_url(account, "api_base", settings.api_base.as_deref().unwrap_or(API))?,
            oapi_base: base_url(
                account,
                "oapi_base",
                settings.oapi_base.as_deref().unwrap_or(OAPI),
            )?,
            http: http(account, settings.proxy.as_ref())?,
        })
    }
}
