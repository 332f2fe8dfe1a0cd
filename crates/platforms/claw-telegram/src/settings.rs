//! An account's settings, and their validation.

use claw_adapter::settings::{base_url, http};
use claw_protocol::{
    Secret,
    adapter::{AccountSettings, SettingsError},
};
use claw_transport::http::{Http, Url};
use schemars::JsonSchema;
use serde::Deserialize;

const DEFAULT_API_BASE: &str = "https://api.telegram.org";

/// One Telegram bot.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "TelegramSettings")]
pub(crate) struct Settings {
    /// The token that BotFather gave.
    token: Secret,
    /// Where the Bot API is. The default is `https://api.telegram.org`.
    api_base: Option<String>,
    /// An HTTP or SOCKS5 proxy for all calls.
    proxy: Option<Secret>,
    /// Whether an answer is shown while it is written, by editing one message.
    #[serde(default)]
    stream: bool,
}

/// The settings of one bot after validation, with the defaults filled in.
pub(crate) struct Bot {
    /// The part of the token that names the bot, which is no secret.
    pub id: u64,
    pub token: Secret,
    pub api_base: Url,
    pub http: Http,
    pub streams: bool,
}

impl Bot {
    pub(crate) fn new(account: &AccountSettings) -> Result<Self, SettingsError> {
        let Settings { token, api_base, proxy, stream } = account.parse()?;
        let id = bot_id(token.expose()).ok_or_else(|| {
            account
                .error("token", "the token must be digits, a colon and a key, as BotFather gave it")
        })?;
        let api_base =
            base_url(account, "api_base", api_base.as_deref().unwrap_or(DEFAULT_API_BASE))?;
        let http = http(account, proxy.as_ref())?;
        Ok(Self { id, token, api_base, http, streams: stream })
    }
}

/// Returns the id in a token of the form `ID:KEY`, or `None` if the token is malformed.
fn bot_id(token: &str) -> Option<u64> {
    let (id, key) = token.split_once(':')?;
    let is_url_safe = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    id.parse().ok().filter(|_| is_url_safe && !key.is_empty())
}
