//! The settings under `providers.NAME`.

use std::collections::BTreeMap;

use claw_protocol::Secret;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// How to reach one provider of models. A well-known name, such as `deepseek`, needs only its key.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProviderSettings {
    /// The API that it speaks. The default is the well-known provider's own, or else `openai`.
    pub api: Option<Api>,
    /// The URL to which the API's path, such as `/chat/completions`, is added.
    pub base_url: Option<String>,
    /// The key. Without it, a well-known provider reads its usual variable, such as `OPENAI_API_KEY`.
    pub api_key: Option<Secret>,
    /// Fields to add to every request, such as `enable_thinking: false`.
    pub extra_body: Map<String, Value>,
    /// Headers to add to every request. They replace those of the same name.
    pub extra_headers: BTreeMap<String, Secret>,
    /// An `http`, `https`, `socks5` or `socks5h` URL. Without it the environment's proxy is used. Loopback is always reached directly.
    pub proxy: Option<Secret>,
    /// How long connecting may take, in seconds.
    #[schemars(range(min = 1, max = 86_400))]
    pub connect_timeout_s: u32,
    /// How long a stream may be silent, in seconds. Reasoning and keep-alives count as signs of life.
    #[schemars(range(min = 1, max = 86_400))]
    pub idle_timeout_s: u32,
    /// How long one model may take over a request, all of its tries together, in seconds.
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_s: u32,
    /// Whether answers are asked for as streams.
    pub stream: bool,
    /// Whether a stream is asked to report tokens, with `stream_options`. For the `openai` API.
    pub stream_usage: bool,
    /// The field that carries `max_tokens` on the `openai` API. The default is `max_tokens`, except for OpenAI itself.
    pub limit_field: Option<LimitField>,
    /// Whether the prompt is marked for caching, with `cache_control`. For the `anthropic` API, and for models
    /// named `anthropic/...` on the `openai` API.
    pub prompt_cache: bool,
    /// What the provider demands of earlier answers, even of those that another provider made.
    pub history_needs: Option<HistoryNeeds>,
}

/// A model API.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Api {
    /// OpenAI Chat Completions.
    OpenAi,
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Responses.
    Responses,
    /// Ollama's own chat API, which can be told the size of the window.
    Ollama,
}

/// The field that limits an answer's length.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LimitField {
    /// The older name, which most servers take.
    MaxTokens,
    /// The name that OpenAI's reasoning models demand.
    MaxCompletionTokens,
}

/// What a provider demands of the earlier answers in a request.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HistoryNeeds {
    /// Nothing more than the API does.
    Nothing,
    /// Their reasoning, in later turns too, and an empty one where there was none. DeepSeek and Moonshot do.
    Reasoning,
    /// A thought signature on their tool calls, and a placeholder where there was none. Gemini does.
    ThoughtSignature,
}

impl ProviderSettings {
    claw_protocol::setters! {
        some with_api(api: Api);
        some_into with_base_url(base_url: String);
        some_into with_api_key(api_key: Secret);
        set with_extra_body(extra_body: Map<String, Value>);
        set with_extra_headers(extra_headers: BTreeMap<String, Secret>);
        some_into with_proxy(proxy: Secret);
        set with_connect_timeout_s(connect_timeout_s: u32);
        set with_idle_timeout_s(idle_timeout_s: u32);
        set with_timeout_s(timeout_s: u32);
        set with_stream(stream: bool);
        set with_stream_usage(stream_usage: bool);
        some with_limit_field(limit_field: LimitField);
        set with_prompt_cache(prompt_cache: bool);
        some with_history_needs(history_needs: HistoryNeeds);
    }
}

impl Default for ProviderSettings {
    fn default() -> Self {
        Self {
            api: None,
            base_url: None,
            api_key: None,
            extra_body: Map::new(),
            extra_headers: BTreeMap::new(),
            proxy: None,
            connect_timeout_s: 10,
            idle_timeout_s: 180,
            timeout_s: 1800,
            stream: true,
            stream_usage: true,
            limit_field: None,
            prompt_cache: true,
            history_needs: None,
        }
    }
}
