//! The providers that are known by name.

use crate::{Api, HistoryNeeds, LimitField};

/// The defaults that a name stands for.
pub(crate) struct Known {
    pub name: &'static str,
    pub api: Api,
    pub base_url: &'static str,
    /// The variable by which the provider's own SDK is pointed elsewhere.
    pub url_variable: Option<&'static str>,
    /// Where the key is looked for, in order. None at all means that no key is needed.
    pub key_variables: &'static [&'static str],
    pub limit_field: LimitField,
    pub history_needs: HistoryNeeds,
}

pub(crate) const KNOWN: &[Known] = &[
    Known {
        api: Api::Anthropic,
        url_variable: Some("ANTHROPIC_BASE_URL"),
        ..plain(
            "anthropic",
            "https://api.anthropic.com",
            &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        )
    },
    plain("dashscope", DASHSCOPE, &["DASHSCOPE_API_KEY"]),
    Known {
        history_needs: HistoryNeeds::Reasoning,
        ..plain("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"])
    },
    Known {
        history_needs: HistoryNeeds::ThoughtSignature,
        ..plain("gemini", GEMINI, &["GEMINI_API_KEY"])
    },
    plain("llamacpp", "http://localhost:8080/v1", &[]),
    Known {
        history_needs: HistoryNeeds::Reasoning,
        ..plain("moonshot", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"])
    },
    plain("ollama", "http://localhost:11434/v1", &[]),
    Known {
        url_variable: Some("OPENAI_BASE_URL"),
        limit_field: LimitField::MaxCompletionTokens,
        ..plain("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
    },
    plain("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    plain("qwen", DASHSCOPE, &["DASHSCOPE_API_KEY"]),
    plain("vllm", "http://localhost:8000/v1", &[]),
    plain("zai", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY"]),
    plain("zhipu", "https://open.bigmodel.cn/api/paas/v4", &["ZHIPUAI_API_KEY", "ZAI_API_KEY"]),
];

/// A model to start with at each hosted provider, in the order in which their keys are looked for.
///
/// `zai` comes before `zhipu`, which also takes its key.
const SUGGESTED: [(&str, &str); 9] = [
    ("anthropic", "claude-sonnet-4-6"),
    ("openai", "gpt-4.1"),
    ("deepseek", "deepseek-flash"),
    ("qwen", "qwen-plus"),
    ("gemini", "gemini-flash-latest"),
    ("moonshot", "kimi-k2.6"),
    ("zai", "glm-4.7"),
    ("zhipu", "glm-4.7"),
    ("openrouter", "openrouter/auto"),
];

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
        let Known { key_variables, .. } = KNOWN.iter().find(|known| known.name == provider)?;
        Some(Suggestion { provider, model, key_variables })
    })
}

/// The defaults of any other name.
pub(crate) const UNKNOWN: &Known = &plain("", "", &[]);

const DASHSCOPE: &str = "https://dashscope.aliyuncs.com/compatible-mode/v1";
const GEMINI: &str = "https://generativelanguage.googleapis.com/v1beta/openai";

const fn plain(
    name: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
) -> Known {
    Known {
        name,
        api: Api::OpenAi,
        base_url,
        url_variable: None,
        key_variables,
        limit_field: LimitField::MaxTokens,
        history_needs: HistoryNeeds::Nothing,
    }
}
