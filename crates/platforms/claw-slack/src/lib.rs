#![doc = include_str!("../README.md")]

mod account;
mod api;
mod blocks;
mod body;
mod cards;
mod changes;
mod content;
mod emoji;
mod files;
#[cfg(all(any(test, fuzzing), feature = "stand-in"))]
#[doc(hidden)]
pub mod fuzz;
mod history;
mod kinds;
mod limits;
mod message;
mod mrkdwn;
mod names;
mod platform;
mod receive;
mod send;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;

pub use self::platform::Slack;
