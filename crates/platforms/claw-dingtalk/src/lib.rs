#![doc = include_str!("../README.md")]

mod account;
mod api;
mod content;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod limits;
mod markdown;
mod media;
mod message;
mod names;
mod platform;
mod send;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod stream;
mod webhook;

use claw_adapter::lock;

pub use self::platform::DingTalk;
