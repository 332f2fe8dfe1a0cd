#![doc = include_str!("../README.md")]

mod account;
mod catch_up;
mod compose;
mod connection;
mod download;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod history;
mod limits;
mod lookup;
mod names;
mod platform;
mod react;
mod send;
mod session;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod uploads;
mod wire;

use claw_adapter::lock;

pub use self::platform::OneBot;
