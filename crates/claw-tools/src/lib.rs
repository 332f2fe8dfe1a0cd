//! Tools.

mod error;
mod exec;
mod files;
pub mod mcp;
mod web;

pub use self::{
    error::SettingsError,
    exec::{ExecSettings, execute},
    files::files,
    web::{SearchProvider, SearchSettings, WebSettings, web},
};

/// The name of every built-in tool of this crate, whether or not it is configured.
pub const NAMES: &[&str] = &[
    "read_file",
    "write_file",
    "edit_file",
    "list_directory",
    "execute",
    "web_fetch",
    "web_search",
];
