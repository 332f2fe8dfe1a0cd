//! Work that is due later, and survives a restart.

use jiff::Timestamp;
use serde_json::Value;

/// Something to do at a set time. Deadlines, held reactions and scheduled jobs are all timers.
#[derive(Clone, Debug, PartialEq)]
pub struct Timer {
    /// Its name. Setting a timer replaces any other of that name.
    pub key: String,
    /// When it is due, to the millisecond.
    pub due: Timestamp,
    /// What to do, in a form of its owner's choosing.
    pub data: Value,
}
