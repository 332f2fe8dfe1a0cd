#![doc = include_str!("../README.md")]

mod account;
mod api;
mod buckets;
mod cards;
mod channels;
mod download;
#[cfg(all(any(test, fuzzing), feature = "stand-in"))]
#[doc(hidden)]
pub mod fuzz;
mod gateway;
mod history;
mod limits;
mod markdown;
mod message;
mod names;
mod platform;
mod roles;
mod send;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod summary;
mod voice;
mod wire;

use claw_adapter::lock;

pub use self::platform::Discord;
