#![doc = include_str!("../README.md")]

mod account;
mod catch_up;
mod compose;
mod connection;
mod download;
mod forward;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod history;
mod limits;
mod lookup;
mod markdown;
mod mentions;
mod names;
mod platform;
mod react;
mod send;
mod session;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod typing;
mod uploads;
mod wire;

use claw_adapter::lock;

pub use self::platform::OneBot;
