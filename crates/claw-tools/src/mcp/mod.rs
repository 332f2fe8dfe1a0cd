//! The tools of [MCP](https://modelcontextprotocol.io) servers.
//!
//! The settings are always there, so that a config reads the same in every build. `Server` needs the feature `mcp`.

#[cfg(feature = "mcp")]
mod connection;
#[cfg(feature = "mcp")]
mod process;
#[cfg(feature = "mcp")]
mod server;
mod settings;
#[cfg(all(test, unix, feature = "mcp"))]
mod tests;
#[cfg(feature = "mcp")]
mod tool;

pub use self::settings::{
    InvalidSetting, MAX_SERVER_NAME_BYTES, ServerSettings, check_name, prefix,
};
#[cfg(feature = "mcp")]
pub use self::{
    connection::{MAX_MESSAGE_BYTES, MAX_TOOLS},
    server::{Server, Status},
    tool::{MAX_DESCRIPTION_BYTES, MAX_RESULT_BYTES, MAX_SCHEMA_BYTES},
};
