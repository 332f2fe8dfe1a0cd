#![doc = include_str!("../README.md")]

mod error;
pub mod http;

pub use reqwest;

pub use self::error::TransportError;
