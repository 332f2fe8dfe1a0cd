#![doc = include_str!("../README.md")]

mod backoff;
mod error;
mod form;
#[cfg(feature = "hook")]
pub mod hook;
pub mod http;
mod pinned;
mod proxy;
pub mod public;
mod renewable;
pub mod ws;

pub use reqwest;

pub use self::{backoff::Backoff, error::TransportError, form::Form, renewable::Renewable};
