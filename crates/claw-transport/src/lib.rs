#![doc = include_str!("../README.md")]

mod backoff;
mod error;
#[cfg(feature = "hook")]
pub mod hook;
pub mod http;
mod pinned;
pub mod public;
pub mod ws;

pub use reqwest;

pub use self::{backoff::Backoff, error::TransportError};
