//! Paging through the journal.

use claw_protocol::{AccountId, Address, AgentId};
use jiff::Timestamp;
use serde_json::json;

use crate::{Id, Outcome, Record, Store, StoreError};

/// How many records [`records_since`] reads at a time.
const PAGE_RECORDS: u32 = 200;

/// Selects the records that [`Store::journal`](crate::Store::journal) returns. A record must match every field that is set.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Only records with a smaller id than this.
    pub before: Option<Id>,
    /// Only records that this account received.
    pub account: Option<AccountId>,
    /// Only records in this chat, in any of its threads.
    pub chat: Option<Address>,
    /// Only records that were routed to this agent.
    pub agent: Option<AgentId>,
    /// Only records with this outcome, which may be [`Outcome::Pending`].
    pub outcome: Option<Outcome>,
    /// Only records whose stored event or reply contains this text, ignoring ASCII case. The event's ids and field names count too.
    pub text: Option<String>,
}

/// One page of the journal's records, as [`Store::journal`](crate::Store::journal) returns it.
#[doc(alias = "page")]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    /// The records, newest first.
    pub records: Vec<Record>,
    /// The [`Filter::before`] of the next page, if there may be one.
    pub next: Option<Id>,
}

/// Returns the newest `limit` records from the time `since` on that match `filter` and pass `test`, oldest first.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn records_since(
    store: &dyn Store,
    mut filter: Filter,
    since: Timestamp,
    limit: usize,
    test: impl Fn(&Record) -> bool,
) -> Result<Vec<Record>, StoreError> {
    let mut found = Vec::new();
    loop {
        let page = store.journal(&filter, PAGE_RECORDS).await?;
        found.extend(
            page.records
                .into_iter()
                .filter(|record| record.job.received_at() >= since && test(record)),
        );
        // An id is never behind the time at which its event came.
        filter.before = page.next.filter(|next| next.time() >= since);
        if filter.before.is_none() || found.len() >= limit {
            found.truncate(limit);
            found.reverse();
            return Ok(found);
        }
    }
}

impl Filter {
    /// The most events that one page looks through, so that a search never holds up a message for long.
    pub const MAX_SCANNED: u32 = 5000;

    claw_protocol::setters! {
        some with_before(before: Id);
        some with_account(account: AccountId);
        some with_chat(chat: Address);
        some_into with_agent(agent: AgentId);
        some with_outcome(outcome: Outcome);
        some_into with_text(text: String);
    }

    /// Returns whether `record` matches, for a store that cannot leave that to a database.
    pub fn matches(&self, record: &Record) -> bool {
        let job = &record.job;
        let has_text = |text: String| {
            let followup = job.followup.as_ref().map(|followup| json!(followup).to_string());
            let stored = json!(job.event).to_string() + &followup.unwrap_or_default();
            let replies = record.parts.iter().map(|part| json!(part.draft).to_string());
            replies.chain([stored]).any(|json| json.to_ascii_lowercase().contains(&text))
        };
        self.before.is_none_or(|before| job.id < before)
            && self.account.as_ref().is_none_or(|account| *account == job.event.address.account)
            && self.chat.as_ref().is_none_or(|chat| chat.is_same_chat(&job.event.address))
            && self.agent.as_ref().is_none_or(|agent| job.agent.as_ref() == Some(agent))
            && self.outcome.is_none_or(|outcome| outcome == record.outcome().outcome)
            && self.search_text().is_none_or(has_text)
    }

    /// Returns the search text, lower-cased and escaped as it is inside a JSON string.
    pub(crate) fn search_text(&self) -> Option<String> {
        let json = json!(self.text.as_ref()?.to_ascii_lowercase()).to_string();
        Some(json.strip_prefix('"')?.strip_suffix('"')?.to_owned())
    }
}

impl Listing {
    /// Returns a page. If it is full, the next page starts after its last record, and otherwise after the `oldest` id scanned.
    ///
    /// `oldest` is `None` unless the scan stopped at [`Filter::MAX_SCANNED`].
    pub fn new(records: Vec<Record>, limit: u32, oldest: Option<Id>) -> Self {
        let last = records.last().filter(|_| records.len() >= limit as usize);
        Self { next: last.map(|record| record.job.id).or(oldest), records }
    }
}
