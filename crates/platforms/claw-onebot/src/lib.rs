#![doc = include_str!("../README.md")]

mod account;
mod compose;
mod connection;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod history;
mod intake;
mod limits;
mod lookup;
mod platform;
mod react;
mod send;
mod session;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::platform::OneBot;

/// Locks `mutex`, and ignores poisoning. No code in this crate leaves locked data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
