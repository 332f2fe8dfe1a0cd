#![doc = include_str!("../README.md")]

mod account;
mod api;
mod content;
mod events;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod limits;
mod platform;
mod send;
mod socket;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod stream;
mod upload;

pub use self::platform::QqBot;
