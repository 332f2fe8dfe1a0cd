//! Plain data: settings, policies, presets, routing rules and the gateway's own sentences.

mod chat_policies;
mod engine;
mod notice;
mod policy;
mod preset;
mod routing;
mod settings;
mod written_id;

pub use self::{
    chat_policies::ChatPolicies,
    engine::{AccountConfig, EngineConfig},
    notice::Language,
    policy::{DmPolicy, FloodLimits, GroupPolicy, Policy, QueueMode},
    preset::{Preset, Scenes},
    routing::{Route, Routes, Rule, Tier},
    settings::{AgentConfig, AgentSettings, Budget, MediaSettings, MemorySettings},
};
pub(crate) use self::{notice::Notice, preset::PLATFORM};
