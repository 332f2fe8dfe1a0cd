//! An account's keys, and the rules that they must meet.

use claw_adapter::settings::{base_url, http};
use claw_protocol::{
    Secret,
    adapter::{AccountSettings, SettingsError},
};
use claw_transport::http::Http;
use schemars::JsonSchema;
use serde::Deserialize;

/// One Discord bot.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "DiscordSettings")]
pub(crate) struct Settings {
    /// The bot's token, from the Bot page of the Developer Portal.
    pub token: Secret,
    /// Whether to ask for the Message Content intent, without which only mentions and private messages have text.
    /// The default is true.
    message_content: Option<bool>,
    /// Whether to show an answer while it is written, by editing one message.
    #[serde(default)]
    pub stream: bool,
    /// Where the API is. The default is `https://discord.com/api/v10`.
    api_base: Option<String>,
    /// An HTTP or SOCKS5 proxy for the Gateway and for all calls.
    proxy: Option<Secret>,
}

impl Settings {
    /// Parses and checks an account's settings, and builds the HTTP client that they describe.
    pub(crate) fn read(account: &AccountSettings) -> Result<(Self, Http), SettingsError> {
        let settings: Self = account.parse()?;
        let token = settings.token.expose();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let why = "the token is empty or has a space or a stray character in it; copy it from the Developer Portal, with no `Bot ` before it";
            return Err(account.error("token", why));
        }
        base_url(account, "api_base", settings.api_base())?;
        let http = http(account, settings.proxy.as_ref())?;
        Ok((settings, http))
    }

    pub(crate) fn api_base(&self) -> &str {
        self.api_base.as_deref().unwrap_or("https://discord.com/api/v10").trim_end_matches('/')
    }

    /// Returns the Gateway intents, which choose the events that Discord sends.
    pub(crate) fn intents(&self) -> u32 {
        const GUILDS: u32 = 1;
        const GUILD_MESSAGES: u32 = 1 << 9;
        const GUILD_MESSAGE_REACTIONS: u32 = 1 << 10;
        const DIRECT_MESSAGES: u32 = 1 << 12;
        const DIRECT_MESSAGE_REACTIONS: u32 = 1 << 13;
        const MESSAGE_CONTENT: u32 = 1 << 15;

        let intents = GUILDS
            | GUILD_MESSAGES
            | GUILD_MESSAGE_REACTIONS
            | DIRECT_MESSAGES
            | DIRECT_MESSAGE_REACTIONS;
        if self.message_content.unwrap_or(true) { intents | MESSAGE_CONTENT } else { intents }
    }
}
