#![doc = include_str!("../README.md")]

mod api_client;
mod call_rates;
pub mod config;
pub mod credentials;
mod data_dir;
mod database;
pub mod doctor;
mod error;
mod extensions;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod gateway;
mod hooks;
mod hourly_stats;
mod http;
pub mod locale;
pub mod logging;
mod logins;
mod mcp_servers;
mod metrics;
mod models;
mod observers;
pub mod personas;
mod reload;
mod scans;
pub mod starter;
mod state;
pub mod terminal;
mod token;
mod wiring;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use {claw_agent as agent, claw_llm as llm, claw_protocol as protocol, claw_store as store};

pub use self::{
    api_client::QueryError,
    data_dir::{DataDir, Endpoint},
    error::StartError,
    extensions::Extensions,
    gateway::{Gateway, GatewayBuilder},
};

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
