//! The providers that are known by name.

use crate::{Api, HistoryNeeds, LimitField};

/// The defaults of a well-known provider.
pub(crate) struct KnownProvider {
    pub name: &'static str,
    pub api: Api,
    /// A better API than `api`. It is used unless a setting shows that the config was written for `api`.
    pub preferred_api: Option<Api>,
    /// It is empty if each customer has a URL of their own.
    pub base_url: &'static str,
    /// The variable by which the provider's own SDK is pointed elsewhere.
    pub url_variable: Option<&'static str>,
    /// The path that is added to a URL that has none.
    pub default_path: &'static str,
    /// The variables in which the key is looked for, in order. An empty list means that no key is needed.
    pub key_variables: &'static [&'static str],
    /// The same company's service in another region, which has keys of its own.
    pub other_region: Option<&'static str>,
    pub limit_field: LimitField,
    pub history_needs: HistoryNeeds,
}

pub(crate) const KNOWN: &[KnownProvider] = &[
    KnownProvider {
        api: Api::Anthropic,
        url_variable: Some("ANTHROPIC_BASE_URL"),
        ..openai_compatible(
            "anthropic",
            "https://api.anthropic.com",
            &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        )
    },
    // https://learn.microsoft.com/en-us/azure/foundry/openai/api-version-lifecycle
    KnownProvider {
        url_variable: Some("AZURE_OPENAI_ENDPOINT"),
        default_path: "/openai/v1",
        ..openai_compatible("azure", "", &["AZURE_OPENAI_API_KEY"])
    },
    dashscope("dashscope", DASHSCOPE, "dashscope-intl"),
    dashscope("dashscope-intl", DASHSCOPE_INTL, "dashscope"),
    KnownProvider {
        history_needs: HistoryNeeds::Reasoning,
        ..openai_compatible("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"])
    },
    KnownProvider {
        history_needs: HistoryNeeds::ThoughtSignature,
        ..openai_compatible("gemini", GEMINI, &["GEMINI_API_KEY"])
    },
    openai_compatible("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
    openai_compatible("llamacpp", "http://localhost:8080/v1", &[]),
    minimax("minimax", "https://api.minimax.io/v1", "minimax-cn"),
    minimax("minimax-cn", "https://api.minimaxi.com/v1", "minimax"),
    openai_compatible("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"]),
    moonshot("moonshot", "https://api.moonshot.ai/v1", "moonshot-cn"),
    moonshot("moonshot-cn", "https://api.moonshot.cn/v1", "moonshot"),
    KnownProvider {
        preferred_api: Some(Api::Ollama),
        ..openai_compatible("ollama", "http://localhost:11434/v1", &[])
    },
    KnownProvider {
        preferred_api: Some(Api::Responses),
        url_variable: Some("OPENAI_BASE_URL"),
        limit_field: LimitField::MaxCompletionTokens,
        ..openai_compatible("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
    },
    openai_compatible("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    dashscope("qwen", DASHSCOPE, "qwen-intl"),
    dashscope("qwen-intl", DASHSCOPE_INTL, "qwen"),
    openai_compatible("vllm", "http://localhost:8000/v1", &[]),
    openai_compatible("volcengine", VOLCENGINE, &["ARK_API_KEY", "VOLCENGINE_API_KEY"]),
    openai_compatible("xai", "https://api.x.ai/v1", &["XAI_API_KEY"]),
    openai_compatible("zai", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY"]),
    openai_compatible(
        "zhipu",
        "https://open.bigmodel.cn/api/paas/v4",
        &["ZHIPUAI_API_KEY", "ZAI_API_KEY"],
    ),
];

/// A model to start with at each hosted provider, in the order in which their keys are looked for.
///
/// `zai` comes before `zhipu`, which also takes its key.
const SUGGESTED: [(&str, &str); 9] = [
    ("anthropic", "claude-sonnet-4-6"),
    ("openai", "gpt-6-luna"),
    ("deepseek", "deepseek-flash"),
    ("qwen", "qwen3.7-plus"),
    ("gemini", "gemini-flash-latest"),
    ("moonshot", "kimi-k2.6"),
    ("zai", "glm-4.7"),
    ("zhipu", "glm-4.7"),
    ("openrouter", "openrouter/auto"),
];

/// Models that `claw init` has written into configs, each with the day on which it ends and its successor.
const RETIRED: [(&str, &str, &str); 2] =
    [("gpt-4.1", "2027-01-14", "gpt-6-luna"), ("qwen-plus", "2027-03-01", "qwen3.7-plus")];

/// A hosted provider, and a model to start with there.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Suggestion {
    /// The provider's well-known name.
    pub provider: &'static str,
    /// What the provider calls the model.
    pub model: &'static str,
    /// The variables in which its key is looked for, in order.
    pub key_variables: &'static [&'static str],
}

