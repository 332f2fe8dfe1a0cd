//! The routes of the agents' worlds.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use claw_protocol::AgentId;
use jiff::{Timestamp, civil::Date};
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, changes::Caller, files::blocking, memory::agent};

const MAX_BEATS: u32 = 20;

pub(super) async fn list(State(shared): AppState) -> ApiResult {
    let config = shared.config();
    let store = &*shared.store;
    let mut worlds = Vec::new();
    for agent in &config.agents {
        let Some(settings) = config.worlds.get(&agent.id) else { continue };
        worlds.push(json!({
            "agent": agent.id,
            "windows": settings.windows,
            "timezone": agent.settings.timezone,
            "status": claw_world::status(store, agent, settings, Timestamp::now()).await?,
            "beats": claw_world::log(store, &agent.id, MAX_BEATS).await?,
        }));
    }
    Ok(Json(json!({ "worlds": worlds })))
}

pub(super) async fn pause(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<AgentId>,
) -> ApiResult {
    claw_world::pause(&*shared.store, &agent(&shared, &id)?.id).await?;
    shared.worlds.poke().await;
    caller.record("pause", id).await;
    Ok(Json(json!({})))
}

pub(super) async fn unpause(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<AgentId>,
) -> ApiResult {
    claw_world::unpause(&*shared.store, &agent(&shared, &id)?.id).await?;
    shared.worlds.poke().await;
    caller.record("unpause", id).await;
    Ok(Json(json!({})))
}

pub(super) async fn resume(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<AgentId>,
) -> ApiResult {
    let agent = agent(&shared, &id)?;
    let config = shared.config();
    let settings = config.worlds.get(&id).filter(|world| world.enabled);
    let settings = settings.ok_or_else(|| ApiError::conflict("its world.enabled is not set"))?;
    claw_world::resume(&*shared.store, &agent, settings, Timestamp::now()).await?;
    shared.worlds.poke().await;
    caller.record("resume", id).await;
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Day {
    day: Option<Date>,
}

pub(super) async fn diary(
    State(shared): AppState,
    Path(id): Path<AgentId>,
    Query(Day { day }): Query<Day>,
) -> ApiResult {
    let workspace = agent(&shared, &id)?.workspace;
    let page =
        blocking(move || claw_world::diary_page(&workspace, day).map_err(ApiError::internal))
            .await?;
    Ok(Json(json!(page)))
}
