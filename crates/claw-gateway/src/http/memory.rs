//! The routes that list and search an agent's memories.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use claw_agent::AgentConfig;
use claw_memory::{Notebook, Scope};
use claw_protocol::{Address, AgentId};
use jiff::{Timestamp, tz::TimeZone};
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState};
use crate::state::Shared;

const MAX_HITS: usize = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    q: String,
    chat: Option<Address>,
}

pub(super) async fn scopes(State(shared): AppState, Path(id): Path<AgentId>) -> ApiResult {
    let shared_scope = Scope::shared(&agent(&shared, &id)?.id);
    let mut scopes = vec![json!({ "chat": null, "memories": 0 })];
    for tally in shared.store.scopes(shared_scope.as_str()).await? {
        match tally.scope.as_str().split_once(':') {
            None if tally.scope == shared_scope => scopes[0]["memories"] = tally.memories.into(),
            Some((agent, chat)) if agent == id.as_str() => {
                scopes.push(json!({ "chat": chat, "memories": tally.memories }));
            }
            _ => {}
        }
    }
    Ok(Json(json!({ "scopes": scopes })))
}

pub(super) async fn search(
    State(shared): AppState,
    Path(id): Path<AgentId>,
    Query(Search { q, chat }): Query<Search>,
) -> ApiResult {
    let agent = agent(&shared, &id)?;
    let engine = shared.engine.handle();
    let zone = TimeZone::get(&agent.settings.timezone).map_err(ApiError::internal)?;
    let scopes = [scope(&id, chat.as_ref())];
    let notebook = Notebook::new(&agent.workspace, &scopes[0]);
    let local = zone.clone();
    let history = tokio::task::spawn_blocking(move || notebook.history(&local));
    let history = history.await.map_err(ApiError::internal)??;
    engine.recall().sync(&scopes[0], Notebook::CONVERSATION, history).await?;

    let embedder = shared.config().embedder(&id);
    let mut query = claw_memory::Query::new(&scopes, &q, Timestamp::now(), &zone);
    query.limit = MAX_HITS;
    query.embedder = embedder.as_deref();
    let found = engine.recall().search(&query).await?;
    let hits = found.hits.iter().map(|hit| {
        let mut shown = json!(hit.memory);
        shown["score"] = hit.score.into();
        shown
    });
    let warning = found.embedder_error.as_ref().map(ToString::to_string);
    Ok(Json(json!({ "hits": hits.collect::<Vec<_>>(), "warning": warning })))
}

pub(super) fn agent(shared: &Shared, id: &AgentId) -> Result<AgentConfig, ApiError> {
    shared.engine.handle().agent(id).map_err(|_| ApiError::not_found("agent", id))
}

pub(super) fn scope(agent: &AgentId, chat: Option<&Address>) -> Scope {
    chat.map_or_else(|| Scope::shared(agent), |chat| Scope::chat(agent, chat))
}
