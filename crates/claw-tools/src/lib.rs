#![doc = include_str!("../README.md")]

mod error;
mod exec;
mod files;
#[cfg(all(feature = "mcp", any(test, fuzzing)))]
#[doc(hidden)]
pub mod fuzz;
pub mod hook;
pub mod mcp;
mod process;
mod received;
mod restart;
#[cfg(test)]
mod testing;
mod web;
#[cfg(windows)]
mod windows;

use claw_protocol::tool::ToolError;

pub use self::{
    error::SettingsError,
    exec::{ExecSettings, GitIdentity, SandboxGap, Toolchain, execute, sandbox_gaps},
    files::files,
    web::{SearchProvider, SearchSettings, WebSettings, web},
};

/// The name of every built-in tool of this crate, whether or not it is configured.
pub const NAMES: &[&str] = &[
    "read_file",
    "write_file",
    "edit_file",
    "list_directory",
    "search_files",
    "execute",
    "web_fetch",
    "web_search",
];

/// The most text in one result. Notes such as "the rest is left out" come on top, and the whole still fits in the
/// 32 KiB that an agent passes to the model.
const MAX_RESULT_BYTES: usize = 30 << 10;

/// Runs `work` on a thread where it may block.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await.map_err(ToolError::new)?
}
