#![doc = include_str!("../README.md")]

mod account;
mod api;
mod buckets;
mod channels;
#[cfg(all(any(test, fuzzing), feature = "stand-in"))]
#[doc(hidden)]
pub mod fuzz;
mod gateway;
mod history;
mod limits;
mod markdown;
mod message;
mod platform;
mod roles;
mod send;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod summary;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::platform::Discord;

/// Locks `mutex` even if it is poisoned. That is safe, because no code in this crate leaves locked data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
