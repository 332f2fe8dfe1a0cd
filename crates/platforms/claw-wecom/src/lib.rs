#![doc = include_str!("../README.md")]

mod account;
mod calls;
mod cipher;
mod connection;
mod content;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod inbound;
mod limits;
mod media;
mod platform;
mod render;
mod send;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod stream;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::platform::WeCom;

/// Locks `mutex` even if it is poisoned. That is safe, because no code in this crate leaves locked data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
