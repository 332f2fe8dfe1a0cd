#![doc = include_str!("../README.md")]

mod account;
mod api;
mod cards;
mod chats;
mod commands;
mod content;
mod entities;
#[cfg(all(any(test, fuzzing), feature = "stand-in"))]
#[doc(hidden)]
pub mod fuzz;
mod kinds;
mod limits;
mod media;
mod names;
mod platform;
mod poll;
mod reaction;
mod render;
mod rich;
mod send;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod summary;
mod update;
mod wire;

pub use self::platform::Telegram;
