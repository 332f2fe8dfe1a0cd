#![doc = include_str!("../README.md")]

mod account;
mod agent;
mod budget;
mod clock;
mod cluster;
mod commands;
mod config;
mod conversation;
mod core;
pub mod cron;
mod door;
mod engine;
mod errand;
mod failure;
mod gauge;
mod lane;
mod memory;
mod newer;
mod notice;
mod outbox;
pub mod pairing;
mod policy;
mod preset;
mod questions;
mod queues;
mod report;
mod retention;
#[cfg(test)]
mod rig;
mod routing;
mod settings;
mod setup;
mod subagent;
mod text;
mod timers;
mod tools;
mod turn;
mod withheld;
mod workspace;
mod written_id;

use std::sync::{Mutex, MutexGuard, PoisonError};

use self::report::Observer;
pub use self::{
    budget::Budget,
    clock::Clock,
    cluster::{Held, NodeHealth},
    config::{AccountConfig, EngineConfig},
    conversation::Conversation,
    engine::{Engine, EngineBuilder},
    errand::{AgentError, Errand, Handle},
    notice::Language,
    outbox::resend,
    policy::{DmPolicy, FloodLimits, GroupPolicy, Policy, QueueMode},
    preset::{Preset, Scenes},
    report::{Health, Report},
    routing::{Route, Routes, Rule, Tier},
    settings::{AgentConfig, AgentSettings, MemorySettings},
    tools::BUILT_IN_TOOLS,
    workspace::{WorkspaceProblem, check_workspace},
};

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
