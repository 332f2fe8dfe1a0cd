//! The routes that list and search the messages in the journal.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use claw_protocol::{AccountId, Address, AgentId};
use claw_store::{Explanation, Filter, Id, Outcome, Record, records_since};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::json;
use unicode_normalization::UnicodeNormalization as _;

use super::{
    ApiError, ApiResult, AppState, PAGE_SIZE,
    messages::{self, summary},
};

/// How many lines are shown on each side of a message.
const AROUND: usize = 5;
/// The lines after it are looked for within each of these times in turn.
const SPANS: [Duration; 2] = [Duration::from_mins(1), Duration::from_hours(1)];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListQuery {
    before: Option<Id>,
    account: Option<AccountId>,
    chat: Option<Address>,
    agent: Option<AgentId>,
    outcome: Option<Outcome>,
    q: Option<String>,
    timezone: Option<String>,
    limit: Option<u32>,
}

/// What a search asks for. A record must have each of the words.
struct Search {
    words: Vec<String>,
    zone: TimeZone,
}

pub(super) async fn list(State(shared): AppState, Query(query): Query<ListQuery>) -> ApiResult {
    let ListQuery { before, account, chat, agent, outcome, q, timezone, limit } = query;
    let text = folded(q.as_deref().unwrap_or_default().trim());
    if let Ok(id) = text.parse() {
        let found = shared.store.record(id).await?.map(summary);
        return Ok(Json(json!({ "messages": found.as_slice(), "next": null })));
    }
    let zone = TimeZone::get(timezone.as_deref().unwrap_or("UTC"))
        .map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?;
    let search = Search { words: text.split_whitespace().map(str::to_owned).collect(), zone };
    let limit = limit.unwrap_or(50).clamp(1, PAGE_SIZE);
    let step = if search.words.is_empty() { limit } else { PAGE_SIZE };
    let mut filter = Filter::default();
    filter.before = before;
    filter.account = account;
    filter.chat = chat;
    filter.agent = agent;
    filter.outcome = outcome;
    filter.text = q.as_deref().and_then(word_for_store);

    let mut found = Vec::new();
    for _ in 0..Filter::MAX_SCANNED / PAGE_SIZE {
        let page = shared.store.journal(&filter, step).await?;
        let is_full = page.records.len() == step as usize;
        found.extend(page.records.into_iter().filter(|record| search.matches(record)));
        filter.before = page.next;
        if !is_full || page.next.is_none() || found.len() >= limit as usize {
            break;
        }
    }
    if found.len() > limit as usize {
        found.truncate(limit as usize);
        filter.before = found.last().map(|record| record.job.id);
    }
    let messages: Vec<_> = found.into_iter().map(summary).collect();
    Ok(Json(json!({ "messages": messages, "next": filter.before })))
}

pub(super) async fn around(State(shared): AppState, Path(id): Path<Id>) -> ApiResult {
    let record = messages::record(&shared, id).await?;
    let in_chat = Filter::default().with_chat(record.job.event.address.clone());
    let mut lines =
        shared.store.journal(&in_chat.clone().with_before(id), AROUND as u32).await?.records;
    lines.reverse();
    let mut later = Vec::new();
    for span in SPANS {
        let end = Id::at(id.time().checked_add(span).map_err(ApiError::internal)?);
        let filter = in_chat.clone().with_before(end);
        let most = Filter::MAX_SCANNED as usize;
        later = records_since(&*shared.store, filter, record.job.received_at(), most, |other| {
            other.job.id > id
        })
        .await?;
        if later.len() >= AROUND {
            break;
        }
    }
    lines.push(record);
    lines.extend(later.into_iter().take(AROUND));
    Ok(Json(json!({ "messages": lines.into_iter().map(summary).collect::<Vec<_>>() })))
}

impl Search {
    fn matches(&self, record: &Record) -> bool {
        if self.words.is_empty() {
            return true;
        }
        let Explanation { text, sender, account, chat, message_id, sent_at, .. } =
            record.clone().into();
        let replies: String = record.parts.iter().map(|part| part.draft.text() + "\n").collect();
        let shown = folded(&format!(
            "{text}\n{}\n{}\n{account}:{chat}\n{message_id}\n{replies}",
            sender.name, sender.id
        ));
        let sent = self.zone.to_datetime(sent_at);
        let times = ["%H:%M", "%-H:%M", "%H:%M:%S", "%Y-%m-%d"]
            .map(|format| sent.strftime(format).to_string());
        self.words.iter().all(|word| shown.contains(word) || times.contains(word))
    }
}

/// Returns `text` in one case and one width.
fn folded(text: &str) -> String {
    text.nfkc().flat_map(char::to_lowercase).collect()
}

/// Returns the longest word of `query` by which the store can narrow a search. It knows only the case of ASCII, and has
/// addresses and times in other forms.
fn word_for_store(query: &str) -> Option<String> {
    let is_plain = |c: char| {
        c.is_ascii_alphanumeric() || (c.is_alphabetic() && !c.is_lowercase() && !c.is_uppercase())
    };
    query
        .split_whitespace()
        .filter(|word| word.chars().all(is_plain))
        .max_by_key(|word| word.len())
        .map(str::to_owned)
}
