//! What agents do unprompted: worlds and jobs.

use axum::{
    Json,
    extract::{Path, State},
};
use claw_agent::cron;
use claw_protocol::AgentId;
use claw_store::Id;
use jiff::Timestamp;
use serde_json::json;

use super::{ApiError, ApiResult, AppState, changes::Caller, memory::agent};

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

pub(super) async fn jobs(State(shared): AppState) -> ApiResult {
    let jobs = cron::list(&*shared.store).await?.into_iter().map(|job| {
        json!({
            "id": job.id, "agent": job.agent, "prompt": job.prompt, "next": job.next,
            "expr": job.expr, "timezone": job.timezone, "address": job.origin.address,
            "every_s": job.every_s, "is_text": job.is_text,
        })
    });
    Ok(Json(json!({ "jobs": jobs.collect::<Vec<_>>() })))
}

pub(super) async fn remove_job(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<Id>,
) -> ApiResult {
    if !cron::remove(&*shared.store, id).await? {
        return Err(ApiError::not_found("job", id));
    }
    caller.record("remove_job", id).await;
    Ok(Json(json!({})))
}
