//! The routes that list, explain and resend the messages in the journal.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use claw_protocol::{AccountId, AgentId};
use claw_store::{Explanation, Filter, Id, Outcome, Record};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, ApiResult, AppState, PAGE_SIZE, changes::Caller};
use crate::state::Shared;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListQuery {
    before: Option<Id>,
    account: Option<AccountId>,
    agent: Option<AgentId>,
    outcome: Option<Outcome>,
    q: Option<String>,
    limit: Option<u32>,
}

pub(super) async fn list(State(shared): AppState, Query(query): Query<ListQuery>) -> ApiResult {
    let ListQuery { before, account, agent, outcome, q, limit } = query;
    let words = q.map(|q| q.trim().to_ascii_lowercase()).unwrap_or_default();
    if let Ok(id) = words.parse() {
        let found = shared.store.record(id).await?.and_then(|record| summary(record, ""));
        return Ok(Json(json!({ "messages": found.as_slice(), "next": null })));
    }
    let mut filter = Filter::default();
    filter.before = before;
    filter.account = account;
    filter.agent = agent;
    filter.outcome = outcome;
    filter.text = Some(words.clone()).filter(|words| !words.is_empty());
    let page = shared.store.journal(&filter, limit.unwrap_or(50).clamp(1, PAGE_SIZE)).await?;
    let messages: Vec<_> =
        page.records.into_iter().filter_map(|record| summary(record, &words)).collect();
    Ok(Json(json!({ "messages": messages, "next": page.next })))
}

pub(super) async fn why(State(shared): AppState, Path(id): Path<String>) -> ApiResult {
    let records = claw_store::explain(&*shared.store, &id).await?;
    if records.is_empty() {
        return Err(ApiError::new(StatusCode::NOT_FOUND, "no message or request has this id"));
    }
    Ok(Json(json!(records)))
}

pub(super) async fn resend(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<Id>,
) -> ApiResult {
    let record = record(&shared, id).await?;
    let parts = claw_agent::resend(&*shared.store, &record, Timestamp::now()).await?;
    if parts == 0 {
        return Err(ApiError::conflict("no part of its reply was refused, unconfirmed or expired"));
    }
    caller.record("resend", id).await;
    shared.engine.scan().await?;
    Ok(Json(json!({ "parts": parts })))
}

pub(super) async fn record(shared: &Shared, id: Id) -> Result<Record, ApiError> {
    shared.store.record(id).await?.ok_or_else(|| ApiError::not_found("request", id))
}

/// Returns a record as the list shows it, or `None` if `words` matched only hidden text, such as the name of a field.
fn summary(record: Record, words: &str) -> Option<Value> {
    let can_resend = record.parts.iter().any(|part| part.fate.is_lost());
    let parts = record.parts.iter().map(|part| {
        let mut shown = json!(part.fate);
        shown["message_id"] = json!(part.fate.message_id());
        shown["text"] = part.draft.text().into();
        shown["choices"] = json!(part.draft.choices);
        shown["is_literal"] = part.draft.is_literal.into();
        shown["question"] = json!((!part.draft.choices.is_empty()).then_some(part.key.id));
        shown
    });
    let parts = parts.collect();
    let mut explanation = Explanation::from(record);
    let shown = [
        &explanation.text,
        &explanation.sender.name,
        explanation.sender.id.as_str(),
        explanation.chat.id.as_str(),
        explanation.message_id.as_str(),
    ];
    shown.iter().find(|text| text.to_ascii_lowercase().contains(words))?;
    let end = std::mem::take(&mut explanation.steps)
        .last()
        .map_or(explanation.received_at, |step| step.at);
    let mut summary = json!(explanation);
    summary.as_object_mut()?.remove("steps");
    summary["ms"] = (end.as_millisecond() - explanation.received_at.as_millisecond()).into();
    summary["can_resend"] = can_resend.into();
    summary["parts"] = parts;
    Some(summary)
}
