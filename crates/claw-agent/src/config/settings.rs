//! An agent's settings.

use std::path::PathBuf;

use claw_memory::Isolation;
use claw_protocol::AgentId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Scenes;

/// One agent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AgentConfig {
    /// The id by which sessions, rules and logs refer to it.
    pub id: AgentId,
    /// What it calls itself.
    pub name: Option<String>,
    /// What it is good at, for the agents that can give it a task.
    pub description: Option<String>,
    /// The agents to which it can give a task with `delegate`.
    pub delegates: Vec<AgentId>,
    /// Its own folder, which holds `persona/` and `files/`.
    pub workspace: PathBuf,
    /// Its other settings.
    pub settings: AgentSettings,
}

/// An agent's models, limits, presets and memory.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentSettings {
    /// The model, as `provider/model`.
    pub model: Option<String>,
    /// Models to try, in order, when the first one fails.
    pub fallback_models: Vec<String>,
    /// The model's context window in tokens. Requests are shortened to fit it.
    #[schemars(range(min = 512))]
    pub context_tokens: u32,
    /// The most tokens in one answer.
    #[schemars(range(min = 1))]
    pub max_tokens: u32,
    /// The sampling temperature. It is sent only when set.
    #[schemars(range(min = 0, max = 2))]
    pub temperature: Option<f64>,
    /// The most rounds of tool calls in one turn.
    #[schemars(range(min = 1))]
    pub max_tool_iterations: u32,
    /// How many messages of a conversation are kept word for word.
    #[schemars(range(min = 2, max = 10_000))]
    pub memory_window: u32,
    /// The IANA time zone that the agent lives in.
    pub timezone: String,
    /// Which preset applies where.
    pub scenes: Scenes,
    /// Daily limits on tokens and money. There are none by default.
    pub budget: Budget,
    /// What it remembers, and for whom.
    pub memory: MemorySettings,
    /// Models for pictures and voice. There are none by default.
    pub media: MediaSettings,
    /// Folders of documents that it can search with `search_knowledge`.
    #[schemars(extend("items" = { "type": "string", "format": "path" }))]
    pub knowledge: Vec<PathBuf>,
}

/// An agent's models for pictures and voice, each written as `provider/model`.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MediaSettings {
    /// Describes pictures for a model that has `vision: false`, or has refused them.
    pub vision_model: Option<String>,
    /// Turns a recording into words, where the platform has not.
    pub transcribe_model: Option<String>,
    /// Speaks the agent's voice messages.
    pub speech_model: Option<String>,
    /// The voice of `speech_model`, by the name that its provider gives it. Most providers require one.
    pub voice: Option<String>,
}

/// Daily limits on what an agent uses, counting prompts and answers together. A call that has already begun may exceed them.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Budget {
    /// The limit for the whole agent.
    pub tokens_per_day: Option<u64>,
    /// The limit for the turns that one person starts.
    pub tokens_per_user_per_day: Option<u64>,
    /// The limit on the whole agent's cost, in the currency of its models' prices.
    #[schemars(range(min = 0))]
    pub cost_per_day: Option<f64>,
}

// No config can make the cost NaN, which is the one value that is not equal to itself.
impl Eq for Budget {}

/// What an agent remembers, and for whom.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MemorySettings {
    /// Notes are taken after every this many rounds of a conversation.
    #[schemars(range(min = 1, max = 100))]
    pub batch_rounds: u32,
    /// The most memories that are recalled for a message without being asked for. A provider's cache never discounts them.
    #[schemars(range(max = 20))]
    pub recalled_lines: u32,
    /// Which chats share their memories.
    pub isolation: Isolation,
    /// The model that takes notes, as `provider/model`. The default is the agent's own model.
    pub model: Option<String>,
}

impl MemorySettings {
    claw_protocol::setters! {
        set with_batch_rounds(batch_rounds: u32);
        set with_recalled_lines(recalled_lines: u32);
        set with_isolation(isolation: Isolation);
        some_into with_model(model: String);
    }
}

impl MediaSettings {
    claw_protocol::setters! {
        some_into with_vision_model(vision_model: String);
        some_into with_transcribe_model(transcribe_model: String);
        some_into with_speech_model(speech_model: String);
        some_into with_voice(voice: String);
    }
}

impl Budget {
    claw_protocol::setters! {
        some with_tokens_per_day(tokens_per_day: u64);
        some with_tokens_per_user_per_day(tokens_per_user_per_day: u64);
        some with_cost_per_day(cost_per_day: f64);
    }
}

impl AgentSettings {
    claw_protocol::setters! {
        some_into with_model(model: String);
        list with_fallback_models(fallback_models: String);
        set with_context_tokens(context_tokens: u32);
        set with_max_tokens(max_tokens: u32);
        some with_temperature(temperature: f64);
        set with_max_tool_iterations(max_tool_iterations: u32);
        set with_memory_window(memory_window: u32);
        into with_timezone(timezone: String);
        set with_scenes(scenes: Scenes);
        set with_budget(budget: Budget);
        set with_memory(memory: MemorySettings);
        set with_media(media: MediaSettings);
        list with_knowledge(knowledge: PathBuf);
    }
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { batch_rounds: 10, recalled_lines: 4, isolation: Isolation::default(), model: None }
    }
}

impl AgentConfig {
    /// Returns an agent without a name.
    pub fn new(
        id: impl Into<AgentId>,
        workspace: impl Into<PathBuf>,
        settings: AgentSettings,
    ) -> Self {
        Self {
            id: id.into(),
            name: None,
            description: None,
            delegates: Vec::new(),
            workspace: workspace.into(),
            settings,
        }
    }

    claw_protocol::setters! {
        some_into with_name(name: String);
        some_into with_description(description: String);
        list with_delegates(delegates: AgentId);
    }
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            model: None,
            fallback_models: Vec::new(),
            context_tokens: 128_000,
            max_tokens: 8192,
            temperature: None,
            max_tool_iterations: 80,
            memory_window: 50,
            timezone: "Asia/Shanghai".into(),
            scenes: Scenes::default(),
            budget: Budget::default(),
            memory: MemorySettings::default(),
            media: MediaSettings::default(),
            knowledge: Vec::new(),
        }
    }
}
