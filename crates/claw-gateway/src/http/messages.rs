//! The journal.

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

use super::{Answer, App, PAGE, Refusal, changes::Caller};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    before: Option<Id>,
    account: Option<AccountId>,
    agent: Option<AgentId>,
    outcome: Option<Outcome>,
    q: Option<String>,
    limit: Option<u32>,
}

pub(super) async fn list(State(shared): App, Query(wanted): Query<Wanted>) -> Answer {
    let Wanted { before, account, agent, outcome, q, limit } = wanted;
    let words = q.map(|q| q.trim().to_ascii_lowercase()).unwrap_or_default();
    if let Ok(id) = words.parse() {
        let found = shared.store.record(id).await?.and_then(|record| summary(record, ""));
        return Ok(Json(json!({ "messages": found.as_slice(), "next": null })));
    }
    let mut filter = Filter::default();
    (filter.before, filter.account, filter.agent) = (before, account, agent);
    (filter.outcome, filter.text) = (outcome, Some(words.clone()).filter(|it| !it.is_empty()));
    let page = shared.store.journal(&filter, limit.unwrap_or(50).clamp(1, PAGE)).await?;
    let messages: Vec<_> = page.records.into_iter().filter_map(|it| summary(it, &words)).collect();
    Ok(Json(json!({ "messages": messages, "next": page.next })))
}

pub(super) async fn why(State(shared): App, Path(id): Path<String>) -> Answer {
    let records = claw_store::explain(&*shared.store, &id).await?;
    if records.is_empty() {
        return Err(Refusal::new(StatusCode::NOT_FOUND, "no message or request has this id"));
    }
    Ok(Json(json!(records)))
}

pub(super) async fn resend(State(shared): App, caller: Caller, Path(id): Path<Id>) -> Answer {
    let record = shared.store.record(id).await?.ok_or_else(|| Refusal::missing("request", id))?;
    let parts = claw_agent::resend(&*shared.store, &record, Timestamp::now()).await?;
    if parts == 0 {
        return Err(Refusal::conflict("no part of its reply was refused, unconfirmed or expired"));
    }
    caller.did("resend", id).await;
    shared.engine.scan().await?;
    Ok(Json(json!({ "parts": parts })))
}

/// Returns `None` if the store found `words` only in what nobody is shown, such as the name of a field.
fn summary(record: Record, words: &str) -> Option<Value> {
    let can_resend = record.parts.iter().any(|part| part.fate.is_lost());
    let parts = record.parts.iter().map(|part| {
        let mut shown = json!(part.fate);
        shown["message_id"] = json!(part.fate.message_id());
        (shown["text"], shown["choices"]) = (part.draft.text().into(), json!(part.draft.choices));
        shown["is_literal"] = part.draft.is_literal.into();
        shown["question"] = json!((!part.draft.choices.is_empty()).then_some(part.key.id));
        shown
    });
    let (parts, mut it) = (parts.collect(), Explanation::from(record));
    let shown = [
        &it.text,
        &it.sender.name,
        it.sender.id.as_str(),
        it.chat.id.as_str(),
        it.message_id.as_str(),
    ];
    shown.iter().find(|text| text.to_ascii_lowercase().contains(words))?;
    let end = std::mem::take(&mut it.steps).last().map_or(it.received_at, |step| step.at);
    let mut summary = json!(it);
    summary.as_object_mut()?.remove("steps");
    summary["ms"] = (end.as_millisecond() - it.received_at.as_millisecond()).into();
    (summary["can_resend"], summary["parts"]) = (can_resend.into(), parts);
    Some(summary)
}
