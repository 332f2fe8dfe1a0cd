//! What an agent that acts by itself can learn of its chats.

use claw_protocol::{Address, AgentId, Sender};
use claw_store::{Cause, Fate, Filter, Id, Job, Record, SessionKey, StoreError};
use jiff::Timestamp;

use crate::{hooks::was_screened, inbound::calls_agent, journal::Journal, setup::Setup};

/// How many records are read for each line that is wanted. Reactions and the like have no line.
const RECORDS_PER_LINE: u32 = 3;
/// The most lines of a group that are looked through for one that addresses the agent.
const MAX_SEARCHED: u32 = 200;

/// One thing that was said in a chat.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct ChatLine {
    /// The record that it belongs to.
    pub request: Id,
    /// When it came or was sent, by the gateway's clock.
    pub at: Timestamp,
    /// Who said it. This is `None` for the account's own bot.
    pub sender: Option<Sender>,
    /// Its words. This is `None` if a hook has held them back, or may yet do so.
    pub text: Option<String>,
    /// Whether it was said to an agent, or by one that nobody had asked.
    pub is_opening: bool,
}

/// Returns the last `limit` lines at `address` from the time `since` on, oldest first.
pub(crate) async fn recent_lines(
    journal: &Journal,
    address: &Address,
    since: Timestamp,
    limit: u32,
) -> Result<Vec<ChatLine>, StoreError> {
    let filter = Filter::default().with_chat(address.clone());
    let records = limit.saturating_mul(RECORDS_PER_LINE);
    let listing = journal.read(|store| store.journal(&filter, records)).await?;
    let records = listing.records.iter().rev();
    let mut lines: Vec<_> =
        records.flat_map(|record| heard(record).into_iter().chain(said(record))).collect();
    lines.retain(|line| line.at >= since);
    lines.sort_by_key(|line| line.at.as_millisecond());
    Ok(lines.split_off(lines.len().saturating_sub(limit as usize)))
}

/// Returns whether someone in the group at `address` has addressed `agent` after the event `since`.
pub(crate) async fn was_addressed(
    setup: &Setup,
    journal: &Journal,
    agent: &AgentId,
    address: &Address,
    since: Id,
) -> Result<bool, StoreError> {
    let Some(account) = setup.account_at(address) else { return Ok(false) };
    // No session has this key, so every message counts as overheard.
    let no_session = SessionKey::from("");
    let between = (since, Id::at(Timestamp::MAX));
    let talk =
        journal.read(|store| store.overheard(address, &no_session, between, MAX_SEARCHED)).await?;
    let is_for_agent = |job: &Job| {
        job.agent.as_ref() == Some(agent)
            && calls_agent(&job.event, &account.policy, job.event.self_id.as_ref())
    };
    Ok(talk.iter().any(is_for_agent))
}

/// Returns the line for the record's message, unless it has none, or it has been erased.
fn heard(record: &Record) -> Option<ChatLine> {
    let job = &record.job;
    let is_heard = job.followup.is_none() && (job.audible || job.session.is_some());
    let text = job.event.message().filter(|_| is_heard)?.text();
    let may_be_shown = record.is_concluded() && !was_screened(record);
    (!text.is_empty()).then(|| ChatLine {
        request: job.id,
        at: job.received_at(),
        sender: Some(job.event.sender.clone()),
        text: may_be_shown.then_some(text),
        is_opening: job.session.is_some(),
    })
}

/// Returns one line for all that the agent has sent because of the record.
fn said(record: &Record) -> Option<ChatLine> {
    let mut parts = record
        .parts
        .iter()
        .filter(|part| {
            let is_on_its_way = part.fate.is_open()
                || matches!(part.fate, Fate::Sent { .. } | Fate::Unconfirmed { .. });
            is_on_its_way && !part.draft.is_literal && !part.draft.segments.is_empty()
        })
        .peekable();
    let at = parts.peek()?.since;
    let remark = record.job.followup.as_ref().filter(|followup| followup.cause == Cause::Remark);
    let text = match remark {
        Some(remark) => remark.text.clone(),
        None => parts.map(|part| part.draft.text()).collect::<Vec<_>>().join(" "),
    };
    Some(ChatLine {
        request: record.job.id,
        at,
        sender: None,
        text: Some(text),
        is_opening: remark.is_some(),
    })
}
