//! The routes that list, make, edit and remove scheduled jobs.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use claw_agent::cron::{self, CronError, CronJob, When};
use claw_protocol::{Address, AgentId};
use claw_store::Id;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, ApiResult, AppState, changes::Caller, memory::agent};
use crate::terminal;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewJob {
    to: Address,
    agent: Option<AgentId>,
    prompt: String,
    #[serde(default)]
    is_text: bool,
    due: Due,
    timezone: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct JobEdit {
    prompt: Option<String>,
    is_text: Option<bool>,
    due: Option<Due>,
    timezone: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Due {
    At(String),
    Expr(String),
    EveryS(u64),
}

impl From<Due> for When {
    fn from(due: Due) -> Self {
        match due {
            Due::At(time) => Self::At(time),
            Due::Expr(fields) => Self::Expr(fields),
            Due::EveryS(seconds) => Self::Every(Duration::from_secs(seconds)),
        }
    }
}

impl From<CronError> for ApiError {
    fn from(error: CronError) -> Self {
        match error {
            CronError::Store(error) => error.into(),
            _ => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
        }
    }
}

pub(super) async fn list(State(shared): AppState) -> ApiResult {
    Ok(Json(
        json!({ "jobs": cron::list(&*shared.store).await?.iter().map(shown).collect::<Vec<_>>() }),
    ))
}

pub(super) async fn add(
    State(shared): AppState,
    caller: Caller,
    Json(new): Json<NewJob>,
) -> ApiResult {
    let NewJob { to, prompt, .. } = new;
    let config = shared.config();
    let accounts = config.accounts.iter().map(|account| account.settings.id().clone());
    if !accounts.chain(terminal::accounts()).any(|account| account == to.account) {
        return Err(ApiError::not_found("enabled account", to.account));
    }
    let creator = CronJob::default_creator(&to);
    let agent =
        agent(&shared, &new.agent.unwrap_or_else(|| config.routes.route(&to, &creator.id).agent))?;
    let zone = new.timezone.unwrap_or(agent.settings.timezone);
    let job =
        CronJob::new(agent.id, to, creator, &prompt, &new.due.into(), &zone, Timestamp::now())?
            .with_is_text(new.is_text);
    cron::add(&*shared.store, job.clone()).await?;
    caller.record("add_job", job.id).await;
    shared.engine.scan().await?;
    Ok(Json(shown(&job)))
}

pub(super) async fn edit(
    State(shared): AppState,
    caller: Caller,
    Path(id): Path<Id>,
    Json(edit): Json<JobEdit>,
) -> ApiResult {
    let now = Timestamp::now();
    let found = cron::list(&*shared.store).await?.into_iter().find(|job| job.id == id);
    let mut job = found.ok_or_else(|| ApiError::not_found("job", id))?;
    job.is_text = edit.is_text.unwrap_or(job.is_text);
    if let Some(prompt) = &edit.prompt {
        job = job.reworded(prompt)?;
    }
    match (edit.due, edit.timezone) {
        (Some(due), zone) => {
            let zone = zone.unwrap_or_else(|| job.timezone.clone());
            job = job.rescheduled(&due.into(), &zone, now)?;
        }
        (None, Some(_)) => {
            return Err(ApiError::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "`timezone` goes only with `due`",
            ));
        }
        (None, None) => {}
    }
    cron::replace(&*shared.store, job.clone(), now).await?;
    caller.record("edit_job", id).await;
    shared.engine.scan().await?;
    Ok(Json(shown(&job)))
}

pub(super) async fn remove(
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

fn shown(job: &CronJob) -> Value {
    json!({
        "id": job.id, "agent": job.agent, "prompt": job.prompt, "next": job.next,
        "expr": job.expr, "timezone": job.timezone, "address": job.origin.address,
        "every_s": job.every_s, "is_text": job.is_text,
    })
}
