#![doc = include_str!("../README.md")]

mod account;
mod api;
mod content;
mod events;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod limits;
mod media;
mod platform;
mod render;
mod rooms;
mod send;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod sync;

pub use self::platform::Matrix;
