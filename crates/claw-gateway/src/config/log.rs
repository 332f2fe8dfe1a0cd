//! The values of `gateway.log_level` and `gateway.log_format`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much is logged.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogLevel {
    /// Only failures.
    Error,
    /// Also what may need attention.
    Warn,
    /// Also what happens in normal work.
    #[default]
    Info,
    /// Also details, of claw's own code only.
    Debug,
    /// Everything, of claw's own code only.
    Trace,
}

/// How a log line is written.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogFormat {
    /// Time, level, message, then `key=value` pairs.
    #[default]
    Text,
    /// One flat JSON object.
    Json,
}
