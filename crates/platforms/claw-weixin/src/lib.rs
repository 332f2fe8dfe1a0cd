#![doc = include_str!("../README.md")]

mod account;
mod api;
mod cipher;
mod limits;
mod login;
mod media;
mod message;
mod platform;
mod poll;
#[cfg(feature = "stand-in")]
pub mod stand_in;

pub use self::platform::Weixin;
