//! The tools of [MCP](https://modelcontextprotocol.io) servers.
//!
//! The settings are always compiled, so that every build parses the same configs. `Server` needs the feature `mcp`.

#[cfg(feature = "mcp")]
mod connection;
#[cfg(feature = "mcp")]
mod error;
#[cfg(feature = "mcp")]
mod handshake;
#[cfg(feature = "mcp")]
mod listing;
#[cfg(feature = "mcp")]
pub(crate) mod schema;
#[cfg(feature = "mcp")]
mod server;
mod settings;
#[cfg(feature = "mcp")]
mod sse;
#[cfg(feature = "mcp")]
mod supervisor;
#[cfg(all(test, unix, feature = "mcp"))]
mod tests;
#[cfg(feature = "mcp")]
mod tool;

#[cfg(feature = "mcp")]
pub use self::server::{Server, Status};
pub use self::settings::{InvalidSetting, ServerSettings, check_name, prefix};
