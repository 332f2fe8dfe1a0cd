//! An account's keys, and the rules that they must meet.

use claw_adapter::settings::{base_url, http};
use claw_protocol::{
    Secret,
    adapter::{AccountSettings, SettingsError},
};
use claw_transport::http::{Http, Url};
use schemars::JsonSchema;
use serde::Deserialize;

/// One Slack app in Socket Mode, installed in one workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SlackSettings")]
pub(crate) struct Settings {
    /// The app-level token (`xapp-...`), with the scope `connections:write`.
    app_token: Secret,
    /// The Bot User OAuth Token (`xoxb-...`).
    bot_token: Secret,
    /// Whether an answer is shown while it is written, by editing one message.
    #[serde(default)]
    stream: bool,
    /// Where the Web API is. The default is `https://slack.com/api`.
    api_base: Option<String>,
    /// An HTTP or SOCKS5 proxy for the socket and for all calls.
    proxy: Option<Secret>,
}

/// An account's settings after they have been checked, with the HTTP client that they describe.
pub(crate) struct App {
    pub app_token: Secret,
    pub bot_token: Secret,
    pub stream: bool,
    pub api_base: Url,
    pub http: Http,
}

impl App {
    pub(crate) fn new(account: &AccountSettings) -> Result<Self, SettingsError> {
        let Settings { app_token, bot_token, stream, api_base, proxy } = account.parse()?;
        for (key, token, wrong_prefix, page) in [
            ("app_token", app_token.expose(), "xoxb-", "Basic Information"),
            ("bot_token", bot_token.expose(), "xapp-", "OAuth & Permissions"),
        ] {
            let problem = if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic())
            {
                "is empty or has a stray character in it"
            } else if token.starts_with(wrong_prefix) {
                "holds the other kind of token"
            } else {
                continue;
            };
            return Err(
                account.error(key, format!("{key} {problem}; copy it from the app's page {page}"))
            );
        }
        let api_base = api_base.as_deref().unwrap_or("https://slack.com/api");
        let api_base = base_url(account, "api_base", api_base)?;
        let http = http(account, proxy.as_ref())?;
        Ok(Self { app_token, bot_token, stream, api_base, http })
    }
}
