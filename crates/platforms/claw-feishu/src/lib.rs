#![doc = include_str!("../README.md")]

mod account;
mod api;
mod bots;
mod cards;
mod connection;
mod content;
mod directory;
mod emoji;
mod frame;
#[cfg(all(any(test, fuzzing), feature = "stand-in"))]
#[doc(hidden)]
pub mod fuzz;
mod limits;
mod location;
mod lookup;
mod markdown;
mod names;
mod platform;
#[cfg(test)]
mod properties;
mod receive;
mod render;
mod send;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod webhook;
mod wiki;

use claw_adapter::lock;

use serde_json::Value;

pub use self::platform::Feishu;

/// Reads a string that is not empty. To Feishu, a missing field, `null` and `""` all mean the same.
fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Reads a list, which Feishu leaves out when it is empty.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
