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

use super::{Answer, App, Refusal, changes::Caller, memory::agent};

const BEATS: u32 = 20;

pub(super) async fn list(State(shared): App) -> Answer {
    let (config, store, mut worlds) = (shared.config(), &*shared.store, Vec::new());
    for agent in &config.agents {
        let Some(settings) = config.worlds.get(&agent.id) else { continue };
        worlds.push(json!({
            "agent": agent.id,
            "windows": settings.windows,
            "timezone": agent.settings.timezone,
            "status": claw_world::status(store, agent, settings, Timestamp::now()).await?,
            "beats": claw_world::log(store, &agent.id, BEATS).await?,
        }));
    }
    Ok(Json(json!({ "worlds": worlds })))
}

pub(super) async fn pause(State(shared): App, caller: Caller, Path(id): Path<AgentId>) -> Answer {
    claw_world::pause(&*shared.store, &agent(&shared, &id)?.id).await?;
    shared.worlds.poke().await;
    caller.did("pause", id).await;
    Ok(Json(json!({})))
}

pub(super) async fn resume(State(shared): App, caller: Caller, Path(id): Path<AgentId>) -> Answer {
    let (agent, config) = (agent(&shared, &id)?, shared.config());
    let settings = config.worlds.get(&id).filter(|world| world.enabled);
    let settings = settings.ok_or_else(|| Refusal::conflict("its world.enabled is not set"))?;
    claw_world::resume(&*shared.store, &agent, settings, Timestamp::now()).await?;
    shared.worlds.poke().await;
    caller.did("resume", id).await;
    Ok(Json(json!({})))
}

pub(super) async fn jobs(State(shared): App) -> Answer {
    let jobs = cron::list(&*shared.store).await?.into_iter().map(|job| {
        json!({
            "id": job.id, "agent": job.agent, "prompt": job.prompt, "next": job.next,
            "expr": job.expr, "timezone": job.timezone, "address": job.origin.address,
        })
    });
    Ok(Json(json!({ "jobs": jobs.collect::<Vec<_>>() })))
}

pub(super) async fn remove_job(State(shared): App, caller: Caller, Path(id): Path<Id>) -> Answer {
    if !cron::remove(&*shared.store, id).await? {
        return Err(Refusal::missing("job", id));
    }
    caller.did("remove_job", id).await;
    Ok(Json(json!({})))
}
