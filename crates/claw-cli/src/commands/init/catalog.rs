//! The providers, platforms and personas that `claw init` offers.

pub(super) const LANGUAGES: [&str; 2] = ["en", "zh"];

#[derive(Clone, Copy)]
pub(super) struct Provider {
    pub(super) name: &'static str,
    pub(super) hint: &'static str,
    pub(super) model: &'static str,
    /// The variables that may hold its key. A provider without any runs on the user's own machine.
    pub(super) key_variables: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub(super) struct Platform {
    pub(super) name: &'static str,
    pub(super) hint: &'static str,
    /// Each setting that it needs: its key, its variable, and where to find its value.
    pub(super) keys: &'static [(&'static str, &'static str, &'static str)],
}

#[derive(Clone, Copy)]
pub(super) struct Persona {
    pub(super) name: &'static str,
    pub(super) hint: &'static str,
    pub(super) english: &'static str,
    pub(super) chinese: &'static str,
}

pub(super) const STARTER: &str = "starter";
pub(super) const NO_PLATFORM: &str = "none";

pub(super) const PERSONAS: [Persona; 3] = [
    Persona {
        name: "assistant",
        hint: "brief and helpful",
        english: include_str!("personas/assistant.en.md"),
        chinese: include_str!("personas/assistant.zh.md"),
    },
    Persona {
        name: "friend",
        hint: "a relaxed member of a group chat",
        english: include_str!("personas/friend.en.md"),
        chinese: include_str!("personas/friend.zh.md"),
    },
    Persona {
        name: "engineer",
        hint: "a careful colleague on a software team",
        english: include_str!("personas/engineer.en.md"),
        chinese: include_str!("personas/engineer.zh.md"),
    },
];

#[rustfmt::skip]
const PLATFORMS: [Platform; 8] = [
    Platform { name: NO_PLATFORM, hint: "only the console and `claw chat`", keys: &[] },
    Platform { name: "onebot", hint: "QQ, through NapCat or the like", keys: &[
        ("access_token", "ONEBOT_TOKEN", "a token of your choice, to be set in NapCat too"),
    ] },
    Platform { name: "feishu", hint: "飞书", keys: &[
        ("app_id", "FEISHU_APP_ID", "the App ID"),
        ("app_secret", "FEISHU_APP_SECRET", "the App Secret"),
    ] },
    Platform { name: "dingtalk", hint: "钉钉", keys: &[
        ("client_id", "DINGTALK_CLIENT_ID", "the Client ID"),
        ("client_secret", "DINGTALK_SECRET", "the Client Secret"),
    ] },
    Platform { name: "wecom", hint: "企业微信", keys: &[
        ("bot_id", "WECOM_BOT_ID", "the Bot ID"),
        ("secret", "WECOM_SECRET", "the bot's Secret"),
        ("bot_name", "WECOM_BOT_NAME", "the bot's name, as groups see it"),
    ] },
    Platform { name: "telegram", hint: "", keys: &[("token", "TELEGRAM_TOKEN", "the token from BotFather")] },
    Platform { name: "slack", hint: "", keys: &[
        ("app_token", "SLACK_APP_TOKEN", "the app-level token, xapp-…"),
        ("bot_token", "SLACK_BOT_TOKEN", "the bot token, xoxb-…"),
    ] },
    Platform { name: "discord", hint: "", keys: &[("token", "DISCORD_TOKEN", "the bot's token")] },
];

/// Returns the providers that this build can use, the hosted ones first.
pub(super) fn providers() -> impl Iterator<Item = Provider> {
    let hosted = claw_llm::suggestions().map(|suggestion| Provider {
        name: suggestion.provider,
        hint: "",
        model: suggestion.model,
        key_variables: suggestion.key_variables,
    });
    let keyless = |name, hint, model| Provider { name, hint, model, key_variables: &[] };
    let servers = [
        keyless("ollama", "on your own machine, without a key", "qwen3"),
        // Its server answers with the model that it was started with, whatever the name.
        keyless("llamacpp", "llama.cpp's server, without a key", "default"),
    ];
    let starter = keyless(STARTER, "built in; a weak stand-in without tools", STARTER);
    hosted.chain(servers).chain(cfg!(feature = "local").then_some(starter))
}

/// Returns the platforms in this build.
pub(super) fn platforms() -> impl Iterator<Item = Platform> {
    let built = crate::platforms();
    let is_built = move |name| built.iter().any(|platform| platform.name() == name);
    PLATFORMS
        .into_iter()
        .filter(move |platform| platform.name == NO_PLATFORM || is_built(platform.name))
}

impl Platform {
    pub(super) fn guide(&self) -> Option<String> {
        (self.name != NO_PLATFORM).then(|| format!("docs/platforms/{}.md", self.name))
    }
}