/// Returns a suggestion for each hosted provider, in a fixed order of preference.
pub fn suggestions() -> impl Iterator<Item = Suggestion> {
    SUGGESTED.into_iter().filter_map(|(provider, model)| {
        let KnownProvider { key_variables, .. } =
            KNOWN.iter().find(|known| known.name == provider)?;
        Some(Suggestion { provider, model, key_variables })
    })
}

/// A provider that works by its name, without a section in the config.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct WellKnown {
    /// Its name, which its models have before the slash.
    pub name: &'static str,
    /// Where its API is, unless each customer has a URL of their own.
    pub base_url: Option<&'static str>,
    /// Whether it needs a key.
    pub needs_key: bool,
}

/// Returns every well-known provider, in the order of their names.
pub fn well_known() -> impl Iterator<Item = WellKnown> {
    KNOWN.iter().map(|known| WellKnown {
        name: known.name,
        base_url: Some(known.base_url).filter(|url| !url.is_empty()),
        needs_key: !known.key_variables.is_empty(),
    })
}

/// Returns what to set in place of `model`, if it is known to be retired.
pub(crate) fn retirement_advice(provider: &str, model: &str) -> Option<String> {
    let (_, last_day, successor) = RETIRED.iter().find(|(retired, ..)| *retired == model)?;
    Some(format!(
        "`{model}` is retired as of {last_day}: set the agent's `model` to `{provider}/{successor}`"
    ))
}

/// Returns what to set in place of a model that the provider does not serve.
pub(crate) fn missing_model_advice(provider: &str, model: &str) -> String {
    let suggested = SUGGESTED.iter().find(|(name, other)| *name == provider && *other != model);
    let example = suggested.map(|(_, other)| format!(", such as `{provider}/{other}`"));
    format!("set the agent's `model` to one that {provider} serves{}", example.unwrap_or_default())
}

/// The defaults of any other name.
pub(crate) const UNKNOWN: &KnownProvider = &openai_compatible("", "", &[]);

const DASHSCOPE: &str = "https://dashscope.aliyuncs.com/compatible-mode/v1";
const DASHSCOPE_INTL: &str = "https://dashscope-intl.aliyuncs.com/compatible-mode/v1";
const GEMINI: &str = "https://generativelanguage.googleapis.com/v1beta/openai";
const VOLCENGINE: &str = "https://ark.cn-beijing.volces.com/api/v3";

const fn dashscope(
    name: &'static str,
    base_url: &'static str,
    other: &'static str,
) -> KnownProvider {
    KnownProvider {
        other_region: Some(other),
        ..openai_compatible(name, base_url, &["DASHSCOPE_API_KEY"])
    }
}

const fn minimax(name: &'static str, base_url: &'static str, other: &'static str) -> KnownProvider {
    KnownProvider {
        other_region: Some(other),
        ..openai_compatible(name, base_url, &["MINIMAX_API_KEY"])
    }
}

const fn moonshot(
    name: &'static str,
    base_url: &'static str,
    other: &'static str,
) -> KnownProvider {
    KnownProvider {
        other_region: Some(other),
        history_needs: HistoryNeeds::Reasoning,
        ..openai_compatible(name, base_url, &["MOONSHOT_API_KEY"])
    }
}

const fn openai_compatible(
    name: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
) -> KnownProvider {
    KnownProvider {
        name,
        api: Api::OpenAi,
        preferred_api: None,
        base_url,
        url_variable: None,
        default_path: "",
        key_variables,
        other_region: None,
        limit_field: LimitField::MaxTokens,
        history_needs: HistoryNeeds::Nothing,
    }
}
