//! The routes that list, search and correct an agent's memories.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use claw_agent::AgentConfig;
use claw_memory::{Notebook, Scope};
use claw_protocol::{Address, AgentId};
use claw_store::Batch;
use jiff::{Timestamp, tz::TimeZone};
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, PAGE_SIZE, changes::Caller};
use crate::state::Shared;

const MAX_HITS: usize = 20;
/// The most bytes in a corrected memory.
const MAX_TEXT_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    q: String,
    chat: Option<Address>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScopeQuery {
    #[serde(default)]
    q: String,
    after: Option<String>,
}

pub(super) async fn scopes(
    State(shared): AppState,
    Path(id): Path<AgentId>,
    Query(ScopeQuery { q, after }): Query<ScopeQuery>,
) -> ApiResult {
    let shared_scope = Scope::shared(&agent(&shared, &id)?.id);
    let tallies = shared.store.scopes(shared_scope.as_str()).await?;
    let prefix = format!("{id}:");
    let chats = tallies
        .iter()
        .filter_map(|tally| Some((tally.scope.as_str().strip_prefix(&prefix)?, tally.memories)));
    let mut chats: Vec<_> =
        chats.filter(|(chat, _)| chat.contains(&q) && Some(*chat) > after.as_deref()).collect();
    chats.sort_unstable();
    let has_more = chats.len() > PAGE_SIZE as usize;
    chats.truncate(PAGE_SIZE as usize);
    let next = chats.last().filter(|_| has_more).map(|(chat, _)| chat);

    let mut scopes = Vec::new();
    if after.is_none() {
        let tally = tallies.iter().find(|tally| tally.scope == shared_scope);
        scopes.push(json!({ "chat": null, "memories": tally.map_or(0, |tally| tally.memories) }));
    }
    scopes
        .extend(chats.iter().map(|(chat, memories)| json!({ "chat": chat, "memories": memories })));
    Ok(Json(json!({ "scopes": scopes, "next": next })))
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
        shown["number"] = json!(hit.place.as_ref().map(|(_, number)| number));
        shown
    });
    let warning = found.embedder_error.as_ref().map(ToString::to_string);
    Ok(Json(json!({ "hits": hits.collect::<Vec<_>>(), "warning": warning })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Amendment {
    chat: Option<Address>,
    /// The memory's id. It makes sure that its number has not gone to another.
    id: String,
    /// It must be given, so that a body without it deletes nothing.
    #[serde(deserialize_with = "Option::deserialize")]
    text: Option<String>,
}

/// Gives a memory another text, or with `null` deletes it.
pub(super) async fn amend(
    State(shared): AppState,
    caller: Caller,
    Path((agent_id, number)): Path<(AgentId, u64)>,
    Json(Amendment { chat, id, text }): Json<Amendment>,
) -> ApiResult {
    let scope = scope(&agent(&shared, &agent_id)?.id, chat.as_ref());
    let found = shared.store.memories_at(&scope, vec![number]).await?.pop().flatten();
    let mut memory =
        found.filter(|memory| memory.id == id).ok_or_else(|| ApiError::not_found("memory", &id))?;
    if memory.conversation.as_deref() == Some(Notebook::CONVERSATION) {
        return Err(ApiError::conflict("it is a paragraph of HISTORY.md; edit that file"));
    }
    if !shared.store.can_amend() {
        return Err(ApiError::conflict("this store cannot change a memory"));
    }
    let mut batch = Batch::default();
    batch.unremember(scope.clone(), id.clone());
    let action = if text.is_some() { "correct_memory" } else { "delete_memory" };
    if let Some(text) = text {
        if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES {
            let message = format!("a memory has from 1 to {MAX_TEXT_BYTES} bytes");
            return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, message));
        }
        memory.text = shared.config().masker.mask(&text).into_owned();
        batch.remember(scope.clone(), memory);
    }
    shared.store.commit(batch.into()).await?;
    shared.engine.handle().recall().erased(&scope);
    caller.record(action, format!("{scope} {id}")).await;
    Ok(Json(json!({})))
}

pub(super) fn agent(shared: &Shared, id: &AgentId) -> Result<AgentConfig, ApiError> {
    shared.engine.handle().agent(id).map_err(|_| ApiError::not_found("agent", id))
}

pub(super) fn scope(agent: &AgentId, chat: Option<&Address>) -> Scope {
    chat.map_or_else(|| Scope::shared(agent), |chat| Scope::chat(agent, chat))
}
