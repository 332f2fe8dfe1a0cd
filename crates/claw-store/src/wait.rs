//! Jobs that are put aside until something outside the gateway works again.

use claw_protocol::Address;
use jiff::Timestamp;

use crate::{Id, Outcome, SessionKey, Verdict};

/// A job that has been [suspended](crate::Batch::suspend).
///
/// While it waits, its record has the verdict [`Wait::verdict`]. So it is no [open job](crate::Store::open_jobs), and
/// costs nothing until it is resumed.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Wait {
    /// The job.
    pub request: Id,
    /// The session in which its turn runs.
    pub session: SessionKey,
    /// Its chat.
    pub address: Address,
    /// What it waits for, in a form of the engine's choosing.
    pub cause: String,
    /// When it was first suspended, to the millisecond.
    pub since: Timestamp,
    /// Whether it has been resumed. Only [`Store::wait_ahead`](crate::Store::wait_ahead) returns such a job.
    pub is_resumed: bool,
}

/// Selects the suspended jobs that [`Store::waits`](crate::Store::waits) returns.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum WaitFilter {
    /// Those with this cause.
    Cause(String),
    /// Those with this cause that were first suspended before this time.
    Overdue(String, Timestamp),
    /// Those at exactly this address.
    Address(Address),
    /// Those in this chat, in any of its threads.
    Chat(Address),
}

impl Wait {
    /// Returns the wait of the job `request`.
    pub fn new(
        request: Id,
        session: SessionKey,
        address: Address,
        cause: impl Into<String>,
        since: Timestamp,
    ) -> Self {
        Self { request, session, address, cause: cause.into(), since, is_resumed: false }
    }

    /// Returns the verdict of a suspended job, which is `pending (outage)`.
    pub fn verdict() -> Verdict {
        Verdict::because(Outcome::Pending, "outage")
    }
}

impl WaitFilter {
    /// Returns whether `wait` is selected, for a store that cannot leave that to a database.
    pub fn matches(&self, wait: &Wait) -> bool {
        let is_selected = match self {
            Self::Cause(cause) => wait.cause == *cause,
            Self::Overdue(cause, before) => wait.cause == *cause && wait.since < *before,
            Self::Address(address) => wait.address == *address,
            Self::Chat(chat) => wait.address.is_same_chat(chat),
        };
        is_selected && !wait.is_resumed
    }
}
