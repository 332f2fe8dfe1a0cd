//! Logs to standard error. Each line is one write, and holds neither secrets nor raw control characters.

mod fields;
mod handle;
mod layer;
mod recent;
#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal as _, Write as _};

use tracing_subscriber::{Registry, layer::SubscriberExt as _};

pub use self::handle::LogHandle;
use self::layer::Logger;
pub use crate::config::log::{LogFormat, LogLevel};

/// Installs the process's logger. Nothing is masked before the first [`LogHandle::apply`].
pub fn init(level: LogLevel, format: LogFormat) -> LogHandle {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    // There is nowhere left to report a failure to write to standard error.
    let write = |line: &str| drop(io::stderr().write_all(line.as_bytes()));
    let handle = LogHandle::new(level, format);
    let logger = Logger { handle: handle.clone(), colour, write };
    if tracing::subscriber::set_global_default(Registry::default().with(logger)).is_err() {
        tracing::warn!("another logger is installed, so claw cannot mask secrets in the log");
    }
    handle
}
