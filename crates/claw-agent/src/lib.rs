#![doc = include_str!("../README.md")]

mod account;
mod agent;
mod clock;
mod config;
mod core;
mod door;
mod engine;
mod failure;
mod gauge;
mod lane;
mod outbox;
mod policy;
mod questions;
mod queues;
mod report;
mod retention;
mod routing;
mod settings;
mod setup;
mod text;
mod timers;
mod tools;
mod turn;
mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};

use self::report::Observer;
pub use self::{
    clock::Clock,
    config::{AccountConfig, EngineConfig},
    engine::{Engine, EngineBuilder},
    outbox::resend,
    policy::{DmPolicy, FloodLimits, GroupPolicy, Policy},
    report::{Health, Report},
    routing::{Route, Routes, Rule, Tier},
    settings::{AgentConfig, AgentSettings},
};

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
