//! How long to wait before an MCP server or a hook's program is started again.

use std::time::Duration;

use claw_transport::Backoff;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// Delays that double with each failure. They start over once a run has lasted as long as the longest delay.
pub(crate) struct RestartDelay(Backoff);

impl RestartDelay {
    pub(crate) fn new() -> Self {
        Self(Backoff::new(FIRST_DELAY, LONGEST_DELAY))
    }

    /// Returns the delay that follows a run which failed after `uptime`.
    pub(crate) fn after(&mut self, uptime: Duration) -> Duration {
        if uptime >= LONGEST_DELAY {
            self.0.reset();
        }
        self.0.next_wait()
    }
}
