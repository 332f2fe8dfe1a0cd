#![doc = include_str!("../README.md")]

mod account;
mod api;
mod connection;
mod content;
mod emoji;
mod frame;
#[cfg(all(any(test, fuzzing), feature = "stand-in"))]
#[doc(hidden)]
pub mod fuzz;
mod intake;
mod limits;
mod lookup;
mod markdown;
mod names;
mod place;
mod platform;
#[cfg(test)]
mod properties;
mod render;
mod send;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod team;
mod webhook;
mod wiki;

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

pub use self::platform::Feishu;

/// Nothing here leaves its data half changed, so a poisoned lock is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads a string. Feishu leaves one out, or sends `null` or `""`, to the same effect.
fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Reads a list, which Feishu leaves out when it is empty.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
