//! claw as a library: config, wiring, reload and the HTTP API.

pub mod config;
pub mod logging;
