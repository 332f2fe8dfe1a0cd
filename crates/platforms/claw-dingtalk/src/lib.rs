#![doc = include_str!("../README.md")]

mod account;
mod api;
mod content;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod intake;
mod limits;
mod markdown;
mod media;
mod message;
mod platform;
mod send;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod stream;
mod webhook;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::platform::DingTalk;

/// Locks `mutex` even if it is poisoned. That is safe, because no code in this crate leaves locked data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
