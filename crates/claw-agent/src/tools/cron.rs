//! `cron`: reminders and recurring jobs for this chat.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::tool::{ToolError, ToolSpec};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Handler, parse};
use crate::{
    cron::{self, CronJob, When},
    turn::Scope,
};

pub(super) struct Cron(ToolSpec);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    action: Action,
    /// What you will be told to do
    prompt: Option<String>,
    /// Once, in this many seconds
    in_s: Option<u64>,
    /// Once, as 2027-01-04T08:30
    at: Option<String>,
    /// Again and again, as 30 8 * * *
    expr: Option<String>,
    timezone: Option<String>,
    /// The job to remove
    id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add,
    List,
    Remove,
}

impl Cron {
    pub(super) fn new() -> Self {
        Self(ToolSpec::of::<Arguments>(
            "cron",
            "Schedule a reminder or a recurring job in this chat.",
        ))
    }
}

#[async_trait]
impl Handler for Cron {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(
        &self,
        arguments: &str,
        scope: Scope<'_>,
        batch: &mut Batch,
    ) -> Result<String, ToolError> {
        let Arguments { action, prompt, in_s, at, expr, timezone, id } = parse(arguments)?;
        let (store, config, event) = (&*scope.core.store, &scope.agent.config, &scope.job.event);
        if let Action::Add = action {
            let when = match (in_s, at, expr) {
                (Some(seconds), None, None) => When::In(Duration::from_secs(seconds)),
                // A model that fills in every field writes 0 for a number that it does not mean.
                (None | Some(0), Some(time), None) => When::At(time),
                (None | Some(0), None, Some(expr)) => When::Expr(expr),
                _ => return Err(ToolError::new("give exactly one of in_s, at and expr")),
            };
            let (maker, zone) = (
                (Arc::clone(event), scope.rights.grant()),
                timezone.as_ref().unwrap_or(&config.settings.timezone),
            );
            let job = CronJob::made_by(
                scope.core.next_id(),
                config.id.clone(),
                maker,
                &prompt.unwrap_or_default(),
                &when,
                zone,
            );
            let job = job.map_err(ToolError::new)?;
            let added = format!("Added {}", job.summary());
            return cron::stage(store, job, batch).await.map(|()| added).map_err(ToolError::new);
        }
        let mut jobs = cron::list(store).await.map_err(ToolError::new)?;
        jobs.retain(|job| job.belongs_to(&config.id, &event.address));
        if let Action::List = action {
            return Ok(if jobs.is_empty() {
                "This chat has no jobs.".into()
            } else {
                jobs.iter().map(|job| job.summary() + "\n").collect()
            });
        }
        let is_admin = scope.account.policy.admins.contains(&event.sender.id);
        match jobs.iter().find(|job| id.as_deref().and_then(|id| id.parse().ok()) == Some(job.id)) {
            Some(job) if is_admin || job.origin.sender.id == event.sender.id => {
                batch.clear_timer(cron::key(job.id))
            }
            Some(_) => {
                return Err(ToolError::new("only its maker or an admin can remove that job"));
            }
            None => {
                return Err(ToolError::new("this chat has no job with that id; list them first"));
            }
        }
        Ok("Removed.".into())
    }
}
