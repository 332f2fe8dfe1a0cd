//! The routes that explain and resend the messages in the journal.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use claw_protocol::Segment;
use claw_store::{Explanation, Id, Part, Record};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{ApiError, ApiResult, AppState, changes::Caller};
use crate::{state::Shared, terminal::sent_file_id};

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

/// Returns a record as a list shows it.
pub(super) fn summary(record: Record) -> Value {
    let can_resend = record.parts.iter().any(|part| part.fate.is_lost());
    let parts = record.parts.iter().map(|part| {
        let mut shown = json!(part.fate);
        shown["message_id"] = json!(part.fate.message_id());
        shown["text"] = part.draft.text().into();
        shown["files"] = files(part);
        shown["choices"] = json!(part.draft.choices);
        shown["is_literal"] = part.draft.is_literal.into();
        shown["question"] = json!((!part.draft.choices.is_empty()).then_some(part.key.id));
        shown
    });
    let parts = parts.collect();
    let mut explanation = Explanation::from(record);
    let end = std::mem::take(&mut explanation.steps)
        .last()
        .map_or(explanation.received_at, |step| step.at);
    let mut summary = json!(explanation);
    if let Some(fields) = summary.as_object_mut() {
        fields.remove("steps");
    }
    summary["ms"] = (end.as_millisecond() - explanation.received_at.as_millisecond()).into();
    summary["can_resend"] = can_resend.into();
    summary["parts"] = parts;
    summary
}

/// Returns the files of a part, with the ids under which the terminal and the console serve theirs.
fn files(part: &Part) -> Value {
    let media = part.draft.segments.iter().filter_map(|segment| match segment {
        Segment::Media(media) => Some(media),
        _ => None,
    });
    let file_id = |index| sent_file_id(&part.key.id.to_string(), index);
    media.enumerate().map(|(index, media)| json!({ "file_id": file_id(index), "name": media.name, "kind": media.kind })).collect()
}
