#![doc = include_str!("../README.md")]

mod builder;
pub mod config;
mod data_dir;
mod database;
pub mod doctor;
mod embeddings;
mod error;
mod gateway;
mod hours;
mod http;
pub mod logging;
mod metrics;
mod reload;
mod servers;
pub mod starter;
pub mod terminal;
mod token;
mod wiring;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::{
    builder::GatewayBuilder,
    data_dir::{DataDir, Endpoint},
    error::StartError,
    gateway::Gateway,
};

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
