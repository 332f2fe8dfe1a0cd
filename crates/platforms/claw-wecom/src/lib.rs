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

use claw_adapter::lock;

pub use self::platform::WeCom;
