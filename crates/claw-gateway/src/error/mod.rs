//! The errors of reading a config and of starting a gateway.

mod config;
mod start;

pub(crate) use self::config::Problem;
pub use self::{config::ConfigError, start::StartError};
