//! Conversations, as their models saw them.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use claw_protocol::transcript::Entry;
use claw_store::{Logged, SessionKey};
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, PAGE_SIZE};

const MAX_ENTRIES: u32 = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    #[serde(default)]
    q: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    from: Option<u32>,
}

pub(super) async fn list(State(shared): AppState, Query(Search { q }): Query<Search>) -> ApiResult {
    let mut sessions = shared.store.sessions("").await?;
    sessions.retain(|key| key.as_str().contains(q.trim()));
    let total = sessions.len();
    sessions.truncate(PAGE_SIZE as usize);
    Ok(Json(json!({ "sessions": sessions, "total": total })))
}

pub(super) async fn show(
    State(shared): AppState,
    Path(key): Path<SessionKey>,
    Query(Start { from }): Query<Start>,
) -> ApiResult {
    let session = shared.store.session(&key).await?;
    if session.end() == 0 {
        return Err(ApiError::not_found("session", key));
    }
    let from = from.map_or(session.end().saturating_sub(MAX_ENTRIES.into()), u64::from);
    let log = shared.store.log(&key, from, MAX_ENTRIES).await?;
    let entries = log.iter().zip(from..).map(|(Logged { request, entry }, position)| {
        let (role, calls) = match entry {
            Entry::User(_) => ("user", &[][..]),
            Entry::Assistant(answer) => ("assistant", &answer.calls[..]),
            Entry::Tool(_) => ("tool", &[][..]),
        };
        json!({ "position": position, "request_id": request, "role": role, "text": entry.text(), "calls": calls })
    });
    Ok(Json(json!({
        "entries": entries.collect::<Vec<_>>(),
        "window_start": session.start,
        "end": session.end(),
        "noted": session.noted,
    })))
}
