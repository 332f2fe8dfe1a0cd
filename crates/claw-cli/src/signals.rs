//! Catches the signals that ask the process to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

/// The exit code after an interruption, as shells use it.
pub(crate) const INTERRUPTED: u8 = 130;

/// Ctrl-C and the system's request to end. Once this exists, neither kills the process and neither is missed.
#[cfg(unix)]
pub(crate) struct Signals(Signal, Signal);
/// Ctrl-C, Ctrl-Break, and the closing of the console's window.
#[cfg(windows)]
pub(crate) struct Signals(CtrlC, CtrlBreak, CtrlClose);

impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        // With this signal caught, a write past the limit on file sizes fails as on a full disk, and does not end the
        // process.
        #[cfg(unix)]
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        #[cfg(unix)]
        return Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?));
        #[cfg(windows)]
        return Ok(Self(ctrl_c()?, ctrl_break()?, ctrl_close()?));
    }

    pub(crate) async fn next(&mut self) {
        #[cfg(unix)]
        let closed = std::future::pending::<()>();
        #[cfg(windows)]
        let closed = self.2.recv();
        tokio::select! {
            _ = closed => {}
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
