//! Paging through the journal.

use claw_protocol::{AccountId, AgentId};

use crate::{Id, Outcome, Record};

/// Which records [`Store::journal`](crate::Store::journal) returns. Each field that is set must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// They are older than this one.
    pub before: Option<Id>,
    /// This account heard them.
    pub account: Option<AccountId>,
    /// They were routed to this agent.
    pub agent: Option<AgentId>,
    /// They ended so, or are pending.
    pub outcome: Option<Outcome>,
    /// Their stored event holds this text, in any ASCII case. That includes its ids and the names of its fields.
    pub text: Option<String>,
}

/// One page of the journal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    /// The records, newest first.
    pub records: Vec<Record>,
    /// The [`Filter::before`] of the next page, if there may be one.
    pub next: Option<Id>,
}

impl Filter {
    /// The most events that one page looks through, so that a search never holds up a message for long.
    pub const MAX_SCANNED: u32 = 5000;
}

#[cfg(any(feature = "postgres", feature = "sqlite"))]
impl Filter {
    /// Returns the text as it would stand in lower-cased JSON.
    pub(crate) fn needle(&self) -> Option<String> {
        let json = serde_json::json!(self.text.as_ref()?.to_ascii_lowercase()).to_string();
        Some(json.strip_prefix('"')?.strip_suffix('"')?.to_owned())
    }
}

#[cfg(any(feature = "postgres", feature = "sqlite"))]
impl Listing {
    /// A page that ends at its last record if it is full, and else at the `oldest` that it could have held.
    pub(crate) fn new(records: Vec<Record>, limit: u32, oldest: Option<Id>) -> Self {
        let last = records.last().filter(|_| records.len() >= limit as usize);
        Self { next: last.map(|record| record.job.id).or(oldest), records }
    }
}
